"""LMTP and Maildir next hops, UNIX sockets, refusals and loops."""

import os
import shutil
import signal
import socket
import stat

import pytest

from testkit import dovecot
from testkit.daemon import Daemon
from testkit.letters import ham, result, spam, unmarked
from testkit.milter import Mta, inserted
from testkit.next_hop import HANG_UP, NextHop
from testkit.talk import SENDER, Talk, send

ONE, TWO = b"TO:<one@example.org>", b"TO:<two@example.org>"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("l")
    with (
        NextHop("lmtp", path=folder / "lmtp") as hop,
        Daemon(folder, "lmtp+unix:lmtp", {"address": "unix:smtp"}),
    ):
        yield folder / "smtp", hop


@pytest.fixture
def lmtp(running):
    running[1].reset()
    with Talk(running[0]) as talk:
        yield talk, running[1]


def test_a_unix_socket_is_closed_to_others(running):
    assert stat.S_IMODE(running[0].stat().st_mode) == 0o660


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_unix_socket_gets_its_owner_and_mode_and_keeps_them_if_a_reload_is_bad(tmp_path):
    access = {"socket_owner": "nobody:nogroup", "socket_mode": "0640"}
    path = tmp_path / "milter"
    with Daemon(
        tmp_path, None, {"protocol": "milter", "address": "unix:milter"} | access
    ) as daemon:
        daemon.listener["socket_owner"] = "no-such-user"
        daemon.configure()
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("not reloaded.*socket_owner.*no-such-user")
        assert (path.owner(), path.group()) == ("nobody", "nogroup")
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        with Mta(path) as mta:
            assert result(inserted(mta.send(ham())))["verdict"] == "ham"


def test_only_what_an_lmtp_hop_takes_is_offered_and_sent(lmtp):
    talk, hop = lmtp
    assert b"8BITMIME" in talk.offers
    assert not any(name in talk.offers for name in (b"DSN", b"SIZE", b"SMTPUTF8"))
    sender = SENDER + b" SIZE=9 BODY=8BITMIME SMTPUTF8 RET=FULL AUTH=<>"
    for _ in range(2):
        assert talk.send(ham(), sender, [ONE + b" NOTIFY=NEVER", TWO]).startswith(b"250")
    assert hop.messages[1].mail == b"MAIL " + SENDER + b" BODY=8BITMIME"
    assert hop.messages[1].rcpts == [b"RCPT " + ONE, b"RCPT " + TWO]
    assert result(hop.messages[1].data)["verdict"] == "ham"


@pytest.mark.parametrize("failure", [b"452 4.2.2 Full", b"552 5.2.2 Full"])
def test_differing_answers_defer_and_the_retry_parts_the_recipients(lmtp, failure):
    talk, hop = lmtp
    hop.script[b". RCPT " + TWO] = failure
    assert talk.send(ham(), recipients=[ONE, TWO]).startswith(b"451")
    talk.say(b"MAIL " + SENDER)
    assert [talk.say(b"RCPT " + each)[:3] for each in (ONE, TWO)] == [b"250", b"452"]
    talk.say(b"DATA")
    assert talk.end(ham()).startswith(b"250")
    assert talk.send(ham(), recipients=[TWO]) == failure
    assert [each.rcpts for each in hop.messages] == [[b"RCPT " + ONE]]


def test_a_retry_reaches_nobody_twice_even_after_a_restart(tmp_path):
    def attempt(number, message, recipients=(ONE, TWO)):
        with Talk(daemon.port) as talk:
            talk.say(b"MAIL " + SENDER)
            for each in recipients:
                talk.say(b"RCPT " + each)
            talk.say(b"DATA")
            return talk.end(b"Received: by mx.example.org id %d\r\n%s" % (number, message))[:3]

    with NextHop("lmtp") as hop, Daemon(tmp_path, hop.url) as daemon:
        hop.script[b". RCPT " + TWO] = b"452 4.2.2 Full"
        assert attempt(1, ham()) == b"451"
        hop.script.clear()
        daemon.stop()
        daemon.start()
        assert attempt(2, ham() + b"another\r\n", [ONE]) == b"250"
        assert send(daemon.port, ham(), recipients=[TWO]).startswith(b"452")
        assert attempt(3, ham()) == b"250"
        assert attempt(4, ham(), [ONE]) == b"250"  # sent anew, and not a retry
        assert [each.rcpts for each in hop.messages] == [
            [b"RCPT " + r] for r in (ONE, ONE, TWO, ONE)
        ]
        assert not (tmp_path / "mail.db.receipts").exists()


