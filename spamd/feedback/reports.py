"""What a user's mail to a report address holds: the messages to learn, and why some cannot be."""

import re
from collections.abc import Iterator
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid

from msgspec import Struct

from spamd.config.users import Directory, is_same_person
from spamd.mail.addresses import parse_addresses
from spamd.mail.author import author_of
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import BODY_LIMIT, ESSENTIAL_HEADERS, Field, skip_preamble, split_fields
from spamd.mail.lines import unify_lines
from spamd.mail.mime.parameters import parse_parameters
from spamd.mail.mime.transfer import decode_body
from spamd.mail.mime.tree import Node, Tree
from spamd.mail.origin import is_own
from spamd.mail.read import read_excerpt
from spamd.mail.relays import is_border, parse_relay
from spamd.model.labels import Label

NOTHING_ATTACHED = (
    "No message was attached. An ordinary forward leaves out the headers that the filter needs."
)
OUTLOOK_FILE = "A message was attached as an Outlook file (.msg or winmail.dat), which is not read."
HEADERS_ONLY = "Only the headers of a message were attached, and not its text."
NOT_A_MESSAGE = "An attachment that was sent as a message does not hold one."
RECEIPT = "This is a delivery or read receipt, and not a report."
BOTH_LABELS = "It went both to the address for spam and to the address for good mail."
OTHER_FEEDBACK = "Its Feedback-Type does not fit the address that it was sent to."
TOO_LARGE = (
    f"Only its first {BODY_LIMIT >> 20} MB and a few hundred attachments were read. "
    "Please send any messages past that in another report."
)

_MESSAGE_TYPES = ("message/rfc822", "message/global")
_FEEDBACK_TYPE = re.compile(rb"\nFeedback-Type:[ \t]*+([\w-]*)", re.IGNORECASE)
_FEEDBACK_LABELS = {  # RFC 5965 and 6430
    b"abuse": Label.SPAM,
    b"fraud": Label.SPAM,
    b"virus": Label.SPAM,
    b"not-spam": Label.HAM,
}
_ADDED_BY_REDIRECT = re.compile(
    rb"^(received|resent-[a-z-]++)[ \t]*+:.*+\n(?:[ \t].*+\n)*+", re.IGNORECASE | re.MULTILINE
)
_MAY_ENCLOSE = re.compile(rb"(?:/(?:rfc822|global|digest)|\.eml)\b", re.IGNORECASE)
_ADVICE = """\
To report a message, forward it as an attachment, or redirect it, from a mail program that is
logged in to your account. Several messages may be attached at once.
"""


class Report(Struct):
    messages: list[bytes] = []
    problems: list[str] = []


class _Wrapper(Tree):
    """Leaves attached messages shut: what they enclose in turn is not being reported."""

    def _queue_message(self, entity: object, encoding: str) -> None:
        return


def read_report(message: bytes, label: Label) -> Report:
    """`message` is as the MTA took it from the user, with the MTA's Received header first."""
    data = unify_lines(message)
    fields, stop = split_fields(data, 0, len(data))
    headers = dict(reversed(fields))
    if "resent-from" in headers or "resent-to" in headers:
        return Report([_as_before_redirect(data[:stop]) + data[stop:]])
    kind = parse_parameters(headers.get("content-type", "")).get("report-type", "feedback-report")
    if kind.lower() != "feedback-report":
        return Report(problems=[RECEIPT])
    report, flaws = Report(), list[str]()
    for node in _Wrapper(flaws).walk(fields, b"\n" + data[stop : stop + BODY_LIMIT]):
        if node.part.content_type == "message/feedback-report":
            said = _FEEDBACK_TYPE.search(b"\n" + _content(node))
            if said and _FEEDBACK_LABELS.get(said[1].lower()) is not label:
                return Report(problems=[OTHER_FEEDBACK])
        report.problems += _take(node, report.messages)
    if len(message) > BODY_LIMIT or "too-many-parts" in flaws:
        report.problems.append(TOO_LARGE)
    if not report.messages and not report.problems:
        report.problems.append(NOTHING_ATTACHED)
    return Report(report.messages, list(dict.fromkeys(report.problems)))


