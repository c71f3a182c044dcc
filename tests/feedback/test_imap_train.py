"""imap-train against a real Dovecot."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from email.utils import formatdate

import pytest

from spamd.config.imap import Account
from spamd.errors import TryLaterError
from spamd.feedback.imap import reading, session
from spamd.feedback.imap.logins import logins_of
from spamd.model.labels import Label
from spamd.store.files import DatabaseFiles
from spamd.store.tables import imap_state
from spamd.types import LabelledMessage
from testkit.dovecot import Dovecot
from testkit.letters import ham, spam
from testkit.post import written
from testkit.waiting import eventually
from tests.feedback.wiretap import Wiretap

TAGGED = b"X-Spam-Flag: YES\r\n"


def test_a_first_run_needs_only_a_url_and_a_password(site, alice):
    alice.put("Junk", spam(0), TAGGED + spam(1))
    alice.put("INBOX", ham(0), days=10)
    alice.put("INBOX", ham(1), flags=["\\Answered"])
    alice.put("INBOX", ham(2), flags=["\\Seen"])
    alice.put("Archive", ham(3))
    for folder, number in (("Trash", 4), ("Drafts", 5), ("Sent", 6)):
        alice.put(folder, ham(number), days=10, flags=["\\Seen"])
    assert site.succeed("imap-train", alice.url) == (
        f"{alice.name} at 127.0.0.1: learned 1 spam found in Junk, 1 spam filed by a filter "
        "(weak), 2 ham kept or answered, 1 ham archived; learned the addressees of 1 sent; "
        "1 in the Inbox not counted yet.\n"
        "  Archive: good mail\n  Drafts: left out, as a drafts folder\n  INBOX: good mail\n"
        "  Junk: spam\n  Sent: sent mail, for its addressees\n"
        "  Trash: left out, as a trash folder\n"
    )
    assert site.labels(alice, spam(0), spam(1)) == ["spam", "spam"]
    assert site.labels(alice, *map(ham, range(7))) == ["ham", "ham", None, "ham", None, None, None]


def test_it_changes_nothing_and_a_second_run_fetches_nothing(site, alice):
    alice.put("Junk", spam(0))
    alice.put("INBOX", ham(0), days=10)
    with Wiretap(alice.server.imap_port) as tap:
        site.succeed("imap-train", tap.url(alice.name))
        commands = set(re.findall(rb"(?m)^[A-P]+\d+ ((?:UID )?[A-Z]+)", tap.sent))
        assert commands - {b"CAPABILITY", b"AUTHENTICATE", b"NAMESPACE", b"LOGOUT", b"CLOSE"} == {
            *(b"LIST", b"STATUS", b"EXAMINE", b"UID SEARCH", b"UID FETCH")
        }
        tap.sent = b""
        assert "nothing new" in site.succeed("imap-train", tap.url(alice.name))
        assert b"FETCH" not in tap.sent
    for folder in ("INBOX", "Junk"):
        alice.client.select_folder(folder, readonly=True)
        assert alice.client.get_flags([1]) == {1: (b"\\Recent",)}


def test_moves_are_followed_and_the_latest_wins(site, alice):
    alice.put("Junk", TAGGED + ham(0), spam(1))
    alice.put("INBOX", spam(0), days=10)
    site.succeed("imap-train", alice.url)
    assert site.labels(alice, ham(0), spam(0)) == ["spam", "ham"]
    alice.move(ham(0), "Junk", "INBOX")
    alice.move(spam(0), "INBOX", "Junk")
    alice.move(spam(1), "Junk", "Trash")
    out = site.succeed("imap-train", alice.url)
    assert "learned 1 spam moved to Junk, 1 ham rescued from Junk." in out
    assert site.labels(alice, ham(0), spam(0), spam(1)) == ["ham", "spam", "spam"]
    alice.move(spam(0), "Junk", "Archive")
    site.succeed("imap-train", alice.url)
    assert site.labels(alice, spam(0)) == ["ham"]


def test_mail_that_arrives_and_is_moved_between_two_runs_is_no_move(site, alice):
    site.succeed("imap-train", alice.url)
    alice.put("Junk", TAGGED + ham(0))
    alice.put("INBOX", spam(0))
    alice.move(ham(0), "Junk", "INBOX")
    alice.move(spam(0), "INBOX", "Junk")
    out = site.succeed("imap-train", alice.url)
    assert "learned 1 spam filed by a filter (weak); 1 in the Inbox" in out
    alice.put("Junk", f"Received: by mx.example.org; {formatdate()}\r\n".encode() + spam(1))
    assert "learned 1 spam filed by a filter (weak);" in site.succeed("imap-train", alice.url)


def test_a_later_answer_is_noticed(site, alice):
    alice.put("INBOX", ham(0))
    site.succeed("imap-train", alice.url)
    alice.flag("INBOX", ham(0), "\\Answered")
    assert "learned 1 ham kept or answered" in site.succeed("imap-train", alice.url)


def test_a_terminal_shows_progress(site, alice, monkeypatch):
    alice.put("Junk", spam(0))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert re.search(r"Looking at Junk: +0%.*Reading: +0%", site.run("imap-train", alice.url).err)


def test_one_correction_flips_the_verdict(site, alice):
    alice.put("Junk", *map(spam, range(30)))
    alice.put("Archive", *map(ham, range(30)))
    alice.put("INBOX", ham(40))
    site.succeed("imap-train", alice.url)

    def tagged():
        with site.open() as pipeline:
            return [pipeline.check(one, alice.name).tagged for one in (spam(3), ham(40))]

    assert tagged() == [True, False]
    alice.move(spam(3), "Junk", "INBOX")
    alice.move(ham(40), "INBOX", "Junk")
    site.succeed("imap-train", alice.url)
    assert tagged() == [False, True]


def test_deleting_withdraws_what_keeping_taught_but_not_a_command(site, alice):
    alice.put("INBOX", spam(0), ham(0), days=4)
    site.succeed("imap-train", alice.url)
    with site.open() as pipeline:
        pipeline.trainer.add_labels([LabelledMessage(ham(0), Label.HAM, alice.name)])
    alice.move(spam(0), "INBOX", "Trash")
    alice.move(ham(0), "INBOX", "Trash")
    site.succeed("imap-train", alice.url)
    assert site.labels(alice, spam(0), ham(0)) == [None, "ham"]


def test_a_dry_run_lists_what_it_would_learn_and_writes_nothing(site, alice):
    alice.put("Junk", b"From: a@example.com\r\nSubject: =?utf-8?q?Win=1B[2J?=\r\n\r\nNow\r\n")
    alice.put("INBOX", ham(0), days=10)
    listed = site.succeed("imap-train", "--dry-run", alice.url)
    assert re.search(r"(?m)^spam  folder  Junk:1  a@example.com  Win", listed)
    assert re.search(r"(?m)^ham   kept    INBOX:1  secretary@example.net", listed)
    assert "\x1b" not in listed
    assert not (site.folder / "site").exists()
    site.succeed("imap-train", alice.url)
    alice.move(ham(0), "INBOX", "Junk")
    assert "would learn 1 spam moved" in site.succeed("imap-train", "--dry-run", alice.url)
    assert site.labels(alice, ham(0)) == ["ham"]
    assert "learned 1 spam moved" in site.succeed("imap-train", alice.url)


def test_folders_can_be_named_in_any_alphabet_and_with_any_separator(site, alice):
    for name in ("Почта.Реклама", "仕事.2026", 'Say "hi" & go', "1984"):
        alice.client.create_folder(name)
    alice.put("Почта.Реклама", spam(0))
    for number, name in enumerate(("仕事.2026", 'Say "hi" & go', "1984", "Archive")):
        alice.put(name, ham(number))
    named = ["--spam", "почта/реклама", "--ham", "仕事/2026", "--ham", 'Say "hi" & go']
    site.succeed("imap-train", alice.url, *named, "--ham", "1984")
    assert site.labels(alice, spam(0), *map(ham, range(4))) == ["spam", "ham", "ham", "ham", None]
    result = site.run("imap-train", alice.url, "--ham", "Archiv")
    assert result.status == os.EX_NOINPUT
    assert "there is no folder 'Archiv'; the closest are 'Archive'" in result.err


def test_without_special_use_junk_is_found_by_name(site, newcomer):
    with Dovecot(["eve@example.org"], special_use=False) as server:
        eve = newcomer("eve@example.org", server)
        assert "found no Junk folder" in site.run("imap-train", eve.url).err
        eve.client.create_folder("Courrier indésirable")
        eve.put("Courrier indésirable", spam(0))
        assert "learned 1 spam found in Junk" in site.succeed("imap-train", eve.url)


def test_a_new_uidvalidity_teaches_nothing_twice_and_loses_no_move(site, alice):
    alice.put("Junk", spam(0), ham(0))
    alice.put("INBOX", ham(1), days=10)
    site.succeed("imap-train", alice.url)
    alice.move(ham(0), "Junk", "INBOX")
    alice.client.unselect_folder()
    for folder in ("INBOX", "Junk"):
        alice.server.doveadm("mailbox", "update", "-u", alice.name, "--uid-validity", "7", folder)
        assert alice.client.folder_status(folder)[b"UIDVALIDITY"] == 7
    assert site.succeed("imap-train", alice.url).endswith(": learned 1 ham rescued from Junk.\n")


def test_a_dropped_connection_is_made_again(site, alice):
    alice.put("Junk", *map(spam, range(5)))
    pending = [b"LIST", b"SEARCH", b"BODY.PEEK[HEADER]", b"BODY.PEEK[]"]
    with Wiretap(
        alice.server.imap_port, lambda s: pending and pending[0] in s and pending.pop(0)
    ) as tap:
        assert "learned 5 spam" in site.succeed("imap-train", tap.url(alice.name))
    assert tap.connections == 5


def test_a_run_that_loses_the_server_keeps_its_work_and_the_next_finishes(site, alice, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_MESSAGES", 2)
    alice.put("Junk", *map(spam, range(5)))
    with Wiretap(alice.server.imap_port) as tap:
        tap.cut = lambda _: tap.sent.count(b"BODY.PEEK[]") > 1
        result = site.run("imap-train", tap.url(alice.name))
    assert result.status == os.EX_TEMPFAIL
    assert "learned 2 spam" in result.out
    assert "learned 3 spam" in site.succeed("imap-train", alice.url)


def test_it_goes_on_past_a_message_that_the_server_cannot_read(site, alice):
    alice.put("Junk", *map(spam, range(4)), b"\xff\xfe not mail at all")
    junk = alice.server.folder / "mail" / alice.name / ".Junk"
    (broken,) = (p for p in junk.glob("[cn]*/*") if p.read_bytes() == spam(2))
    broken.chmod(0)
    result = site.run("imap-train", alice.url)
    assert (result.status, "skipped UID 3 in Junk" in result.err) == (0, True)
    assert site.labels(alice, *map(spam, range(4))) == ["spam", "spam", None, "spam"]
    broken.chmod(0o600)
    assert "learned 1 spam found in Junk" in site.succeed("imap-train", alice.url)


def test_a_huge_message_is_read_in_part_and_is_still_the_same_message(site, alice):
    huge = spam(0) + b"padding padding padding\r\n" * 200_000
    alice.put("Junk", huge)
    site.succeed("imap-train", alice.url)
    assert site.labels(alice, huge) == ["spam"]


def test_a_new_database_is_taught_again(site, alice):
    alice.put("Junk", spam(0))
    site.succeed("imap-train", alice.url)
    for path in (site.folder / "site").iterdir():
        if "-imap" not in path.name:
            path.unlink()
    assert "learned 1 spam" in site.succeed("imap-train", "--user", alice.name, alice.url)
    assert site.labels(alice, spam(0)) == ["spam"]


def test_erasing_leaves_no_trace_of_a_user_and_keeps_the_others(site, alice, newcomer):
    bob = newcomer()
    for person in (alice, bob):
        person.put("Junk", spam(0))
        site.succeed("imap-train", person.url)
    files, notes = DatabaseFiles(site.folder / "site/mail.db"), site.folder / "site/mail.db-imap"
    assert notes.stat().st_mode & 0o077 == 0
    assert alice.name.encode() in notes.read_bytes()
    imap_state.erase_user(files, alice.name)
    assert alice.name.encode() not in notes.read_bytes()
    assert "nothing new" in site.succeed("imap-train", bob.url)
    imap_state.erase_all(files)
    assert b"example.org" not in notes.read_bytes()


def test_erasing_does_not_wait_for_a_run_and_the_run_writes_nothing_back(site, alice):
    site.succeed("imap-train", alice.url)
    files = DatabaseFiles(site.folder / "site/mail.db")
    erase = [sys.executable, "-m", "spamd", "--config", site.config, "erase", "--yes", alice.name]
    with imap_state.open_imap_state(files, alice.name, f"{alice.name} 127.0.0.1") as notes:
        subprocess.run(erase, check=True, timeout=30)
        notes.mailbox.sync.scanned += 1
        with pytest.raises(TryLaterError, match="erased just now"):
            notes.save()
    assert alice.name.encode() not in (site.folder / "site/mail.db-imap").read_bytes()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("PRAGMA user_version = 99", "written by a newer pyspamd"),
        ("PRAGMA application_id = 1", "belongs to another program"),
        ("UPDATE folders SET state = x'c1'", "is damaged"),
    ],
)
def test_notes_that_cannot_be_used_are_named_and_left_alone(site, alice, damage, words):
    site.succeed("imap-train", alice.url)
    notes = site.folder / "site/mail.db-imap"
    with closing(sqlite3.connect(notes, isolation_level=None)) as db:
        db.execute(damage)
    before = notes.read_bytes()
    result = site.run("imap-train", alice.url)
    assert (result.status, words in result.err) == (os.EX_IOERR, True)
    assert notes.read_bytes() == before


def test_a_listener_that_was_cut_off_reports_a_change_at_once(site, alice, monkeypatch):
    monkeypatch.setattr(session, "_IDLE_SECONDS", 0.1)
    with Wiretap(alice.server.imap_port) as tap:
        (login,) = logins_of(Account(tap.url(alice.name)), site.folder, None)
        with session.Session(login) as listener:
            listener.examine("INBOX")
            assert not listener.wait_for_change()
            tap.sent, tap.cut = b"", lambda _: tap.connections == 1
            assert listener.wait_for_change()
            assert b"IDLE" not in tap.sent


def test_watch_follows_moves_and_outlives_its_connections(site, alice):
    alice.put("INBOX", spam(0))
    alice.put("Junk", ham(0))
    log = site.folder / "log"
    command = [sys.executable, "-m", "spamd", "--config", site.config, "imap-train", "--watch"]
    with log.open("w") as out, subprocess.Popen([*command, alice.url], stdout=out) as process:
        try:
            eventually(lambda: "1 spam found in Junk" in log.read_text())
            alice.move(spam(0), "INBOX", "Junk")
            eventually(lambda: "1 spam moved to Junk" in log.read_text())
            alice.server.doveadm("kick", alice.name)
            alice.client = alice.server.client(alice.name)
            alice.move(ham(0), "Junk", "Archive")
            eventually(lambda: "1 ham rescued" in log.read_text())
        finally:
            process.terminate()
    assert process.returncode == 0
    assert site.labels(alice, spam(0), ham(0)) == ["spam", "ham"]


def test_the_sent_folder_tells_whom_the_user_writes_to(site, alice):
    def is_correspondent(address):
        with site.open() as pipeline:
            return pipeline.explain(
                written(address, "Hello", "Hello"), alice.name
            ).facts.correspondent

    def letter_to(address, headers=""):
        letter = written(alice.name, "Hello", "Hello", headers=headers)
        return letter.replace(b"office@example.org", address.encode())

    if not alice.client.folder_exists("Sent"):
        alice.client.create_folder("Sent")
    away = letter_to("b@b.example", "Auto-Submitted: auto-replied\r\n")
    alice.put("Sent", letter_to("a@a.example"), away)
    site.succeed("imap-train", "--dry-run", alice.url)
    assert not is_correspondent("a@a.example")
    assert "the addressees of 1 sent" in site.succeed("imap-train", alice.url)
    assert "nothing new" in site.succeed("imap-train", alice.url)
    alice.put("Sent", letter_to("c@c.example"))
    assert "the addressees of 1 sent" in site.succeed("imap-train", alice.url)
    assert [is_correspondent(f"{name}@{name}.example") for name in "abc"] == [True, False, True]
