import io
import shutil
import sys
from typing import NamedTuple

import pytest

from spamd.cli.app import run
from spamd.cli.commands.demo import SAMPLES


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def pyspamd(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds the sample mail, for a user with no files yet."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (tmp_path / "site.yaml").write_text("database: site/mail.db\n")
    monkeypatch.setenv("PYSPAMD_CONFIG", str(tmp_path / "site.yaml"))

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return Result(run(list(arguments)), *capsys.readouterr())

    return call


@pytest.fixture
def trained(pyspamd):
    assert pyspamd("train", "--spam", "spam.mbox", "--ham", "ham.mbox").status == 0
    return pyspamd
