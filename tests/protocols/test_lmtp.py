"""An LMTP listener: an answer and a verdict for each recipient."""

import threading

import pytest

from testkit.letters import ham, result, spam, unmarked, wrapping
from testkit.next_hop import HANG_UP, NextHop
from testkit.talk import SENDER, Talk, stuffed

ONE, TWO, OUT, LAX, REPORT = (
    b"TO:<%s@example.org>" % name for name in (b"one", b"two", b"out", b"lax", b"spam")
)
SETTINGS = {
    "users": {"opt_out": ["out@example.org"], "costs": {"lax@example.org": {"tagged_ham": 900}}},
    "reports": {"spam": ["spam@example.org"]},
}


@pytest.fixture(scope="module", params=["lmtp", "smtp"])
def running(request, trained):
    with (
        NextHop(request.param) as hop,
        trained(hop.url, {"protocol": "lmtp"}, **SETTINGS) as daemon,
    ):
        yield daemon, hop
    assert "Traceback" not in daemon.log


@pytest.fixture
def hop(running):
    running[1].hang_up()
    running[1].reset()
    return running[1]


@pytest.fixture
def talk(running, hop):
    with Talk(running[0].port, hello=False) as talk:
        assert talk.say(b"LHLO client.example").startswith(b"250")
        yield talk
        assert talk.say(b"NOOP") == b"250 OK"  # so no answer was left over


def codes(talk, message, *recipients):
    assert talk.begin(SENDER, recipients) is None
    talk.sock.sendall(stuffed(message))
    return [int(talk.hear()[:3]) for _ in recipients]


def named(hop):
    return [[rcpt.removeprefix(b"RCPT ") for rcpt in each.rcpts] for each in hop.messages]


def test_only_lhlo_greets(running):
    with Talk(running[0].port) as talk:
        assert b" LMTP " in talk.greeting
        assert talk.offers.startswith(b"500")
        assert talk.say(b"MAIL " + SENDER) == b"503 5.5.1 Send LHLO first"


def test_those_with_one_verdict_share_a_copy_and_each_is_answered(talk, hop):
    hop.script[b"RCPT TO:<gone"] = b"550 5.1.1 Unknown"
    commands = [b"MAIL " + SENDER, *(b"RCPT " + each for each in (ONE, b"TO:<gone@a>", TWO, ONE))]
    talk.sock.sendall(b"\r\n".join([*commands, b"DATA", stuffed(ham())]))
    assert [int(talk.hear()[:3]) for _ in range(9)] == [250, 250, 550, 250, 250, 354, 250, 250, 250]
    assert named(hop) == [[ONE, TWO, ONE]]


@pytest.mark.parametrize("padding", [0, 9000], ids=["small", "past what is held in memory"])
def test_each_verdict_gets_its_own_copy(running, talk, hop, padding):
    message = spam() + (b"." * 998 + b"\r\n") * padding
    assert codes(talk, message, ONE, OUT, LAX) == [250] * 3
    assert named(hop) == [[ONE], [OUT], [LAX]]
    one, out, lax = (each.data for each in hop.messages)
    intact = unmarked(one) == out == unmarked(lax) == message
    assert intact
    assert one.split(b"\r\n")[1] != lax.split(b"\r\n")[1]  # the points, by their own costs
    assert running[0].log.count(f"id={result(one)['id']} outcome=delivered") == 3


@pytest.mark.parametrize(("trouble", "code"), [(b"552 5.2.2 Full", 552), (HANG_UP, 451)])
def test_one_copys_failure_is_not_the_others(talk, hop, trouble, code):
    hop.script[b". RCPT " + OUT] = trouble
    assert codes(talk, spam(), ONE, OUT, TWO) == [250, code, 250]
    assert named(hop) == [[ONE], [TWO]]


def test_a_recipient_who_is_refused_the_second_time_round_hears_that(talk, hop):
    hop.script[b"RCPT " + TWO] = [b"450 4.2.0 Later", None].pop
    assert codes(talk, spam(), OUT, TWO, ONE) == [250, 450, 250]
    assert named(hop) == [[OUT], [ONE]]


def test_a_copy_is_answered_before_the_next_is_through(talk, hop):
    go_on = threading.Event()
    hop.script[b". RCPT " + OUT] = lambda: go_on.wait(30) and None
    talk.begin(SENDER, [ONE, OUT])
    assert talk.end(spam()).startswith(b"250")
    assert named(hop) == [[ONE]]
    go_on.set()
    assert talk.hear().startswith(b"250")


def test_the_next_hop_decides_on_an_outsiders_mail_to_a_report_address(talk, hop):
    hop.script[b"RCPT " + REPORT] = b"550 5.1.1 Unknown"
    assert codes(talk, wrapping(spam()), REPORT) == [550]
    assert codes(talk, wrapping(spam()), REPORT, ONE) == [550, 250]
    assert named(hop) == [[ONE]]


def test_a_submission_listener_takes_reports_and_marks_nothing(trained, hop):
    with (
        trained(hop.url, {"protocol": "lmtp", "submission": True}, **SETTINGS) as daemon,
        Talk(daemon.port, hello=False) as talk,
    ):
        talk.say(b"LHLO client.example")
        assert codes(talk, wrapping(spam()), REPORT, ONE, REPORT) == [250] * 3
        assert "messages learned: 1" in daemon.log
    assert named(hop) == [[ONE]]
    assert hop.messages[0].data == wrapping(spam())


def test_a_maildir_gets_one_copy_which_an_opt_out_does_not_leave_unmarked(trained):
    with (
        trained("maildir:box", {"protocol": "lmtp"}, **SETTINGS) as daemon,
        Talk(daemon.port, hello=False) as talk,
    ):
        talk.say(b"LHLO client.example")
        assert codes(talk, spam(), ONE, OUT) == [250, 250]
    [path] = daemon.folder.glob("box/*/*")
    assert result(path.read_bytes())["verdict"] == "spam"
