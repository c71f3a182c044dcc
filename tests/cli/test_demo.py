import re
import shutil
import tempfile
from pathlib import Path

from spamd.cli.commands import demo


def test_the_demo_tags_delivers_and_corrects_and_leaves_nothing(pyspamd, monkeypatch):
    with tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setattr(tempfile, "tempdir", scratch)
        result = pyspamd("demo")
        assert result.status == 0, result.out + result.err
        assert not list(Path(scratch).iterdir())
    assert re.findall(r"X-Spam-Status: (\w+)", result.out) == ["No", "Yes", "No", "Yes", "No"]
    assert not Path("site").exists()


def test_the_demo_fails_when_spam_is_not_tagged(pyspamd, tmp_path, monkeypatch):
    shutil.copy("good.eml", "spam.eml")
    monkeypatch.setattr(demo, "SAMPLES", tmp_path)
    result = pyspamd("demo")
    assert result.status == 70
    assert "spam.eml was not tagged" in result.err
