import smtplib
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from spamd.config import Listener, load_settings
from spamd.doctor.exim import check_exim
from spamd.mail.origin import is_own
from testkit import exim as rig
from testkit.letters import ham, result, spam
from testkit.spamc import FORGED, body, large, spamc
from testkit.waiting import eventually

pytestmark = pytest.mark.skipif(not rig.AVAILABLE, reason="needs root, and Exim unpacked")


@pytest.fixture(scope="module")
def exim(daemon, mailboxes):
    with rig.Exim(daemon.port, mailboxes) as exim:
        yield exim


@pytest.fixture
def deliver(exim, mailboxes):
    def deliver(message, recipients=("anna@example.org",), login=False, local=None):
        mailboxes.reset()
        if local:
            subprocess.run([*exim.command, *local], input=message, check=True)
        else:
            with smtplib.SMTP("127.0.0.1", exim.port, "client.example.net") as client:
                if login:
                    client.login(*rig.LOGIN)
                client.sendmail("sender@example.net", recipients, message)
        (delivered,) = eventually(lambda: mailboxes.messages, explain=lambda: exim.log)
        assert len(delivered.rcpts) == len(recipients)
        return delivered.data

    return deliver


def test_ham_is_marked_and_loses_only_forged_headers(deliver, daemon):
    delivered = deliver(FORGED + b"X-Pyspamd-Result: spam\r\n" + ham())
    assert delivered.endswith(ham())
    assert b"X-Spam-Flag" not in delivered and b"forged" not in delivered
    assert b"X-Spam-Status: No, score=" in delivered
    assert result(delivered)["verdict"] == "ham"
    assert delivered.count(b"X-Pyspamd-Result") == 1
    assert not is_own(delivered)
    daemon.wait_for_log(f"id={result(delivered)['id']} .* from=sender@example.net to=anna@example")


def test_spam_is_tagged_with_the_score_that_spamc_gives(deliver, daemon):
    delivered = deliver(spam())
    points = spamc(daemon, delivered, "-c", "-u", "anna@example.org").stdout.partition(b"/")[0]
    assert delivered.startswith(
        b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=%s required=5.0\r\nX-Spam-Level: *****"
        % points
    )
    assert delivered.endswith(spam())


@pytest.mark.parametrize(
    "recipients", [("anna@example.org", "ben@example.org"), ('"a:b/c"@example.org',)]
)
def test_several_or_odd_recipients_get_the_verdict_of_the_site(deliver, daemon, recipients):
    found = result(deliver(spam(1), recipients))
    assert found["verdict"] == "spam"
    assert " to=" not in daemon.wait_for_log(f"id={found['id']} .*")[0]


def test_30_mb(deliver):
    delivered = deliver(large(spam()))
    assert result(delivered)["verdict"] == "spam"
    assert body(delivered) == body(large(spam()))


def test_with_the_daemon_down_outsiders_wait_and_our_own_mail_passes(deliver, down):
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        deliver(ham())
    assert refusal.value.smtp_code == 451
    dialogue = b"HELO here\r\nMAIL FROM:<root@example.org>\r\nRCPT TO:<anna@example.org>\r\n"
    for delivered in (
        deliver(spam(), login=True),
        deliver(spam(), local=["anna@example.org"]),
        deliver(dialogue + b"DATA\r\n" + spam() + b".\r\nQUIT\r\n", local=["-bs"]),
    ):
        assert b"X-Spam" not in delivered and b"X-Pyspamd" not in delivered
        assert is_own(delivered)


def test_doctor(exim, daemon):
    def said(listeners):
        settings = replace(load_settings(daemon.config), listeners=listeners)
        return " ".join(each.text for each in check_exim(settings, exim.folder / "exim.conf"))

    listener = Listener("spamc", f"127.0.0.1:{daemon.port}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(exim.command[0]).parent))
        assert said((listener,)) == f"An ACL asks {listener.address}."
        assert "where pyspamd has no listener" in said(())
        assert "gives Exim no score" in said((replace(listener, protocol="milter"),))
