import os
import shlex
import shutil
import smtplib
import subprocess

import pytest

from spamd.mail.origin import is_own
from testkit import dovecot, postfix
from testkit.letters import ham, spam
from testkit.spamc import FORGED, body, large
from testkit.waiting import eventually, free_port

PROGRAM = shutil.which("spamass-milter", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
pytestmark = pytest.mark.skipif(
    not (PROGRAM and postfix.AVAILABLE and dovecot.AVAILABLE),
    reason="needs root, spamass-milter, Postfix and Dovecot",
)


@pytest.fixture(scope="module")
def mta(daemon, mailboxes):
    line = (postfix.SNIPPETS / "spamass-milter.default").read_text().splitlines()[-1]
    options = shlex.split(line)[0].removeprefix("OPTIONS=").replace("10783", str(daemon.port))
    port, sasl = free_port(), free_port()
    main = (
        f"smtpd_milters = inet:127.0.0.1:{port}\nmessage_size_limit = 40000000\n"
        "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\n"
        f"smtpd_sasl_path = inet:127.0.0.1:{sasl}\n"
    )
    logins = f"service auth {{\n  inet_listener {{\n    port = {sasl}\n  }}\n}}\n"
    with subprocess.Popen([PROGRAM, "-p", f"inet:{port}@127.0.0.1", *options.split()]) as milter:
        try:
            with (
                dovecot.Dovecot(["anna"], extra=logins),
                postfix.Postfix(None, mailboxes, main) as mta,
            ):
                yield mta
        finally:
            milter.kill()  # libmilter takes five seconds over SIGTERM


@pytest.fixture
def deliver(mta, mailboxes):
    def deliver(message, recipients=("anna@example.org",), login=False, cron=False):
        mailboxes.reset()
        if cron:
            command = ["/usr/sbin/sendmail", "-C", mta.folder / "etc", *recipients]
            subprocess.run(command, input=message, check=True)
        else:
            with smtplib.SMTP("127.0.0.1", mta.port, "client.example.net") as client:
                if login:
                    client.login("anna", dovecot.PASSWORD)
                client.sendmail("sender@example.net", recipients, message)
        (delivered,) = eventually(lambda: mailboxes.messages, explain=lambda: mta.log)
        assert len(delivered.rcpts) == len(recipients)
        assert body(delivered.data) == body(message)
        return delivered.data

    return deliver


def test_ham_is_marked_and_loses_forged_headers(deliver, daemon):
    delivered = deliver(FORGED + ham())
    assert b"X-Spam-Status: No, score=" in delivered
    assert b"X-Spam-Flag" not in delivered and b"forged" not in delivered
    assert not is_own(delivered)
    daemon.wait_for_log("verdict=ham .* from=sender@example.net to=anna@example.org ")


def test_spam_for_several_is_tagged(deliver, daemon):
    assert b"X-Spam-Flag: YES" in deliver(spam(), ["anna@example.org", "ben@example.org"])
    daemon.wait_for_log("verdict=spam .* from=sender@example.net size=")


def test_30_mb(deliver):
    assert b"X-Spam-Flag: YES" in deliver(large(spam()))


def test_our_own_mail_is_unmarked(deliver):
    for delivered in (deliver(spam(), login=True), deliver(spam(), cron=True)):
        assert b"X-Spam" not in delivered
        assert is_own(delivered)


def test_with_the_daemon_down_mail_passes_unmarked(deliver, down):
    assert b"X-Spam" not in deliver(spam())
