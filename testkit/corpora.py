"""Public corpora, where a folder of them is at hand. None of their mail is in this repository."""

import os
import tarfile
from pathlib import Path

# It holds NAME.tar.xz for each. Without the variable, one called corpora is looked for nearby.
_NAMED = os.environ.get("PYSPAMD_CORPORA")
_NEARBY = sorted(Path(__file__).parents[2].glob("*/corpora/spamassassin.tar.xz"))
FOLDER = Path(_NAMED) if _NAMED else _NEARBY[0].parent if _NEARBY else None


def unpacked(name, folder):
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name
