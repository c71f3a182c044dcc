"""Conversations with a running daemon, whose next hop does as each test says."""

import re

import pytest

from testkit.daemon import peak_memory
from testkit.letters import ham, result, spam, unmarked
from testkit.next_hop import HANG_UP, NextHop
from testkit.talk import RECIPIENT, SENDER, Talk, send, stuffed
from testkit.waiting import eventually


@pytest.fixture(scope="module")
def running(trained):
    listener = {"xforward_clients": ["127.0.0.1"], "allowed_clients": ["127.0.0.0/30"]}
    with NextHop() as hop, trained(hop.url, listener, subject_tag="[SPAM]") as daemon:
        yield daemon, hop
    assert "Traceback" not in daemon.log


@pytest.fixture
def daemon(running):
    return running[0]


@pytest.fixture
def hop(running):
    running[1].hang_up()
    running[1].reset()
    return running[1]


@pytest.fixture
def talk(daemon, hop):
    with Talk(daemon.port) as talk:
        yield talk


def test_good_mail_is_marked_and_logged_once(daemon, hop, talk):
    talk.say(b"XFORWARD ADDR=192.0.2.7 IDENT=4ABC")
    assert talk.send(ham()) == b"250 2.0.0 Taken"
    [arrived] = hop.messages
    assert unmarked(arrived.data) == ham()
    assert arrived.data.startswith(b"X-Spam-Status: No, ")
    assert arrived.xforwards == [b"XFORWARD ADDR=192.0.2.7 IDENT=4ABC"]
    [line] = re.findall(f"id={result(arrived.data)['id']} .*", daemon.log)
    assert "queue_id=4ABC outcome=delivered verdict=ham" in line
    assert "client=192.0.2.7 from=sender@example.net to=office@example.org" in line


def test_spam_is_only_tagged_by_default(hop, talk):
    assert talk.send(b"X-Spam-Flag: NO\r\n" + spam()).startswith(b"250")
    [arrived] = hop.messages
    assert arrived.data.startswith(b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=")
    assert unmarked(arrived.data) == spam().replace(b"Subject: ", b"Subject: [SPAM] ")


@pytest.mark.parametrize(
    "path",
    [
        b"<>",
        b'<"a..b c"@example.org>',
        b"<=?utf-8?q?a=0D=0Ab?=@example.org>",
        b"<a@example.org.>",
        b" a@example.org",
        b"<",
        "<büro@exämple.org> SMTPUTF8".encode(),
        b"<\xe9@example.org>",
        b"<" + b"a" * 1900 + b"@example.org>",
        b"<a@example.org> RET=hdrs ENVID=MixedCase NOTIFY=NEVER ORCPT=rfc822;a+2Bb X-NEW=1",
    ],
)
def test_the_envelope_passes_as_given(hop, talk, path):
    assert talk.send(ham(), b"FROM:" + path, [b"TO:" + path]).startswith(b"250")
    [arrived] = hop.messages
    assert (arrived.mail, arrived.rcpts) == (b"MAIL FROM:" + path, [b"RCPT TO:" + path])


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"Subject: only a header\r\n",
        ham() + b"x" * 300_000 + b"\r\n",
        ham() + b"\xff\0 bare\rreturn\r\n.\r\n..\r\n.dot\r\n",
        b'Content-Type: multipart/mixed; boundary="\r\n\r\n--\r\n',
    ],
    ids=["empty", "no body", "long line", "odd bytes", "broken MIME"],
)
def test_the_message_passes_as_given(hop, talk, message):
    assert talk.send(message).startswith(b"250")
    assert unmarked(hop.messages[0].data) == message


@pytest.mark.parametrize("end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n"])
def test_a_false_end_of_data_starts_no_second_message(hop, talk, end):
    second = b"MAIL FROM:<second@example.net>\r\nRCPT TO:<a@example.org>\r\nDATA\r\nsecond\r\n"
    talk.begin()
    assert talk.say(ham() + b"text" + end + second + b".").startswith(b"250")
    assert talk.say(b"QUIT").startswith(b"221")
    [arrived] = hop.messages
    assert arrived.data.endswith(second)


def test_a_bare_cr_in_a_command_is_not_passed_on(hop, talk):
    assert talk.say(b"MAIL FROM:<a@example.net>\rRSET").startswith(b"451")
    assert not [command for command in hop.commands if b"MAIL" in command]


def test_pipelined_messages_share_one_connection_and_nothing_else(hop, talk):
    envelope = b"MAIL %s\r\nRCPT %s\r\nDATA\r\n" % (SENDER, RECIPIENT)
    one, two = (envelope + stuffed(ham(number)) for number in (1, 2))
    talk.sock.sendall(b"XFORWARD ADDR=192.0.2.7\r\n" + one + two + b"QUIT\r\n")
    codes = [int(reply[:3]) for reply in iter(talk.hear, b"")]
    assert codes == [250, 250, 250, 354, 250, 250, 250, 354, 250, 221]
    assert [unmarked(each.data) for each in hop.messages] == [ham(1), ham(2)]
    assert [len(each.xforwards) for each in hop.messages] == [1, 0]
    assert hop.connections == 1


def test_each_recipient_gets_the_next_hops_answer(hop, talk):
    hop.script[b"RCPT TO:<gone"] = b"550-5.1.1 No such\r\n550 5.1.1 us\xe9r\x1b"
    hop.script[b"RCPT TO:<full"] = b"452 4.2.2 Full"
    talk.say(b"MAIL " + SENDER)
    assert talk.say(b"RCPT TO:<gone@example.org>") == b"550-5.1.1 No such\r\n550 5.1.1 us?r?"
    assert talk.say(b"RCPT TO:<full@example.org>") == b"452 4.2.2 Full"
    assert talk.say(b"RCPT " + RECIPIENT) == b"250 2.0.0 Fine"
    talk.say(b"DATA")
    assert talk.end(ham()).startswith(b"250")
    assert hop.messages[0].rcpts == [b"RCPT " + RECIPIENT]


