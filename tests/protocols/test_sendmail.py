"""The shipped snippet, in a real Sendmail."""

import pytest

from spamd.mail.read import read_message
from testkit import sendmail as rig
from testkit.letters import ham, result, spam, without_marks, wrapping
from testkit.next_hop import NextHop
from testkit.talk import RECIPIENT, send

pytestmark = pytest.mark.skipif(not rig.AVAILABLE, reason="needs Sendmail, and root to start it")

FORGED = b"X-Spam-Flag: NO\r\nX-Pyspamd-Result: ham\r\nx-spam-flag: NO\r\n"
OTHER = b"TO:<desk@example.org>"


@pytest.fixture(scope="module")
def running(trained):
    with (
        NextHop() as mailboxes,
        trained(None, {"protocol": "milter"}, subject_tag="[SPAM]") as daemon,
        rig.Sendmail(daemon.port, mailboxes) as sendmail,
    ):
        yield sendmail.port, daemon, mailboxes
    assert "Traceback" not in daemon.log
    assert "milter on" not in daemon.log.replace("listening for milter on", "")


@pytest.fixture
def deliver(running):
    def deliver(message, **envelope):
        port, _, mailboxes = running
        mailboxes.reset()
        assert send(port, message, **envelope).startswith(b"250")
        return mailboxes.wait_for(1)[0]

    return deliver


def test_ham_and_spam_for_several_arrive_marked_and_as_the_filter_read_them(running, deliver):
    tagged = spam().replace(b"Subject: ", b"Subject: [SPAM] ")
    for message, verdict, expected in (ham(), "ham", ham()), (spam(), "spam", tagged):
        arrived = deliver(FORGED + message, recipients=[RECIPIENT, OTHER])
        assert len(arrived.rcpts) == 2
        assert without_marks(arrived.data) == expected
        assert result(arrived.data)["verdict"] == verdict
        assert b": NO" not in arrived.data
        assert arrived.data.count(b"X-Pyspamd") == 1
    assert running[1].read_of(result(arrived.data)["id"]) == read_message(arrived.data)
    assert result(deliver(arrived.data).data) == result(arrived.data)


def test_thirty_megabytes_arrive_whole(deliver):
    message = ham() + (b"agenda " * 100 + b"\r\n") * 43_000
    copy = deliver(message).data
    assert result(copy)["verdict"] == "ham"
    intact = copy.endswith(message)
    assert intact


def test_while_the_daemon_is_down(running):
    port, daemon, _ = running
    daemon.stop()
    assert send(port, ham()).startswith(b"451")
    daemon.start()


def test_refusals_and_reports(running, deliver):
    port, daemon, mailboxes = running
    daemon.reload(listeners=[daemon.listener | {"reject": True}])
    answers = [send(port, spam(number)) for number in range(5)]
    assert any(answer.startswith(b"550 5.7.1 Refused as spam") for answer in answers)
    mailboxes.wait_for(sum(answer.startswith(b"250") for answer in answers))
    reports = {"spam": ["desk@example.org"], "notices": mailboxes.url}
    daemon.reload(listeners=[daemon.listener | {"submission": True}], reports=reports)
    arrived = deliver(wrapping(spam()), recipients=[RECIPIENT, OTHER])
    assert [rcpt.split()[1] for rcpt in arrived.rcpts] == [b"To:<office@example.org>"]
    assert "outcome=learned" in daemon.log
