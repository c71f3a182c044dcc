"""The command, against a daemon and servers of the test's own."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.doctor import checkup
from spamd.pipeline import Pipeline
from spamd.types import Envelope
from testkit.daemon import Daemon
from testkit.letters import ham, result, spam
from testkit.next_hop import NextHop
from testkit.waiting import free_port


@pytest.fixture
def doctor(capsys, monkeypatch):
    """Gives the exit status, and the output."""
    monkeypatch.setattr(checkup, "find", lambda _: None)  # this host's own mail servers
    monkeypatch.setattr(checkup, "exim_program", lambda: None)

    def doctor(daemon, *options):
        status = run(["--config", str(daemon.config), "doctor", *map(str, options)])
        return status, capsys.readouterr().out

    return doctor


@pytest.fixture
def idle(site):
    """Trained, but not started."""
    daemon = Daemon(site, None, {"protocol": "spamc"})
    daemon.train([ham()], [spam()])
    return daemon


def listener(protocol, **keys):
    return {"protocol": protocol, "address": f"127.0.0.1:{free_port()}", **keys}


def test_a_sound_site_and_then_each_thing_that_can_stop(site, doctor):
    with NextHop() as hop, NextHop("lmtp", path=site / "lmtp") as mailboxes:
        daemon = Daemon(site, hop.url)
        listeners = [
            daemon.listener,
            {"protocol": "lmtp", "address": f"unix:{site}/in", "next_hop": mailboxes.url},
            listener("milter"),
            listener("milter", shadow=True),
            listener("spamc", submission=True),
        ]
        daemon.configure(listeners=listeners)
        daemon.train(map(ham, range(200)), map(spam, range(200)))
        with daemon:
            status, out = doctor(daemon)
            assert (status, out.splitlines()[-1]) == (0, "0 problems, 0 warnings."), out
            assert out.count("came back as spam") == 3 and out.count("as unmarked") == 1
            assert out.count("reaches its next hop") == 2 and "up to 10240000 bytes" in out
            assert not hop.messages and not mailboxes.messages

            assert doctor(daemon, "--to", "anna@example.org")[0] == 0
            for (delivered,) in (hop.messages, mailboxes.messages):
                assert result(delivered.data)["verdict"] == "spam"
                assert delivered.mail.upper() == b"MAIL FROM:<>"

            hop.script[b"RCPT"] = b"550 5.1.1 No such user"
            assert "refuses bob@example.org: 5.1.1" in doctor(daemon, "--to", "bob@example.org")[1]

            hop.stop()
            daemon.configure(listeners=[*listeners, added := listener("spamc")], pass_through=True)
            status, out = doctor(daemon)
            assert status == 78
            assert f"{hop.url} does not answer in SMTP" in out and "it answered 451" in out
            assert re.search(rf"Nothing listens on {added['address']}.*\n +Fix: Reload", out)
            assert "made spam of the test spam, where pass-through was due" in out


def test_a_next_hop_that_is_ourselves(site, doctor):
    (site / "link").symlink_to("in")
    keys = {"protocol": "lmtp", "address": f"unix:{site}/in"}
    with Daemon(site, f"lmtp+unix:{site}/link", keys) as daemon:
        assert "is pyspamd itself, so mail would loop" in doctor(daemon)[1]


def test_a_stopped_daemon_whose_port_is_taken(idle, doctor):
    assert "Another program" not in doctor(idle)[1]
    with socket.create_server(("127.0.0.1", idle.port)):
        status, out = doctor(idle)
    assert status == 78 and "The daemon is not running" in out
    assert f"Another program listens on 127.0.0.1:{idle.port}" in out


def test_a_wrong_configuration(idle, doctor):
    idle.configure(wokers=2)
    status, out = doctor(idle)
    assert status == 78 and "Did you mean `workers`?" in out


def test_settings_that_do_harm_or_nothing(idle, doctor):
    idle.configure(listeners=[idle.listener | {"allow_tell": True, "reject": True}])
    idle.config.chmod(0o666)
    out = doctor(idle)[1]
    for text in ("can teach the filter", "reject has no effect", "Every user can change it"):
        assert text in out


def test_training(site, doctor):
    daemon = Daemon(site, None, {"protocol": "spamc"})
    assert "0 spam, on top of the starter model" in doctor(daemon)[1]
    daemon.configure(starter=False)
    out = doctor(daemon)[1]
    assert "mail.db does not exist" in out and "Nothing is tagged yet" in out
    assert not list(site.glob("mail.db*"))
    daemon.train([ham()], [spam()])
    assert "Expect mistakes" in doctor(daemon)[1]
    daemon.train([], map(spam, range(20)))
    assert re.search(r"knows little of ham.\n +Fix: pyspamd train --ham", doctor(daemon)[1])


@pytest.mark.parametrize("start", [0, -4096], ids=["header", "last page"])
def test_a_damaged_database(idle, doctor, start):
    with (idle.folder / "mail.db").open("r+b") as file:
        file.seek(start, os.SEEK_END if start else os.SEEK_SET)
        file.write(b"\xff" * 4096)
    assert re.search(r"Database\n  problem .*mail.db", doctor(idle)[1])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_the_fixes_for_permissions_work(idle, doctor):
    shutil.chown(idle.folder / "mail.db", "nobody")
    (idle.folder / "mail.db").chmod(0o644)
    idle.config.chmod(0o600)
    out = doctor(idle)[1]
    assert "mail.db.lock is closed to the daemon's user, nobody" in out
    assert "pyspamd.yaml is closed" in out and "Every user can read the database" in out
    fixes = re.findall(r"Fix: (ch(?:own|mod) .*)", out)
    assert all(str(idle.folder) in fix for fix in fixes)
    subprocess.run(["sh", "-ec", "\n".join(fixes)], check=True)
    assert (
        "Permissions\n  ok       The daemon's user, nobody, can use its files.\nData"
        in doctor(idle)[1]
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_stranger_is_not_told_to_take_the_files(idle, doctor):
    doctor(idle)  # loads the modules, which the stranger may be unable to read
    os.setresuid(65534, 65534, 0)
    try:
        out = doctor(idle)[1]
    finally:
        os.setresuid(0, 0, 0)
    assert "chown" not in out and "Database\n  warning  This could not be checked" in out


def test_a_mail_server_that_cannot_be_asked_is_a_warning(idle, doctor):
    assert re.search(
        r"Postfix\n  warning +This could not be checked: postconf",
        doctor(idle, "--postfix", idle.folder)[1],
    )


def test_an_allow_entry_that_was_passed_over_is_named(site, doctor):
    senders = {"allow": ["@example.net"], "trusted_authserv_ids": ["mx.example.org"]}
    daemon = Daemon(site, None, {"protocol": "spamc"}, senders=senders)
    assert "did not count" not in doctor(daemon)[1]
    with Pipeline(load_settings(daemon.config)) as pipeline:
        pipeline.record(pipeline.decide(Envelope(), ham()), "delivered")
    assert "matched `senders.allow: @example.net`, but nothing proved" in " ".join(
        doctor(daemon)[1].split()
    )
