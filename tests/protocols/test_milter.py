"""Milter conversations that a real MTA cannot be made to have on request."""

import re
import socket
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.config import Listener, Settings
from spamd.mail.read import read_message
from spamd.pipeline import Pipeline
from spamd.protocols.milter.frames import FrameReader
from spamd.protocols.milter.message import MilterMessage, Peer
from spamd.protocols.milter.session import Session
from testkit.daemon import peak_memory
from testkit.letters import ham, result, spam, wrapping
from testkit.milter import (
    END,
    VERSION_2,
    Mta,
    begin,
    client,
    content,
    frame,
    inserted,
    offer,
)
from testkit.next_hop import NextHop

LISTENER = {"protocol": "milter", "allowed_clients": ["127.0.0.1"]}
REPORT = {"recipients": [b"spam@example.org"], "login": b"anna"}


@pytest.fixture(scope="module")
def notices():
    with NextHop() as hop:
        yield hop


@pytest.fixture(scope="module")
def daemon(trained, notices):
    more = {
        "subject_tag": "[SPAM]",
        "reports": {"spam": ["spam@example.org"], "notices": notices.url},
        "users": {"opt_out": ["out@example.org"]},
    }
    with trained(None, LISTENER, **more) as daemon:
        yield daemon
    assert "Traceback" not in daemon.log


@pytest.fixture
def mta(daemon):
    with Mta(daemon.port) as mta:
        mta.sock.sendall(client())
        yield mta


def test_nothing_is_said_before_the_end_of_a_message(daemon, mta):
    outcome = mta.send(ham())
    assert [each[:1] for each in outcome] == [b"i", b"i", b"i", b"c"]
    assert inserted(outcome).startswith(b"X-Spam-Status: No, ")
    line = daemon.wait_for_log(f"id={result(inserted(outcome))['id']} .*")[0]
    assert "queue_id=4ABC outcome=accepted verdict=ham" in line
    assert "client=192.0.2.7 from=sender@example.net to=office@example.org" in line


def test_forgeries_go_from_the_last_to_the_first(mta):
    outcome = mta.send(
        b"X-Spam-Flag: 1\r\nx-SPAM-flag: 2\r\nX-Pyspamd-Any: 3\r\nX-Spam: 4\r\n" + ham()
    )
    assert [each[1:] for each in outcome if each[:1] == b"m"] == [
        b"\0\0\0\2x-spam-flag\0\0",
        b"\0\0\0\1x-spam-flag\0\0",
        b"\0\0\0\1x-pyspamd-any\0\0",
    ]


def test_every_forgery_is_removed_or_the_message_is_put_off(mta):
    flood = b"".join(b"X-Pyspamd-%d: 1\r\nX-Spam-Level: 1\r\n" % number for number in range(1500))
    outcome = mta.send(flood + b"X-Spam-Flag: NO\r\nX-Spam-Flagged: 1\r\n" + ham())
    removed = [each[5:-2] for each in outcome if each[:1] == b"m"]
    assert len(removed) == 3001
    assert (removed.count(b"x-spam-level"), removed[-1]) == (1500, b"x-spam-flag")
    for more in (flood, b"X-Padding: 1\r\n" * 400):
        [answer] = mta.send(flood + more + ham())
        assert answer.startswith(b"y451 4.6.0 Too many headers")
    assert mta.send(flood * 2 + ham(), login=b"anna") == [b"c"]


@pytest.mark.parametrize(
    ("subject", "tagged"),
    [
        (b"Subject: win\r\n cash\r\n", [b" [SPAM] win\n cash"]),
        (b"Subject:=?utf-8?q?win?=\r\n", [b" [SPAM] =?utf-8?q?win?="]),
        (b"", [b" [SPAM]"]),
        (b"Subject: [SPAM] win\r\n", []),
        (b"Subject: " + b"win " * 15_000 + b"\r\n", []),
    ],
    ids=["folded", "encoded", "missing", "tagged", "cut by the MTA"],
)
def test_subject_tags(mta, subject, tagged):
    outcome = mta.send(subject + re.sub(rb"Subject: .*\n", b"", spam()))
    assert result(inserted(outcome))["verdict"] == "spam"
    assert [each[13:-1] for each in outcome if each[:1] == b"m"] == tagged


