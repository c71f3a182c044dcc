"""Python as it runs where there was no C compiler."""

import sys
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "spamd"


def ignore_compiled():
    """Call it before `spamd` is imported."""
    assert "spamd" not in sys.modules
    for marker in PACKAGE.rglob("__init__.py"):
        folder = str(marker.parent)
        sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))
