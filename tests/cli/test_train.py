import json
import mailbox
import os
import pty
import shutil
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.types import Envelope
from testkit.daemon import Daemon


def learned(pyspamd):
    status = json.loads(pyspamd("status", "--json").out)
    return status["spam"], status["ham"]


def test_one_flag_takes_several_paths(pyspamd):
    result = pyspamd("train", "--spam", "spam.mbox", "spam.eml", "--ham=ham.mbox", "good.eml")
    assert result == (0, "Read 17 spam, 17 ham.\n34 learned, 0 already known, 0 skipped.\n", "")
    assert learned(pyspamd) == (17, 17)


def test_flags_come_in_any_order_and_may_repeat(pyspamd):
    shutil.copy("pitch.eml", "-odd")
    words = "--spam spam.eml --user ham.mbox --ham - --config site.yaml --spam -- -odd"
    assert pyspamd("train", *words.split(), stdin=Path("good.eml").read_bytes()).status == 0
    assert learned(pyspamd) == (2, 1)


def test_repeating_relabelling_and_forgetting_are_counted(trained):
    assert "0 learned, 16 already known" in trained("train", "--ham", "ham.mbox").out
    trained("train", "--ham", "pitch.eml")
    assert "1 relabelled" in trained("train", "--spam", "pitch.eml").out
    assert learned(trained) == (17, 16)
    assert "1 forgotten, 1 never" in trained("train", "--forget", "pitch.eml", "good.eml").out
    assert learned(trained) == (16, 16)


def test_an_id_from_the_history_stands_for_its_message(trained, tmp_path):
    envelope = Envelope(recipients=("office@example.org",))
    daemon = Daemon(tmp_path, "maildir:Maildir", database="site/mail.db")  # it keeps the history
    with daemon, Pipeline(load_settings()) as pipeline:
        result = pipeline.decide(envelope, Path("pitch.eml").read_bytes())
        pipeline.record(result, "delivered")
    assert "1 learned" in trained("train", "--ham", result.id).out
    assert "1 relabelled" in trained("train", "--spam", result.id.upper()).out
    assert "1 already known" in trained("train", "--spam", "pitch.eml").out
    assert "1 forgotten" in trained("train", "--forget", result.id).out
    assert learned(trained) == (16, 16)


@pytest.mark.parametrize(
    ("words", "status", "error"),
    [
        ("", 64, "Give --account, --spam, --ham or --forget"),
        (
            "good.eml",
            64,
            "Put --account, --spam, --ham, --sent, --forget or --category before 'good.eml'",
        ),
        ("--ham good.eml --user a spam.eml", 64, "before 'spam.eml'"),
        ("--spam --ham good.eml", 64, "--spam needs at least one PATH"),
        ("--ham good.eml --spam", 64, "--spam needs at least one PATH"),
        ("--ham good.eml --span spam.eml", 64, "--span"),
        ("--spam good.eml --ham ./good.eml", 64, "given to both --spam and --ham"),
        ("--forget good.eml --ham good.eml", 64, "given to both --forget and --ham"),
        ("--spam - --ham -", 64, "given to both"),
        ("--spam - -", 64, "only once"),
        ("--spam spam.mbox --ham ham.mbox gone", 66, "gone: No such file"),
        ("--spam spam.mbox --ham abcdef123456", 66, "no such ID"),
    ],
)
def test_a_slip_stops_it_before_anything_is_learned(pyspamd, words, status, error):
    result = pyspamd("train", *words.split())
    assert (result.status, result.out) == (status, "")
    assert error in result.err
    assert not Path("site").exists()


def test_skipped_files_are_counted_with_their_causes(pyspamd):
    Path("box").mkdir()
    shutil.copy("good.eml", "box")
    Path("box/empty").touch()
    Path("box/a\x1b[2J.pdf").write_bytes(b"%PDF-1.4")
    result = pyspamd("train", "--ham", "box")
    assert result.out.splitlines()[1:] == [
        "1 learned, 0 already known, 2 skipped.",
        "  1 skipped, not mail: box/a\\x1b[2J.pdf",
        "  1 skipped, empty: box/empty",
    ]


def test_input_with_no_mail_in_it_fails_but_an_empty_folder_does_not(pyspamd):
    mailbox.Maildir("box")
    assert pyspamd("train", "--spam", "box").status == 0
    assert pyspamd("train", "--spam", "-").status == 65


@pytest.mark.parametrize("outer", ["mail", "mail/", "./mail"])
def test_a_path_inside_another_keeps_its_own_label(pyspamd, outer):
    Path("mail/adverts").mkdir(parents=True)
    shutil.copy("good.eml", "mail")
    shutil.copy("spam.eml", "mail/adverts")
    shutil.copy("spam.mbox", "mail/offers")
    inner = ["mail/adverts", str(Path("mail/offers").absolute())]
    assert "0 skipped" in pyspamd("train", "--spam", *inner, "--ham", outer).out
    assert learned(pyspamd) == (17, 1)


def test_a_terminal_gets_a_progress_bar(pyspamd):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "spamd", "train", "--spam", "spam.mbox", "--ham", "ham.mbox"]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.DEVNULL) as process:
        os.close(terminal)
        with suppress(OSError):  # a terminal ends with EIO
            while block := os.read(screen, 4096):
                shown += block
    os.close(screen)
    assert process.returncode == 0
    assert b"Reading" in shown
