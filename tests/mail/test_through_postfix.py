"""What a real Postfix does to a message changes neither its identity nor its excerpt."""

import smtplib
from base64 import b64encode

import pytest

from spamd.mail.read import read_message
from testkit.next_hop import NextHop
from testkit.postfix import AVAILABLE, Postfix

pytestmark = pytest.mark.skipif(not AVAILABLE, reason="needs Postfix, and root to start it")

HEAD = b"From: s@example.net\r\nTo: u@example.org\r\n"
WORDS = b"several long words " * 300
MESSAGES = [
    HEAD + b"\r\n" + WORDS,
    HEAD + b"\r\n." + WORDS,
    HEAD + b"Subject: " + WORDS + b"\r\nBcc: hidden@example.org\r\n\r\nhello",
    HEAD + b"Content-Transfer-Encoding: base64\r\n\r\n" + b64encode(WORDS),
    HEAD + b"Content-Type: text/html\r\n\r\n" + b"<a href=http://example.net/page>go</a>" * 50,
    HEAD + b"not a header\r\nSubject: in the body\r\n\r\nhello",
    HEAD + b"Subject : spaced\r\n\r\nFrom here\r\n",
]


def test_supplied_headers_and_folded_lines_change_nothing():
    with NextHop("lmtp") as mailboxes:
        # Postfix's LMTP client folds long lines, and a local client's missing headers are supplied.
        transport = f"virtual_transport = lmtp:inet:127.0.0.1:{mailboxes.port}\n"
        with Postfix(None, mailboxes, transport) as postfix:
            for count, message in enumerate(MESSAGES, 1):
                with smtplib.SMTP("127.0.0.1", postfix.port, "example.net") as client:
                    client.sendmail("s@example.net", "u@example.org", message)
                mailboxes.wait_for(count)
    delivered = [received.data for received in mailboxes.messages]
    assert b"\r\nMessage-Id: <" in delivered[0]
    assert WORDS not in delivered[0]
    assert list(map(read_message, delivered)) == list(map(read_message, MESSAGES))
