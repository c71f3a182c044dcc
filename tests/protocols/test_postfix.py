"""The shipped snippets, in a real Postfix."""

import base64
import re
import subprocess
from types import SimpleNamespace

import dkim
import pytest

from testkit import postfix as rig
from testkit.letters import as_sent, ham, result, spam
from testkit.next_hop import NextHop
from testkit.talk import RECIPIENT, SENDER, Talk, send
from testkit.waiting import eventually

pytestmark = pytest.mark.skipif(not rig.AVAILABLE, reason="needs Postfix, and root to start it")

SIZE_LIMIT = 200_000
MAIN = f"""\
message_size_limit = {SIZE_LIMIT}
virtual_alias_maps = inline:{{ team@example.org=office@example.org }}
smtpd_recipient_restrictions = check_recipient_access inline:{{ gone@example.org=REJECT }}
"""


@pytest.fixture(scope="module", params=["before-queue", "after-queue"])
def running(request, trained):
    with (
        NextHop() as mailboxes,
        rig.Postfix(request.param, mailboxes, MAIN) as postfix,
        trained(postfix.return_url, postfix.listener | {"reject": True}) as daemon,
    ):
        yield Site(
            before_queue=request.param == "before-queue",
            mailboxes=mailboxes,
            postfix=postfix,
            daemon=daemon,
        )
        assert "status=bounced" not in postfix.log


class Site(SimpleNamespace):
    def send(self, message, **envelope):
        return send(self.postfix.port, message, rig.OUTSIDE, **envelope)

    def arrived(self, count=1):
        self.mailboxes.wait_for(count, explain=lambda: self.postfix.log[-3000:])
        self.postfix.wait_until_empty()
        assert len(self.mailboxes.messages) == count
        return self.mailboxes.messages

    def deliver(self, message, **envelope):
        assert self.send(message, **envelope).startswith(b"250")
        return self.arrived()[0]

    def hold_back(self, message):
        """While something is down: the sender or the queue keeps the message."""
        answer = self.send(message)
        assert answer.startswith(b"451" if self.before_queue else b"250")
        if not self.before_queue:
            eventually(lambda: self.postfix.queued("deferred"))
        assert not self.mailboxes.messages

    def try_again(self, message):
        if self.before_queue:
            return self.deliver(message)
        self.postfix.retry_deferred()
        return self.arrived()[0]


@pytest.fixture
def site(running):
    running.mailboxes.reset()
    return running


def test_postfix_knows_every_option(site):
    assert "warning" not in site.postfix.run("postconf", "-M")
    assert "warning" not in site.postfix.run("postconf", "-n")


def test_good_mail_arrives_intact_and_the_true_client_is_known(site):
    arrived = site.deliver(b"X-Spam-Flag: YES\r\n" + ham())
    assert as_sent(arrived.data) == ham()
    assert result(arrived.data)["verdict"] == "ham"
    line = site.daemon.wait_for_log(f"id={result(arrived.data)['id']} .*")[0]
    assert f"client={rig.OUTSIDE}" in line
    assert ("queue_id=" in line) != site.before_queue
    assert re.search(rf"pyspamd-return/smtpd.*orig_client=\S*\[{rig.OUTSIDE}\]", site.postfix.log)


def test_no_header_is_added_or_rewritten(site):
    message = b"Subject: agenda\r\nTo: office\r\nReply-To: secretary\r\n\r\nminutes\r\n"
    assert as_sent(site.deliver(message).data) == message
    site.mailboxes.reset()
    # With no XFORWARD to say otherwise, the return service sees a local client.
    assert send(site.postfix.filter_port, message).startswith(b"250")
    assert as_sent(site.arrived()[0].data) == message


