import email
import email.policy
import re
import time
from unittest.mock import Mock

import pytest

from spamd.cli.app import run
from spamd.model.labels import Label, Source
from spamd.web.digest import Digests, latest_hour
from testkit.letters import ham, spam
from testkit.next_hop import NextHop
from tests.web.rig import ANNA, BOB, Page, Visitor


@pytest.fixture
def hop():
    with NextHop() as hop:
        yield hop


@pytest.fixture
def page(folder, hop):
    digest = {"users": ["@example.org"], "sender": "spam@example.org", "server": hop.url}
    return Page(folder, {"digest": digest})


def send(page, *arguments):
    return run(["--config", str(page.config), "digest", *arguments])


def text_of(received):
    return email.message_from_bytes(received.data, policy=email.policy.default).get_content()


def test_each_user_is_told_once_of_their_own_tagged_mail(page, hop):
    [sure] = page.deliver([spam(100)], ANNA, "stranger@example.net", log_odds=9)
    [close] = page.deliver([spam(101)], ANNA, log_odds=3)
    [his] = page.deliver([spam(102)], BOB)
    page.deliver([ham(100)], ANNA, "carol@example.org")
    page.deliver([spam(103)], ANNA, ago=2 * 86400)
    page.deliver([spam(104)], ANNA, rival="ham")
    page.deliver([spam(105)], ANNA, outcome="deferred")
    page.add_labels(*page.deliver([spam(106)], ANNA), Label.SPAM, ANNA, Source.MOVE)
    assert send(page, "--dry-run") == 0 and not hop.messages
    assert send(page) == send(page) == 0
    told = {one.rcpts[0]: re.findall(r"mail=(\w+)", text_of(one)) for one in hop.messages}
    assert len(hop.messages) == 2 and hop.messages[0].mail == b"MAIL FROM:<>"
    assert told == {
        b"RCPT TO:<anna@example.org>": [close, sure],
        b"RCPT TO:<bob@example.org>": [his],
    }

    link = re.search(r"/enter/\S+", text_of(hop.messages[0]))[0]
    visitor = Visitor(page.app.test_client())
    assert close in visitor.read(link) and page.labels(close) == {}
    assert visitor.status(f"/mail/{his}") == 404


def test_a_digest_stays_due_until_a_server_takes_it(page, hop):
    page.deliver([spam(100)], ANNA, BOB)
    hop.script = {b"RCPT TO:<anna": b"450 later", b"RCPT TO:<bob": b"550 unknown"}
    assert send(page) == 75
    hop.script = {}
    assert send(page) == 0
    told = sorted(one.rcpts[0] for one in hop.messages)
    assert told == [b"RCPT TO:<anna@example.org>", b"RCPT TO:<bob@example.org>"]


def test_an_interrupted_digest_is_not_lost(page, hop, monkeypatch):
    page.deliver([spam(100)], ANNA)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("spamd.web.digest.send_notice", Mock(side_effect=KeyboardInterrupt))
        Digests(page.settings).send(*Digests(page.settings).due(time.time()))
    assert send(page) == 0 and len(hop.messages) == 1


def test_of_two_hosts_only_one_sends(page, hop):
    page.deliver([spam(100)], ANNA)
    [first], [second] = (Digests(page.settings).due(time.time()) for _ in range(2))
    assert Digests(page.settings).send(first).accepted
    assert Digests(page.settings).send(second) is None
    assert len(hop.messages) == 1


def test_a_strangers_text_adds_no_line_link_or_recipient(page, hop):
    subject = "Grüße\r\nBcc: x\x1b[2J http://bad.example/a 192.0.2.1 $2.50"
    page.deliver([spam(100)], ANNA, "a>b@example.org", subject=subject)
    assert send(page) == 0
    [received] = hop.messages
    assert "Grüße Bcc: x\ufffd[2J http[:]//bad[.]example/a 192[.]0[.]2.1 $2.50" in text_of(received)


@pytest.mark.parametrize("hour", [0, 7, 23])
def test_the_hour_is_the_latest_that_has_struck(hour):
    assert time.localtime(latest_hour(hour))[3:6] == (hour, 0, 0)
    assert 0 < time.time() - latest_hour(hour) < 25 * 3600 + 60


def test_with_no_text_kept_it_promises_no_correction(folder, hop):
    digest = {"users": ["@example.org"], "sender": "spam@example.org", "server": hop.url}
    page = Page(folder, {"digest": digest}, retention={"text_days": 0})
    page.deliver([spam(100)], ANNA, keep_text=False)
    assert send(page) == 0 and "correct the filter" not in text_of(hop.messages[0])
