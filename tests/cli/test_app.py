import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tools import reference

PROGRAM = [sys.executable, "-m", "spamd"]


@pytest.mark.parametrize("words", ["", "trian", "check", "status --jsn", "explain a b"])
def test_a_wrong_command_line_is_64(pyspamd, words):
    result = pyspamd(*words.split())
    assert result.status == 64
    assert "Usage:" in result.err


@pytest.mark.parametrize("words", ["--config no.yaml status", "serve --config no.yaml"])
def test_a_missing_configuration_is_78(pyspamd, words):
    result = pyspamd(*words.split())
    assert result.status == 78
    assert "no.yaml: there is no such file" in result.err


@pytest.mark.parametrize("words", ["status", "check good.eml", "train --ham good.eml", "init"])
def test_a_damaged_database_is_74_and_left_alone(pyspamd, words):
    Path("site").mkdir()
    Path("site/mail.db").write_bytes(b"not a database" * 100)
    result = pyspamd(*words.split())
    assert result.status == 74
    assert "mail.db" in result.err
    assert Path("site/mail.db").read_bytes() == b"not a database" * 100


def test_a_fault_of_ours_is_one_line(pyspamd, monkeypatch):
    monkeypatch.setattr("spamd.pipeline.Pipeline.status", lambda _: 1 / 0)
    result = pyspamd("status")
    assert result.status == 70
    assert result.err.count("\n") == 1 and "ZeroDivisionError" in result.err


def test_a_closed_pipe_is_quiet(pyspamd):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "status"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_closed_standard_streams_are_no_fault(pyspamd):
    done = subprocess.run(["sh", "-c", '"$@" <&- >&-', "sh", *PROGRAM, "status"])
    assert done.returncode == 0


def test_a_misspelt_command_gets_a_suggestion(pyspamd):
    assert "Did you mean 'train'?" in pyspamd("trian").err


def test_ctrl_c_is_quiet(pyspamd):
    os.mkfifo("slow")
    process = subprocess.Popen(
        [*PROGRAM, "train", "--ham", "slow"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `pytest &` ignores it
    )
    with Path("slow").open("wb"):
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[1].strip() == b""
    assert process.returncode == 130


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "spamd", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "yaml", "msgspec", "sqlite3", "asyncio"}


def test_status_before_and_after_training(pyspamd):
    before = pyspamd("status").out
    assert "not created yet" in before and "so the starter model decides" in before
    pyspamd("train", "--spam", "spam.mbox", "--ham", "ham.mbox", "good.eml")
    after = pyspamd("status").out
    assert "17 ham, 16 spam" in after and "Tagging        ready" in after
    assert "is 0% trusted on other mail. Report its mistakes, or train it on more" in after
    facts = json.loads(pyspamd("status", "--json").out)
    assert facts["config"] == str(Path("site.yaml").absolute())
    assert facts["database"] == str(Path("site/mail.db").absolute())
    assert (facts["daemon_running"], facts["tagging"]) == (False, "")
    Path("site.yaml").write_text("database: site/mail.db\npass_through: true")
    assert "Tagging        off: pass_through" in pyspamd("status").out


def test_status_names_a_next_hop_only_where_there_is_one(pyspamd):
    Path("site.yaml").write_text(
        "listeners: [{protocol: milter, address: 'unix:/m'}, {next_hop: 'maildir:/mail'}]"
    )
    listeners = re.findall(r"Listener +(.*)", pyspamd("status").out)
    assert listeners == ["milter on unix:/m", "smtp on 127.0.0.1:10025 to maildir:/mail"]


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_references_are_what_the_code_gives(name):
    assert (reference.DOCS / name).read_text() == reference.PAGES[name]()
