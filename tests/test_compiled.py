import os
import shutil
import subprocess
import sys

import pytest

from spamd.compiled import COMPILED, build_trouble
from testkit.sources import PACKAGE

pytestmark = pytest.mark.skipif(not COMPILED, reason="there is no C compiler")

REPORT = """
import random, secrets, sys
from hashlib import sha256
from pathlib import Path

if sys.argv[1] == "sources":
    from testkit.sources import ignore_compiled
    ignore_compiled()

from testkit.fuzz.seeds import SEEDS, WORDS
from spamd.compiled import COMPILED
from spamd.config import Settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from spamd.mail.read import read_message

rng, secrets.randbits = random.Random(0), lambda bits: (1 << bits) - 12345
samples = {
    label: Path(f"spamd/cli/samples/{label}.mbox").read_bytes().split(b"\\nFrom ")[1:]
    for label in Label
}
pieces = [*WORDS, *SEEDS["html"], *"é 会 \\u200b 𝐯 v|@gra".encode().split(), b" ", b"\\n"]
noise = [
    b"Content-Type: text/%b\\n\\n%b" % (kind, b"".join(rng.choices(pieces, k=40)))
    for kind in [b"html", b"plain"] * 50
]
print(COMPILED)
with Pipeline(Settings(database=Path("none")), in_memory=True) as pipeline:
    labels = [LabelledMessage(b"From " + one, kind) for kind in Label for one in samples[kind]]
    pipeline.trainer.add_labels(labels)
    print(sha256(pipeline.trainer.model().table.sums).hexdigest())
    for message in noise:
        found = pipeline.explain(message)
        print(ascii((read_message(message), round(found.decision.log_odds, 9), found.clues[:3])))
"""


def test_the_sources_give_what_the_compiled_modules_do():
    def report(form):
        command = [sys.executable, "-c", REPORT, form]
        environment = os.environ | {"PYTHONHASHSEED": str(len(form))}
        return subprocess.check_output(command, cwd=PACKAGE.parent, env=environment).splitlines()

    sources, compiled = report("sources"), report("compiled")
    assert (sources[0], compiled[0]) == (b"False", b"True")
    assert sources[1:] == compiled[1:]


def test_no_compiled_module_is_older_than_its_source():
    assert build_trouble() is None


def test_a_changed_source_is_noticed(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "spamd")
    (tmp_path / "hatch_build.py").touch()
    (tmp_path / "spamd/mail/text.py").touch()
    command = [sys.executable, "-c", "import spamd.compiled as c; print(c.build_trouble())"]
    assert b"mail/text.py has changed" in subprocess.check_output(command, cwd=tmp_path)