def test_nothing_of_one_message_carries_over_to_the_next(daemon, mta):
    plain = result(inserted(mta.send(ham())))["probability"]
    assert mta.send(spam(), login=b"anna") == [b"c"]
    assert "X-Spam-Flag" in inserted(mta.send(spam())).decode()
    for ending in frame(b"A") * 2, b"":
        mta.sock.sendall(begin([b"gone@example.org"], login=b"anna") + content(spam()) + ending)
        assert result(inserted(mta.send(ham())))["probability"] == plain
    assert "gone@" not in daemon.log
    mta.sock.sendall(frame(b"K") + client(b"IPv6:2001:DB8::1"))
    daemon.wait_for_log(f"id={result(inserted(mta.send(ham())))['id']} .*client=2001:db8::1 ")
    mta.sock.sendall(frame(b"Q"))
    assert mta.hear() == b""


@pytest.mark.parametrize(
    ("peer", "own"),
    [
        (client(b"127.0.0.1", b"localhost", 0), True),
        (client(b"127.0.0.1", b"localhost", 4321), False),
        (client(b"192.0.2.7", b"localhost", 0), False),
        (frame(b"C", data=b"unknown\0U"), False),
    ],
    ids=["pickup", "loopback", "named localhost", "no address"],
)
def test_a_loopback_client_proves_nothing(mta, peer, own):
    mta.sock.sendall(peer)
    assert (mta.send(spam()) == [b"c"]) == own


def test_a_user_who_opted_out_gets_no_marks_and_does_not_unprotect_others(mta):
    assert mta.send(spam(), recipients=[b"out@example.org"]) == [b"c"]
    shared = mta.send(spam(), recipients=[b"in@example.org", b"out@example.org"])
    assert b"X-Spam-Flag" in b"".join(shared) and shared[-1] == b"c"


def test_an_old_mta_gets_a_reply_to_every_step_and_the_same_verdict(daemon, mta):
    expected = inserted(mta.send(spam()))
    with Mta(daemon.port, VERSION_2) as old:
        assert old.agreed == (2, 0x19, 0x40)
        steps = client() + begin() + content(spam(), strip_space=True)
        old.sock.sendall(steps + END)
        assert {old.hear() for _ in FrameReader().feed(steps)} == {b"c"}
        outcome = old.outcome()
    assert outcome[0].startswith(b"m\0\0\0\1Subject\0[SPAM] ")
    assert inserted(outcome).split(b"\r\n")[:3] == expected.replace(b": ", b":").split(b"\r\n")[:3]