def test_dkim_still_verifies_with_long_lines_dots_and_eight_bits(site):
    def openssl(*arguments, input=None):
        return subprocess.run(["openssl", *arguments], input=input, capture_output=True).stdout

    key = openssl("genrsa", "-traditional", "2048")
    public = openssl("rsa", "-pubout", "-outform", "DER", input=key)
    record = b"v=DKIM1; p=" + base64.b64encode(public)
    message = ham() + b"agenda " * 1000 + b"\r\n.\r\n..\r\ncaf\xe9 \r\n"
    signature = dkim.sign(message, b"s", b"example.net", key, canonicalize=(b"simple", b"simple"))
    delivered = site.deliver(signature + message, sender=SENDER + b" BODY=8BITMIME").data
    assert as_sent(delivered) == signature + message
    assert dkim.verify(delivered, dnsfunc=lambda *_, **__: record)
    assert not dkim.verify(delivered + b"more\r\n", dnsfunc=lambda *_, **__: record)


@pytest.mark.parametrize(
    ("sender", "option", "recipient"),
    [
        ("", "", "office@example.org"),
        ('"a..b c"@example.net', "", '"front desk"@example.org'),
        ("büro@example.net", " SMTPUTF8", "почта@example.org"),
    ],
)
def test_addresses_arrive_as_given(site, sender, option, recipient):
    mail, rcpt = f"FROM:<{sender}>".encode(), f"TO:<{recipient}>".encode()
    arrived = site.deliver(ham(), sender=mail + option.encode(), recipients=[rcpt])
    assert arrived.mail.startswith(b"MAIL " + mail)
    assert option.encode() in arrived.mail
    assert arrived.rcpts[0].startswith(b"RCPT " + rcpt)


def test_dsn_parameters_arrive(site):
    recipient = RECIPIENT + b" NOTIFY=SUCCESS ORCPT=rfc822;Desk@example.org"
    arrived = site.deliver(ham(), sender=SENDER + b" RET=HDRS ENVID=Ab1", recipients=[recipient])
    assert {b"RET=HDRS", b"ENVID=Ab1"} <= set(arrived.mail.split())
    assert set(recipient.split()) <= set(arrived.rcpts[0].split())


def test_one_refused_recipient_does_not_stop_the_others_and_aliases_work(site):
    with Talk(site.postfix.port, rig.OUTSIDE) as talk:
        talk.say(b"MAIL " + SENDER)
        answers = [talk.say(b"RCPT TO:<%s@example.org>" % n) for n in (b"team", b"gone", b"desk")]
        assert [answer[:1] for answer in answers] == [b"2", b"5", b"2"]
        talk.say(b"DATA")
        assert talk.end(ham()).startswith(b"250")
    recipients = {rcpt.split()[1] for rcpt in site.arrived()[0].rcpts}
    assert recipients == {RECIPIENT, b"TO:<desk@example.org>"}


def test_our_headers_do_not_push_a_message_over_the_size_limit(site):
    def of_size(size):
        return ham() + b"x" * (size - len(ham()) - 2) + b"\r\n"

    sizes = range(SIZE_LIMIT, SIZE_LIMIT - 2000, -50)
    largest = next(size for size in sizes if site.send(of_size(size)).startswith(b"250"))
    [arrived] = site.arrived()
    assert as_sent(arrived.data) == of_size(largest)


def test_plain_spam_is_refused_with_its_id_only_before_the_queue(site):
    answers = [site.send(spam(number)) for number in range(10)]
    refusals = [answer for answer in answers if not answer.startswith(b"250")]
    assert len(refusals) > 5 if site.before_queue else not refusals  # a few are spared at random
    for refusal in refusals:
        assert refusal.startswith(b"550 5.7.1")
        assert f"id={refusal.split()[-1].decode()} outcome=refused" in site.daemon.log
    for arrived in site.arrived(10 - len(refusals)):
        assert b"\r\nX-Spam-Flag: YES\r\n" in arrived.data


def test_mail_waits_while_the_next_hop_is_down(site):
    site.daemon.listener["next_hop"] = NextHop().url  # never started
    site.daemon.reload()
    site.hold_back(ham())
    site.daemon.listener["next_hop"] = site.postfix.return_url
    site.daemon.reload()
    assert as_sent(site.try_again(ham()).data) == ham()


def test_mail_waits_while_the_daemon_is_down(site):
    site.daemon.stop()
    site.hold_back(ham())
    site.daemon.start()
    assert as_sent(site.try_again(ham()).data) == ham()
