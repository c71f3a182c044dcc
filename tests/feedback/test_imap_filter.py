"""imap-filter against a real Dovecot."""

import os
import subprocess
import sys

import pytest

from spamd.model.labels import Label
from spamd.store.queries.search import Query
from spamd.types import LabelledMessage
from testkit.dovecot import Dovecot
from testkit.letters import ham, spam
from testkit.waiting import eventually
from tests.feedback.wiretap import Wiretap


@pytest.fixture
def trained(site):
    lessons = [LabelledMessage(ham(n), Label.HAM) for n in range(100, 130)]
    lessons += [LabelledMessage(spam(n), Label.SPAM) for n in range(100, 130)]
    with site.open() as pipeline:
        pipeline.trainer.add_labels(lessons)
    return site


def test_a_first_run_learns_and_then_moves_only_new_untouched_spam(site, alice):
    alice.put("Junk", *map(spam, range(100, 130)))
    alice.put("Archive", *map(ham, range(100, 130)))
    alice.put("INBOX", ham(0), spam(0))
    alice.put("INBOX", spam(1), flags=["\\Seen"])
    alice.put("INBOX", spam(2), flags=["\\Flagged"])
    alice.put("INBOX", ham(1), flags=["\\Deleted"])
    out = site.succeed("imap-filter", alice.url)
    assert "1 spam filed by a filter (weak)" in out
    assert "scored 2, moved 1 to Junk" in out
    assert alice.holds("INBOX") == [ham(0), spam(1), spam(2), ham(1)]
    assert alice.holds("Junk")[30:] == [spam(0)]
    for folder, message in (("INBOX", ham(0)), ("Junk", spam(0))):
        uid = alice.find(folder, message)
        assert b"\\Seen" not in alice.client.get_flags([uid])[uid]
    assert "nothing new" in site.succeed("imap-filter", alice.url)


def test_what_was_rescued_is_never_moved_back(trained, alice):
    alice.put("INBOX", spam(0))
    trained.succeed("imap-filter", alice.url)
    alice.move(spam(0), "Junk", "INBOX")
    assert "1 ham rescued" in trained.succeed("imap-filter", alice.url)
    with trained.open() as pipeline:
        pipeline.trainer.add_labels([LabelledMessage(spam(0), Label.SPAM, alice.name)])
    alice.put("Junk", spam(1), flags=["\\Seen"])  # by the provider; read and rescued before a scan
    alice.move(spam(1), "Junk", "INBOX")
    for _ in range(2):
        trained.succeed("imap-filter", alice.url)
    assert alice.holds("INBOX") == [spam(0), spam(1)]


def test_a_rescue_holds_even_if_the_notes_are_lost(trained, alice):
    alice.put("INBOX", spam(0))
    trained.succeed("imap-filter", alice.url)
    alice.move(spam(0), "Junk", "INBOX")
    trained.succeed("imap-filter", alice.url)
    (trained.folder / "site/mail.db-imap").unlink()
    trained.succeed("imap-filter", alice.url)
    assert alice.holds("INBOX") == [spam(0)]


def test_a_dry_run_moves_nothing(trained, alice):
    alice.put("INBOX", spam(0), ham(0))
    out = trained.succeed("imap-filter", "--dry-run", alice.url)
    assert out.startswith("move  ")
    assert "INBOX:1  prizes@example.com" in out
    assert "scored 2, would move 1 to Junk" in out
    assert alice.holds("INBOX") == [spam(0), ham(0)]
    assert "moved 1" in trained.succeed("imap-filter", alice.url)


def test_an_untrained_filter_moves_nothing_and_says_why(site, alice):
    alice.put("INBOX", spam(0))
    site.config.write_text(site.config.read_text() + "\nstarter: false\n")
    result = site.run("imap-filter", alice.url)
    assert (result.status, "left unscored (untrained)" in result.err) == (0, True)
    assert alice.holds("INBOX") == [spam(0)]


def test_only_accounts_that_ask_for_it_are_filtered(trained, alice, newcomer):
    bob = newcomer()
    for person in (alice, bob):
        person.put("INBOX", spam(0))
    trained.configure(f"imap:\n  accounts:\n  - url: {alice.url}\n")
    assert trained.run("imap-filter").status == os.EX_USAGE
    trained.config.write_text(f"{trained.config.read_text()}  - url: {bob.url}\n    filter: true\n")
    trained.succeed("imap-train")
    assert bob.holds("Junk") == []
    trained.succeed("imap-filter")
    assert (alice.holds("Junk"), bob.holds("Junk")) == ([], [spam(0)])


def test_a_move_that_is_cut_short_is_never_taken_for_the_users(trained, alice):
    alice.put("INBOX", spam(0))
    with Wiretap(alice.server.imap_port) as tap:
        tap.cut = lambda _: b"UID MOVE" in tap.sent
        assert trained.run("imap-filter", tap.url(alice.name)).status == os.EX_TEMPFAIL
    assert "learned 1 spam filed by a filter (weak)." in trained.succeed("imap-filter", alice.url)
    assert (alice.holds("INBOX"), alice.holds("Junk")) == ([], [spam(0)])


@pytest.mark.parametrize(("offered", "left"), [("UIDPLUS", []), ("", [spam(0)])])
def test_an_old_server_loses_no_other_message(trained, newcomer, offered, left):
    extra = f"imap_capability = IMAP4rev1 {offered}\n"
    with Dovecot(["eve"], special_use=False, extra=extra) as server:
        eve = newcomer("eve", server)
        eve.put("INBOX", ham(0), flags=["\\Deleted"])
        eve.put("INBOX", spam(0))
        result = trained.run("imap-filter", eve.url)
        assert (result.status, "no Junk folder" in result.err) == (os.EX_NOINPUT, True)
        eve.client.create_folder("Spam")
        trained.succeed("imap-filter", eve.url)
        assert (eve.holds("INBOX"), eve.holds("Spam")) == ([ham(0), *left], [spam(0)])
        assert "nothing new" in trained.succeed("imap-filter", eve.url)


def test_watch_files_new_spam_even_on_a_server_without_idle(trained, newcomer):
    command = [sys.executable, "-m", "spamd", "--config", trained.config, "imap-filter", "--watch"]
    with Dovecot(["eve"], extra="imap_capability = IMAP4rev1 MOVE\n") as server:
        eve = newcomer("eve", server)
        with subprocess.Popen([*command, eve.url], stdout=subprocess.PIPE) as process:
            try:
                # The first visit has logged out, and so has the one that the listeners ask for.
                eventually(lambda: server.log.count("Logged out") >= 2)
                eve.put("INBOX", ham(0), spam(0))
                eventually(lambda: eve.holds("Junk"))
            finally:
                process.terminate()
        assert (eve.holds("INBOX"), eve.holds("Junk")) == ([ham(0)], [spam(0)])


def test_with_no_daemon_its_own_verdicts_are_recorded_and_are_not_learned(site, alice):
    alice.put("INBOX", *map(spam, range(5)))
    assert "moved 5 to Junk" in site.succeed("imap-filter", alice.url)
    site.succeed("imap-filter", alice.url)
    with site.open() as pipeline:
        assert len(pipeline.queries.history(Query(verdict="spam"))) == 5
        assert pipeline.status().spam == 0
