import email
import email.policy
from base64 import encodebytes
from quopri import encodestring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.config import load_settings
from spamd.errors import ConfigError
from spamd.feedback import reports
from spamd.feedback.reports import Report, read_report, write_notice
from spamd.mail.read import read_message
from spamd.model.labels import Label
from testkit.letters import ham, spam, wrapping

ARRIVED = b"Received: from a.example (a.example [192.0.2.7]) by mx.example.org\r\n" + spam()
SUBMISSION = (
    b"Received: from pc (pc.example [198.51.100.1])\r\n\tby mx.example.org with ESMTPSA\r\n"
)
BASE64 = b"Content-Transfer-Encoding: base64\r\n"


def assert_teaches(message, *originals, label=Label.SPAM):
    report = read_report(SUBMISSION + message, label)
    assert list(map(read_message, report.messages)) == list(map(read_message, originals))
    assert not report.problems


def feedback(kind, part=b"message/rfc822", report_type=b"feedback-report"):
    headers = b"Content-Type: multipart/report; report-type=%s; boundary=cut\r\n" % report_type
    said = (
        b"Content-Type: message/feedback-report\r\n\r\nFeedback-Type: %s\r\nVersion: 1\r\n" % kind
    )
    wrapper = wrapping(ARRIVED, headers=headers, part=b"Content-Type: %s\r\n" % part)
    return wrapper.replace(b"Here you are.", b"Here you are.\r\n--cut\r\n" + said)


@pytest.mark.parametrize(
    ("part", "content"),
    [
        (b"Content-Type: message/rfc822\r\n", ARRIVED),
        (b"Content-Type: Message/Global\r\n" + BASE64, encodebytes(ARRIVED)),
        (
            b'Content-Type: application/octet-stream; name="A.EML"\r\n' + BASE64,
            encodebytes(ARRIVED),
        ),
        (
            b"Content-Disposition: attachment; filename*=utf-8''caf%C3%A9.eml\r\n"
            b"Content-Transfer-Encoding: quoted-printable\r\n",
            encodestring(ARRIVED),
        ),
        (b"Content-Type: message/rfc822\r\n", b"From a@example.com Mon Jan  4\r\n" + ARRIVED),
    ],
    ids=["plain", "base64", "a file", "quoted-printable", "mbox line"],
)
def test_an_attached_message_is_read_as_it_arrived(part, content):
    assert_teaches(wrapping(content, part=part), ARRIVED)


def test_every_attachment_is_taught_but_not_what_it_encloses():
    forward = wrapping(ham()).replace(b"cut", b"inner")
    many = [b"X-Long: " + b"word " * 150 + b"\r\n" + spam(number) for number in range(400)]
    assert_teaches(wrapping(forward, *many), forward, *many)


def test_a_digest_and_a_signed_report():
    digest = b"Content-Type: multipart/digest; boundary=cut\r\n"
    assert_teaches(
        wrapping(ARRIVED, headers=digest, part=b"").replace(b"--cut\r\n\r\nHere", b""), ARRIVED
    )
    signed = b"Content-Type: multipart/signed; boundary=outer\r\n\r\n--outer\r\n%s\r\n--outer--\r\n"
    assert_teaches(signed % wrapping(ARRIVED), ARRIVED)


def test_a_redirect_teaches_the_message_itself_wherever_its_headers_stand():
    resent = b"Resent-From: anna@example.org\r\nResent-To:\r\n spam@example.org\r\n"
    assert_teaches(resent + ARRIVED, ARRIVED)
    assert_teaches(ARRIVED.replace(b"\r\n\r\n", b"\r\n" + resent + b"\r\n"), ARRIVED)
    forward = ARRIVED.partition(b"From:")[0] + b"Resent-From: a list\r\n" + wrapping(ham())
    assert_teaches(resent + forward, forward)


def test_arf():
    assert_teaches(feedback(b"Abuse"), ARRIVED)
    assert_teaches(feedback(b"not-spam"), ARRIVED, label=Label.HAM)


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        (b"", reports.NOTHING_ATTACHED),
        (ham() + b"---- Forwarded message ----\r\n" + spam(), reports.NOTHING_ATTACHED),
        (wrapping(b"just words"), reports.NOT_A_MESSAGE),
        (wrapping(b"AAAA", part=b"Content-Type: a/b; name=x.msg\r\n"), reports.OUTLOOK_FILE),
        (feedback(b"abuse", b"text/rfc822-headers"), reports.HEADERS_ONLY),
        (feedback(b"not-spam"), reports.OTHER_FEEDBACK),
        (feedback(b"auth-failure"), reports.OTHER_FEEDBACK),
        (feedback(b"abuse", report_type=b"disposition-notification"), reports.RECEIPT),
    ],
    ids=range(8),
)
def test_what_cannot_be_used(message, problem):
    assert read_report(SUBMISSION + message, Label.SPAM) == Report([], [problem])


@pytest.mark.parametrize(
    "attached",
    [[spam() + b"word\r\n" * 1_500_000, spam(1)], [spam(n) for n in range(600)]],
    ids=["large", "many"],
)
def test_past_a_limit_the_start_is_learned_and_the_sender_is_told(attached):
    report = read_report(wrapping(*attached), Label.SPAM)
    assert 0 < len(report.messages) < len(attached)
    assert report.problems == [reports.TOO_LARGE]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(0, 900), st.integers(0, 200), st.binary(max_size=8))
def test_a_damaged_report_is_taught_or_explained(start, length, junk):
    whole = feedback(b"abuse")
    damaged = whole[:start] + junk + whole[start + length :]
    report = read_report(damaged, Label.SPAM)
    assert report.messages or report.problems
    assert write_notice(damaged, report, "spam@example.org", "anna@example.org").isascii()


def test_a_notice_quotes_only_the_subject_and_as_text():
    message = b"Subject: =?utf-8?q?caf=C3=A9=0D=0ABcc:_x?=\r\n\r\nprivate words\r\n"
    report = Report([b""], [reports.OUTLOOK_FILE])
    raw = write_notice(message, report, "spam@example.org", "anna@example.org\r\nBcc: y")
    notice = email.message_from_bytes(raw, policy=email.policy.default)
    assert "Bcc" not in notice
    assert notice["Auto-Submitted"] == "auto-replied"
    text = notice.get_content()
    assert '"café Bcc: x"' in text
    assert "Outlook" in text
    assert "private" not in text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("reports: {spam: [spam]}", "reports.spam: 'spam' is not a whole address"),
        ("reports: {spam: [a@b.org], ham: [A@b.org]}", "a@b.org is in reports.spam too"),
        ("reports: {notices: 'maildir:box'}", "a Maildir reaches no sender"),
        ("reports: {notices: localhost}", "'localhost' is not a next hop"),
        ("reports: {ham: [a@b.org]}\nlisteners: [{protocol: milter}]", "a milter has no next hop"),
    ],
)
def test_settings_that_could_not_work(tmp_path, text, complaint):
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        load_settings(tmp_path / "site.yaml")
