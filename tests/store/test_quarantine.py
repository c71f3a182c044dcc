import time

import pytest

from spamd import quarantine
from spamd.config import Listener
from spamd.errors import TryLaterError
from spamd.store.records import Held, HeldMail, Undo
from spamd.training import maintenance
from spamd.training.edits import Hold
from testkit.letters import ham, without_marks
from testkit.sites import Host

ANNA, BEN = "anna@example.org", "ben@example.org"


def hold(host, id, *users, deadline=60):
    rows = [
        Held(id, one, one, f"TO:<{one}>".encode(), time.time(), "", "", "rule", "", 0, 0)
        for one in users
    ]
    mail = HeldMail(id, b"FROM:<a@example.net>", "", ham() + id.encode() + b"\r\n")
    maintenance.edit(host.settings, Hold(mail, rows, time.time() + deadline))


def ids(host):
    return [one.id for one in quarantine.held(host.pipeline)]


@pytest.fixture
def host(tmp_path, hop):
    return Host(tmp_path, listeners=(Listener(next_hop=hop.url),))


def test_mail_that_the_server_refuses_stays_held(host, hop):
    hold(host, "one", ANNA)
    [copy] = quarantine.held(host.pipeline)
    hop.script[b"RCPT"] = b"550 5.1.1 No such user"
    assert "550" in quarantine.release(host.pipeline, copy)
    hop.reset()
    assert not quarantine.release(host.pipeline, copy) and quarantine.release(host.pipeline, copy)
    assert [without_marks(one.data) for one in hop.messages] == [ham() + b"one\r\n"]


def test_erasing_takes_a_copy_and_the_last_takes_the_message(host):
    hold(host, "a secret", ANNA, BEN)
    host.pipeline.trainer.undo(Undo(ANNA, erase=True))
    assert [one.user for one in quarantine.held(host.pipeline)] == [BEN]
    host.pipeline.trainer.undo(Undo(BEN, erase=True))
    host.finish()
    assert b"a secret" not in host.bytes_on_disk()


def test_a_restore_neither_loses_held_mail_nor_brings_released_mail_back(host, tmp_path):
    hold(host, "one", ANNA)
    hold(host, "two", ANNA)
    maintenance.back_up(host.settings, backup := tmp_path / "backup")
    quarantine.release(host.pipeline, quarantine.held(host.pipeline)[0])
    hold(host, "three", ANNA)
    host.finish()
    maintenance.restore(host.settings, backup, lambda: None)
    assert ids(host) == ["two", "three"]
    maintenance.restore((new := Host(tmp_path / "new")).settings, backup, lambda: None)
    assert ids(new) == ["one", "two"]


def test_of_several_hosts_any_releases_and_only_one(url, tmp_path, hop):
    a, b = (Host(tmp_path / one, url, listeners=(Listener(next_hop=hop.url),)) for one in "ab")
    hold(a, "one", ANNA)
    [copy] = quarantine.held(b.caught_up().pipeline)
    assert [bool(quarantine.release(one.pipeline, copy)) for one in (b, a)] == [False, True]
    assert len(hop.messages) == 1


def test_a_hold_that_comes_too_late_is_not_stored(host):
    with pytest.raises(TryLaterError):
        hold(host, "late", ANNA, deadline=-1)
    assert not ids(host)