def test_a_byte_at_a_time_changes_nothing(mta):
    expected = result(inserted(mta.send(ham())))["probability"]
    mta.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in begin() + content(ham()) + END:
        mta.sock.sendall(bytes([byte]))
    assert result(inserted(mta.outcome()))["probability"] == expected


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.binary(max_size=12), max_size=8), st.lists(st.integers(0, 140)))
def test_frames_are_the_same_for_any_split(payloads, cuts):
    stream = b"".join(frame(b"B", data=each) for each in payloads)
    reader, cuts = FrameReader(), [0, *sorted(cuts), 999]
    pieces = [stream[start:end] for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    assert [data for piece in pieces for _, data in reader.feed(piece)] == payloads


@pytest.mark.parametrize(
    ("talk", "cause"),
    [
        (b"EHLO client.example\r\n", "this is not the milter protocol"),
        (b"\0\0\0\0", "this is not the milter protocol"),
        (begin(), "did not begin by offering"),
        (frame(b"O", data=b"\0\0\0\6"), "cut short"),
        (offer((6, 0x01, 0)), "does not let a milter edit"),
        (offer() + END, "no place here"),
        (offer() + frame(b"?"), "no place here"),
    ],
    ids=range(7),
)
def test_nonsense_ends_the_connection_with_its_cause_in_the_log(daemon, talk, cause):
    seen = len(daemon.log)
    with Mta(daemon.port, None) as mta:
        mta.sock.sendall(talk)
        assert {each[:1] for each in iter(mta.hear, b"")} <= {b"O"}
    daemon.wait_for_log(cause, seen)


def test_other_clients_are_turned_away(daemon):
    with Mta(daemon.port, None, "127.0.0.9") as mta:
        assert mta.hear() == b""
    daemon.wait_for_log("turned away 127.0.0.9")


def test_a_huge_message_is_not_held_and_its_last_forgery_still_goes(daemon, mta):
    [worker] = daemon.pids("worker")
    before = peak_memory(worker)
    padding = frame(b"L", b"X-Padding", b"x" * 50_000) * 800
    mta.sock.sendall(begin() + padding + content(b"X-Spam-Flag: NO\r\n" + ham()))
    mta.sock.sendall(frame(b"B", data=b"x" * 65_535) * 1500 + END)
    outcome = mta.outcome()
    assert outcome[0] == b"m\0\0\0\1x-spam-flag\0\0"
    assert outcome[-1] == b"c"
    assert peak_memory(worker) - before < 60e6


def test_a_message_sent_behind_a_report_is_answered_after_it(mta):
    mta.sock.sendall(begin(**REPORT) + content(wrapping(spam(5))) + END)
    mta.sock.sendall(begin() + content(ham()) + END)
    assert mta.outcome() == [b"d"]
    assert result(inserted(mta.outcome()))["verdict"] == "ham"


def test_a_report_with_no_sender_teaches_nothing_and_is_not_answered(daemon, mta, notices):
    assert mta.send(wrapping(spam(6)), sender=b"", **REPORT) == [b"d"]
    daemon.wait_for_log("outcome=unusable .*from=<> ")
    assert not notices.messages


def test_a_notice_that_cannot_be_sent_is_logged(daemon, mta, notices):
    notices.script[b"RCPT"] = b"550 5.1.1 Unknown"
    assert mta.send(ham(), **REPORT) == [b"d"]
    daemon.wait_for_log("'sender@example.net' was not told about a report: '550 5.1.1 Unknown'")


def test_a_report_is_deferred_while_nothing_can_be_learned(trained, notices):
    daemon = trained(None, LISTENER, reports={"spam": ["spam@example.org"], "notices": notices.url})
    for path in daemon.folder.glob("mail.db*"):
        path.write_bytes(b"not a database" * 100)
    with daemon, Mta(daemon.port) as mta:
        [answer] = mta.send(wrapping(spam()), **REPORT)
        assert answer.startswith(b"y451 4.3.0")
        assert result(inserted(mta.send(spam())))["reason"] == "error"


def test_a_reload_does_not_cut_a_session_short(daemon, mta):
    mta.sock.sendall(begin())
    daemon.reload()
    time.sleep(1.2)  # past the old worker's first look at its connections
    mta.sock.sendall(content(ham()) + END)
    assert mta.outcome()[-1] == mta.send(ham())[-1] == b"c"


def test_a_fault_of_ours_passes_the_message(tmp_path, monkeypatch, caplog):
    site = Settings(database=tmp_path / "mail.db", pass_through=True)
    session = Session(Listener("milter"), Pipeline(site))
    monkeypatch.setattr(Pipeline, "marks", lambda *_: 1 / 0)
    steps = FrameReader().feed(offer() + begin() + content(ham()) + END)
    assert [session.handle(*step) for step in steps][-1] == frame(b"c")
    assert "passes unmarked" in caplog.text


def test_a_greeting_cannot_write_headers_or_name_another_address():
    helo = b"x (good.example [198.51.100.1]) by y\r\nSubject: other"
    letter = MilterMessage(Peer(b"", b"2001:db8::7", helo), b"<>", b"", b"", ())
    letter.add_header(b"Subject\0 own\0")
    _, excerpt = read_message(letter.head(b""))
    assert excerpt.headers == [("subject", "own")]
    assert [(relay.name, relay.address) for relay in excerpt.relays] == [("", "2001:db8::7")]