def unwrap_forward(message: bytes, users: Directory, *names: str) -> list[bytes]:
    """What a user attached to a forward of their own in a spam folder. Empty for any other message.

    `names` are the user's logins and addresses. With none, the author must have written to their
    own domain. Anyone can forge From, and attach good mail to have it learned as spam, so the
    forward must also not have come from outside.
    """
    if not _MAY_ENCLOSE.search(message):
        return []
    data = unify_lines(message)
    data = data[skip_preamble(data) :]
    fields, _ = split_fields(data, 0, len(data))
    if _is_automatic(dict(reversed(fields))) or _came_from_outside(fields):
        return []
    own = _is_by(read_excerpt(message), users, [name for name in names if name])
    return read_report(data, Label.SPAM).messages if own else []


def _is_automatic(headers: dict[str, str]) -> bool:
    """Such as a bounce, which encloses mail that the user sent."""
    return (
        headers.get("return-path") == "<>"
        or any(word in headers.get("from", "").lower() for word in ("mailer-daemon", "postmaster@"))
        or not headers.get("auto-submitted", "no").lower().startswith("no")
    )


def _came_from_outside(fields: list[Field]) -> bool:
    """Whether the newest hop from a public address, which our own server wrote, names no login."""
    for name, value in fields:
        if name == "received" and is_border(parse_relay(value)):
            return not is_own(f"Received: {value}".encode("latin-1"))
    return False


def _is_by(excerpt: Excerpt, users: Directory, names: list[str]) -> bool:
    author = author_of(excerpt)
    if not author.alone:
        return False
    if not names:
        addressees = parse_addresses(excerpt.header("to").lower())
        return any(domain_of(address) == author.domain for _, address in addressees)
    user = users.user_of(author.address)
    return any(is_same_person(user, users.user_of(name)) for name in names)


def _take(node: Node, messages: list[bytes]) -> Iterator[str]:
    """Add the part to `messages` if it is one. Yields the problem if it is only meant to be."""
    kind, name = node.part.content_type, node.part.filename.lower()
    if kind in _MESSAGE_TYPES or name.endswith(".eml"):
        content = unify_lines(_content(node))
        fields, _ = split_fields(content, skip_preamble(content), len(content))
        if any(name in ESSENTIAL_HEADERS for name, _ in fields):
            messages.append(content)
        else:
            yield NOT_A_MESSAGE
    elif kind in ("text/rfc822-headers", "message/global-headers"):
        yield HEADERS_ONLY
    elif kind in ("application/vnd.ms-outlook", "application/ms-tnef") or name.endswith(".msg"):
        yield OUTLOOK_FILE


def _content(node: Node) -> bytes:
    return decode_body(node.data[node.start + 1 : node.end], node.part.encoding, [])


def _as_before_redirect(headers: bytes) -> bytes:
    """Less the first header of each name that a redirect adds. Later ones are the original's."""
    seen = set()

    def first_goes(field: re.Match[bytes]) -> bytes:
        name = field[1].lower()
        if name in seen:
            return field[0]
        seen.add(name)
        return b""

    return _ADDED_BY_REDIRECT.sub(first_goes, headers)


def write_notice(message: bytes, report: Report, address: str, reporter: str) -> bytes:
    """The explanation, from a report `address`. It quotes nothing but the report's subject."""
    subject = " ".join(read_excerpt(message).header("subject").split())[:200]
    count = len(report.messages)
    learned = f"Only {count} of its messages could be learned." if count else "Nothing was learned."
    notice = EmailMessage(SMTP.clone(cte_type="7bit"))
    notice["From"] = f"Spam filter <{address}>"
    notice["Subject"] = f"Your report could not be {'fully ' if count else ''}used"
    notice["Date"] = formatdate(localtime=True)
    notice["Message-ID"] = make_msgid(domain=address.partition("@")[2])
    notice["Auto-Submitted"] = "auto-replied"  # RFC 3834
    about = f'Your report to {address}, with the subject "{subject}":'
    notice.set_content("\n\n".join((about, *report.problems, learned, _ADVICE)))
    shown = reporter.isascii() and reporter.isprintable()
    return f"To: {f'<{reporter}>' if shown else 'Reporter:;'}\r\n".encode() + bytes(notice)