@pytest.mark.parametrize("step", [b"MAIL", b"RCPT", b"DATA", b". "])
@pytest.mark.parametrize("answer", [b"450 4.0.0 Later", b"554 5.0.0 Never"])
def test_refusals_are_passed_on(hop, talk, step, answer):
    hop.script[step] = answer
    assert talk.send(ham()) == answer
    hop.script.clear()
    talk.say(b"RSET")
    assert talk.send(ham()).startswith(b"250")
    assert len(hop.messages) == 1


@pytest.mark.parametrize(
    ("step", "answer"),
    [
        *(
            (step, answer)
            for step in (b"greeting", b"EHLO", b"MAIL", b"RCPT", b"DATA", b". ")
            for answer in (HANG_UP, b"421 4.3.2 Going down", b"nonsense")
        ),
        (b"greeting", b"554 No service"),
        (b"DATA", b"250 Taken unseen"),
        (b". ", b"354 More"),
    ],
    ids=lambda value: "hang up" if value is HANG_UP else None,
)
def test_a_broken_next_hop_defers(daemon, hop, step, answer):
    hop.script[step] = answer
    assert send(daemon.port, ham()).startswith(b"451 4.4.1")
    assert not hop.messages


@pytest.mark.parametrize(("early", "code"), [(b"552 5.3.4 Too big", b"552"), (b"250 Ok", b"451")])
def test_an_answer_before_the_end_of_data_is_never_a_delivery(hop, talk, early, code):
    hop.script[b"DATA"] = b"354 Go on\r\n" + early
    assert talk.send(ham()).startswith(code)
    eventually(lambda: hop.unfinished)


def test_commands_pipelined_behind_a_deferral_are_deferred_too(hop, talk):
    hop.script[b"MAIL"] = HANG_UP
    talk.sock.sendall(b"MAIL %s\r\nRCPT %s\r\nDATA\r\n" % (SENDER, RECIPIENT))
    assert [talk.hear()[:3] for _ in range(3)] == [b"451"] * 3


@pytest.mark.parametrize("answer", [HANG_UP, b"550 5.7.1 One message a connection"])
def test_a_kept_connection_that_has_gone_bad_is_replaced(hop, talk, answer):
    talk.send(ham())
    answers = [None, answer]
    hop.script[b"MAIL"] = answers.pop
    assert talk.send(ham()).startswith(b"250")
    assert (len(hop.messages), hop.connections) == (2, 2)


def test_a_next_hop_without_ehlo_gets_no_parameters(hop, talk):
    hop.hang_up()
    hop.script[b"EHLO"] = b"502 5.5.1 What"
    assert talk.send(ham(), SENDER + b" SIZE=9 BODY=8BITMIME").startswith(b"250")
    assert hop.messages[0].mail == b"MAIL " + SENDER
    hop.hang_up()
    hop.script.clear()
    talk.send(ham())


def test_part_of_a_message_is_never_delivered(daemon, hop, talk):
    seen = len(daemon.log)
    talk.begin()
    talk.sock.sendall(ham() + (b"x" * 998 + b"\r\n") * 10_000)
    eventually(lambda: b"DATA" in hop.commands)
    talk.close()
    eventually(lambda: hop.unfinished)
    assert not hop.messages
    daemon.wait_for_log("outcome=deferred", seen)


def test_a_huge_message_streams_through_less_its_forgeries(daemon, hop, talk):
    [worker] = daemon.pids("worker")
    before = peak_memory(worker)
    padding = (b"X-Padding: " + b"x" * 987 + b"\r\n") * 40_000
    forged = b"x-spam-flag : NO\r\n"
    assert talk.send(padding + forged + ham() + padding * 2).startswith(b"250")
    intact = unmarked(hop.messages[0].data) == padding + ham() + padding * 2
    assert intact
    assert peak_memory(worker) - before < 60e6


def test_xforward_is_for_trusted_clients(daemon, hop):
    with Talk(daemon.port, "127.0.0.2") as talk:
        assert b"XFORWARD" not in talk.offers
        assert talk.say(b"XFORWARD ADDR=192.0.2.7").startswith(b"550")
        assert talk.send(ham()).startswith(b"250")
    assert not hop.messages[0].xforwards


def test_other_clients_are_turned_away(daemon):
    with Talk(daemon.port, "127.0.0.9", hello=False) as talk:
        assert talk.greeting.startswith(b"421 4.7.0")
        assert talk.hear() == b""


@pytest.mark.parametrize("length", [20_000, 300_000])
def test_an_overlong_command_is_deferred(talk, length):
    assert talk.say(b"MAIL FROM:<" + b"a" * length + b">").startswith(b"451")
    assert talk.send(ham()).startswith(b"250")


def test_text_from_a_client_stays_text_in_the_log(daemon, hop, talk):
    talk.say(b"XFORWARD IDENT=a+0Aoutcome=refused")
    talk.send(ham(), b'FROM:<"\x1b[2J \xe2\x80\xa8"@example.net>')
    [line] = re.findall(f"id={result(hop.messages[0].data)['id']} .*", daemon.log)
    assert r'queue_id="a\noutcome=refused"' in line
    assert r'from="\"\u001b[2J \u2028\"@example.net"' in line
