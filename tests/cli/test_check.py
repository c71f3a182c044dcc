import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spamd.cli.commands.demo import Demo


def test_lines_come_in_input_order(trained):
    result = trained("check", "spam.eml", "-", "spam.eml", stdin=Path("good.eml").read_bytes())
    assert (result.status, result.err) == (0, "")
    lines = [line.split() for line in result.out.splitlines()]
    assert [(verdict, source) for verdict, _, source in lines] == [
        ("spam", "spam.eml"),
        ("ham", "-"),
        ("spam", "spam.eml"),
    ]


def test_json_lines(trained):
    result = trained("check", "--json", "--user", "a@example.org", "spam.eml", "ham.mbox")
    lines = [json.loads(line) for line in result.out.splitlines()]
    assert [line["source"] for line in lines[1:]] == [f"ham.mbox:{n}" for n in range(1, 17)]
    assert [line["verdict"] for line in lines] == ["spam"] + ["ham"] * 16
    for line in lines:
        assert list(line) == ["source", "verdict", "action", "reason", "probability", "log_odds"]
        assert line["probability"] == pytest.approx(1 / (1 + math.exp(-line["log_odds"])), abs=1e-9)


@pytest.mark.parametrize("command", ["check", "explain"])
def test_with_no_starter_and_no_labels_it_tags_nothing_and_says_why(pyspamd, command):
    assert "spam" in pyspamd(command, "spam.eml").out.split()[:2]
    Path("site.yaml").write_text("database: site/mail.db\nstarter: false")
    result = pyspamd(command, "spam.eml")
    assert result.status == 0
    assert "ham" in result.out and "unscored: untrained" in result.out
    assert "0 ham and 0 spam" in result.out + result.err
    assert not Path("site").exists()


def test_a_missing_path_gives_no_partial_answer(trained):
    result = trained("check", "good.eml", "gone")
    assert result == (66, "", "pyspamd: gone: No such file or directory\n")


def test_what_is_not_mail_gets_no_verdict(trained):
    Path("scan.pdf").write_bytes(b"%PDF-1.4")
    result = trained("check", "--json", "scan.pdf")
    assert (result.status, result.out) == (65, "")
    assert "skipped scan.pdf: not mail" in result.err


def test_a_file_name_cannot_drive_the_terminal(trained):
    name = os.fsdecode(b"a\x1b]0;x\x07\n\xff\xe2\x80\xae.eml")
    shutil.copy("good.eml", name)
    assert trained("check", name).out.endswith("  a\\x1b]0;x\\x07\\n\\udcff\\u202e.eml\n")
    assert json.loads(trained("check", "--json", name).out)["source"] == name


def test_explain_accounts_for_the_whole_score(trained):
    log_odds = json.loads(trained("check", "--json", "spam.eml").out)["log_odds"]
    out = trained("explain", "--top", "0", "spam.eml").out
    assert out.startswith("spam.eml: spam\n")
    assert "prize" in out.partition("For good mail")[0].lower()
    totals = out.partition("by kind of evidence\n")[2].splitlines()
    assert sum(float(line.split()[0]) for line in totals) == pytest.approx(log_odds, abs=0.06)
    assert "weaker clues" not in out
    assert "weaker clues" in trained("explain", "spam.eml").out


def test_mail_cannot_drive_the_terminal(trained):
    Path("m.eml").write_bytes(
        b"From: a@example.net\nSubject: \x1b[2Jwin\x07\n\n\x1b[31mred\xc2\x9b\n"
    )
    trained("train", "--spam", "m.eml")
    out = trained("explain", "--top", "0", "m.eml").out
    assert "learned as spam" in out
    assert out.replace("\n", "").isprintable()


def test_an_id_stands_for_its_message(pyspamd, tmp_path, monkeypatch):
    site = Demo(tmp_path)
    monkeypatch.setenv("PYSPAMD_CONFIG", "pyspamd.yaml")
    pyspamd("train", "--spam", "spam.mbox", "--ham", "ham.mbox")
    with site.daemon():
        delivered = Path(site.send("pitch.eml", tagged=False)).read_text()
        assert "Daemon         running" in pyspamd("status").out
    id = re.search(r"\bid=(\w{12})", delivered)[1]
    by_id, by_file = pyspamd("check", id, "pitch.eml").out.splitlines()
    assert by_id == by_file.replace("pitch.eml", id)
    assert pyspamd("explain", id.upper()).status == 0
    assert "1 learned" in pyspamd("train", "--spam", id).out
    assert "1 already known" in pyspamd("train", "--spam", "pitch.eml").out
    assert "Last 7 days    1 " in pyspamd("status").out


def test_a_large_mailbox_gets_the_same_lines_in_the_same_order(trained):
    few = trained("check", "--json", "ham.mbox", "spam.mbox").out.splitlines()
    many = trained("check", "--json", *["ham.mbox", "spam.mbox"] * 8).out.splitlines()
    assert len(many) > 200
    assert many == few * 8


def test_no_worker_outlives_a_check_that_is_killed(trained):
    command = [sys.executable, "-m", "spamd", "check", *["ham.mbox"] * 2000]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as check:
        assert all(check.stdout.readline() for _ in range(200))
        check.kill()
        assert check.communicate(timeout=30)[0].count(b"\n") < 30_000  # the pipe has closed