def test_a_refusal_for_all_is_passed_on(lmtp):
    talk, hop = lmtp
    hop.script[b". "] = b"552 5.2.2 Full"
    assert talk.send(ham(), recipients=[ONE, TWO]) == b"552 5.2.2 Full"


def test_a_missing_lmtp_answer_defers(lmtp):
    talk, hop = lmtp
    hop.script[b". RCPT " + TWO] = HANG_UP
    assert talk.send(ham(9), recipients=[ONE, TWO]).startswith(b"451")


def test_a_maildir_takes_one_whole_private_copy_or_defers(tmp_path):
    maildir = tmp_path / "Maildir"
    with Daemon(tmp_path, "maildir:Maildir") as daemon:
        assert str(maildir) in daemon.log
        assert str(tmp_path / "mail.db") in daemon.log
        assert send(daemon.port, ham(), recipients=[ONE, TWO]).startswith(b"250")
        with Talk(daemon.port) as talk:
            talk.begin()
            talk.sock.sendall(ham() * 30_000)
        daemon.wait_for_log("outcome=deferred")
        [copy] = maildir.glob("*/*")
        assert copy.parent.name == "new"
        assert unmarked(copy.read_bytes()) == ham()
        assert stat.S_IMODE(copy.stat().st_mode) == 0o600
        shutil.rmtree(maildir)
        maildir.touch()
        assert send(daemon.port, ham()).startswith(b"451")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_a_maildir_to_the_owner_of_its_folder(tmp_path):
    shutil.chown(tmp_path, "nobody")
    with Daemon(tmp_path, "maildir:mail/box") as daemon:
        assert send(daemon.port, ham()).startswith(b"250")
    assert [path.owner() for path in tmp_path.glob("mail/**/*")] == ["nobody"] * 5


@pytest.mark.skipif(not dovecot.AVAILABLE, reason="needs Dovecot, and root to start it")
def test_dovecot_takes_mail_over_lmtp(tmp_path):
    users = ["one@example.org", "two@example.org"]
    with (
        dovecot.Dovecot(users) as server,
        Daemon(tmp_path, server.lmtp_url) as daemon,
        Talk(daemon.port) as talk,
    ):
        for number in range(2):
            assert talk.say(b"MAIL " + SENDER + b" SIZE=9 RET=FULL AUTH=<>").startswith(b"250")
            assert talk.say(b"RCPT " + ONE + b" NOTIFY=NEVER").startswith(b"250")
            assert talk.say(b"RCPT TO:<gone@example.org>").startswith(b"550 5.1.1")
            assert talk.say(b"RCPT " + TWO).startswith(b"250")
            talk.say(b"DATA")
            assert talk.end(ham(number)).startswith(b"250")
        for user in users:
            copies = [each[each.index(b"X-Spam-Status") :] for each in server.inbox(user)]
            assert sorted(map(unmarked, copies)) == sorted([ham(0), ham(1)])


def test_a_next_hop_that_is_down_is_offered_every_extension_and_defers(tmp_path):
    hop = NextHop()
    with Daemon(tmp_path, hop.url) as daemon, Talk(daemon.port) as talk:
        assert b"SMTPUTF8" in talk.offers
        assert talk.send(ham()).startswith(b"451")
        daemon.wait_for_log("cannot connect: Connection refused")
        with hop:
            assert talk.send(ham()).startswith(b"250")


def test_a_loop_that_the_settings_do_not_show_is_broken(tmp_path):
    daemon = Daemon(tmp_path, "lmtp+unix:alias", {"address": "unix:own"})
    (tmp_path / "alias").symlink_to("own")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "own"))
    with daemon:
        assert send(tmp_path / "own", ham()).startswith(b"451")
        daemon.wait_for_log("mail would loop")
    assert not (tmp_path / "own").exists()


def test_spam_is_refused_unless_it_is_already_queued(trained, hop):
    with trained(hop.url, {"reject": True}) as daemon, Talk(daemon.port) as talk:
        answers = [talk.send(spam(number)) for number in range(10)]
        refusals = [answer for answer in answers if answer.startswith(b"550 5.7.1")]
        assert len(refusals) > 5  # a few are spared at random
        assert len(hop.messages) == 10 - len(refusals)
        daemon.wait_for_log(f"id={refusals[0].split()[-1].decode()} outcome=refused")
        for number in range(10):
            talk.say(b"XFORWARD IDENT=4ABC")
            assert talk.send(spam(number)).startswith(b"250")
        assert result(hop.messages[-1].data)["verdict"] == "spam"
