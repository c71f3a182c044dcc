import fcntl
import os
import re
import shutil
import smtplib
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.doctor import programs
from spamd.doctor.dovecot import check_dovecot
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from testkit import dovecot as rig
from testkit import spamc
from testkit.letters import ham, spam
from testkit.moves import dovecot_with_snippets, fill, saved_moves, tell_listener
from testkit.spamc import FORGED, large, spamc_daemon
from testkit.waiting import eventually

pytestmark = pytest.mark.skipif(
    not (rig.AVAILABLE and spamc.AVAILABLE and shutil.which("sievec")),
    reason="needs root, Dovecot with Sieve, and spamc",
)
USERS = [f"{name}@example.org" for name in ("anna", "ben", "cleo", "dirk", "eve")]


@pytest.fixture(scope="module", params=["2.3", "2.4"])
def version(request):
    if request.param == "2.4" and not rig.AVAILABLE_2_4:
        pytest.skip("needs Dovecot 2.4 unpacked, as .ci/run does")
    return request.param


@pytest.fixture(scope="module")
def site(version):
    with tempfile.TemporaryDirectory(prefix="pyspamd-site-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def daemon(site):
    daemon = spamc_daemon(site, workers=2)
    daemon.configure(listeners=[daemon.listener, tell_listener(site)])
    with daemon:
        yield daemon


@pytest.fixture(scope="module")
def dovecot(site, daemon, version):
    with dovecot_with_snippets(site, USERS, version) as dovecot:
        yield dovecot


def label(daemon, message, user):
    with Pipeline(load_settings(daemon.config)) as pipeline:
        return pipeline.explain(message, user).label


def labels(daemon, user):
    with closing(sqlite3.connect(daemon.folder / "mail.db")) as db:
        return Counter(db.execute("SELECT label, source FROM labels WHERE user = ?", [user]))


def move(dovecot, user, source, target):
    with dovecot.client(user) as client:
        client.select_folder(source)
        client.move(client.search(), target)


def settle(daemon, seconds=30):
    eventually(lambda: not saved_moves(daemon), seconds, lambda: daemon.log)


def test_tagged_mail_goes_to_junk_for_each_recipient(dovecot, daemon):
    with smtplib.LMTP("127.0.0.1", int(dovecot.lmtp_url.rpartition(":")[2])) as client:
        for message in (FORGED + ham(), spam()):
            marked = spamc.spamc(daemon, message).stdout
            client.sendmail("sender@example.net", USERS[:2], marked)
            assert client.getreply()[0] == 250  # the second recipient's
    for user in USERS[:2]:
        (good,), (junk,) = dovecot.messages(user), dovecot.messages(user, "Junk")
        assert good.endswith(ham()) and junk.endswith(spam())
    assert not saved_moves(daemon) and label(daemon, spam(), user) is None


def test_moves_teach_and_deleting_spam_does_not(dovecot, daemon):
    user, message = USERS[2], large(ham(7))
    with dovecot.client(user) as client:
        client.append("INBOX", message)
        for name in (unflagged := ["Deleted Items", "Corbeille", "Bin", "Junk E-mail", "Old Spam"]):
            client.create_folder(name)
    for source, target, expected in [
        ("INBOX", "Junk", Label.SPAM),
        ("Junk", "Archive", Label.HAM),
        ("Archive", "Junk", Label.SPAM),
        ("Junk", "Trash", Label.SPAM),
        ("Trash", "Junk", Label.SPAM),
        *[(*way, Label.SPAM) for name in unflagged for way in (("Junk", name), (name, "Junk"))],
        ("Junk", "Papierkorb", Label.SPAM),
    ]:
        move(dovecot, user, source, target)
        settle(daemon)
        assert label(daemon, message, user) is expected, target
    assert labels(daemon, user) == {("spam", "move"): 1}


def test_doctor(dovecot, daemon, site, monkeypatch):
    def output(*command):
        return programs.output(*dovecot.runner, *command)

    monkeypatch.setattr("spamd.doctor.dovecot.output", output)

    def said(settings):
        return " ".join(each.text for each in check_dovecot(settings, dovecot.config))

    settings = load_settings(daemon.config)
    assert said(settings) == "Moves to and from Junk teach the filter."
    assert "where no listener allows TELL" in said(replace(settings, listeners=()))
    compiled = site / "dovecot/moved-in.svbin"
    aside = compiled.rename(site / "aside")
    shutil.chown(site / "tell.sock", group="daemon")
    text = said(settings)
    aside.rename(compiled)
    shutil.chown(site / "tell.sock", group="mail")
    assert "moved-in.sieve is not compiled" in text and "Dovecot does not join" in text
    wrong = "99-pyspamd.conf" if dovecot.version == "2.4" else "99-pyspamd-2.4.conf"
    (site / "wrong.conf").write_text(
        f"{dovecot.config.read_text()}!include {site}/dovecot/{wrong}\n"
    )
    assert "Keep only one file" in next(check_dovecot(settings, site / "wrong.conf")).fix


def test_a_move_of_2000_is_learned_afterwards_in_order_and_across_a_restart(dovecot, daemon):
    user = USERS[3]
    fill(dovecot, user, [spam(number) for number in range(5000, 7000)])
    (daemon.folder / "mail.db.moves").mkdir(exist_ok=True)
    lock = os.open(daemon.folder / "mail.db.moves", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # as if a worker were busy learning
    move(dovecot, user, "INBOX", "Junk")
    with dovecot.client(user) as client:
        client.select_folder("Junk")
        client.move(client.search()[-20:], "INBOX")
    assert len(saved_moves(daemon)) == 2020 and not labels(daemon, user)
    daemon.stop()
    os.close(lock)
    daemon.start()
    settle(daemon, 120)
    assert labels(daemon, user) == {("spam", "move"): 1980, ("ham", "move"): 20}
    assert "Error" not in dovecot.log


def test_with_the_daemon_down_a_move_succeeds_and_dovecot_logs_it(dovecot, down):
    fill(dovecot, USERS[4], [spam(3)])
    move(dovecot, USERS[4], "INBOX", "Junk")
    assert dovecot.messages(USERS[4], "Junk") == [spam(3)]
    eventually(lambda: re.search("failed to pipe message to program .tell.sock", dovecot.log))


def test_the_master_user_of_the_manual_can_train(dovecot, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PYSPAMD_IMAP_PASSWORD", rig.MASTER_PASSWORD)
    account = {"url": dovecot.url(rig.MASTER), "users": USERS[:1]}
    (tmp_path / "p.yaml").write_text(
        yaml.safe_dump({"database": "m.db", "imap": {"accounts": [account]}})
    )
    assert run(["--config", f"{tmp_path}/p.yaml", "imap-train"]) == 0
    assert "Junk: spam" in capsys.readouterr().out
