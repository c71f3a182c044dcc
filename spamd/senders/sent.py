"""What a message that a user sent says about whom they know."""

import re
from collections.abc import Iterable
from hashlib import blake2b

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.mail.addresses import parse_addresses
from spamd.mail.encoded_words import decode_address_header
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import HEADER_LIMIT, skip_preamble, split_fields
from spamd.mail.lines import unify_lines
from spamd.model.reputation import plain_name
from spamd.store.records import Sent
from spamd.tokens.domains import domain_of, host_of

MOST_ADDRESSEES = 50  # more make it a circular, whose readers the sender need not know

_REFERENCES = 4
_LONGEST_HEADER = 16_000
_MESSAGE_ID = re.compile(r"<([^<>\s]++)>")
_ADDRESS = re.compile(r"[^@\s]{1,64}@[^@\s]{1,253}")
_AUTOMATIC = frozenset(
    {"list-id", "x-autoreply", "x-autorespond", "x-autoresponder", "x-sieve-redirected-from"}
)
_BULK = ("auto_reply", "auto-reply", "bulk", "junk", "list")


class SentReader:
    def __init__(self, settings: Settings, users: Directory) -> None:
        self._users = users
        self._wanted = settings.senders.correspondents
        self._reports = {*map(str.lower, (*settings.reports.spam, *settings.reports.ham))}

    def read(
        self, message: bytes, user: str, time: float, recipients: Iterable[str] = ()
    ) -> Sent | None:
        """None if it teaches nothing. With no user, it is that of the From address."""
        if not self._wanted:
            return None
        data = unify_lines(message[:HEADER_LIMIT])
        headers = dict(reversed(split_fields(data, skip_preamble(data), len(data))[0]))
        authors = [self._users.user_of(address) for address in _mailboxes(headers, "from")]
        user = user or next(iter(authors), "")
        # Some people file the answers in Sent too.
        received = "delivered-to" in headers and authors != [user]
        if not user or received or self._users.opted_out(user) or _is_automatic(headers):
            return None
        names = _mailboxes(headers, "to", "cc", "bcc")
        addresses = {
            address: None
            for address in map(plain_address, recipients or names)
            if _ADDRESS.fullmatch(address)
            and address not in self._reports
            and self._users.user_of(address) not in (user, *authors)
        }
        if not 0 < len(addresses) <= MOST_ADDRESSEES:
            return None
        addressees = [(one, full_name(names.get(one, "")), domain_of(one)) for one in addresses]
        [digest, *_] = *_digests(headers.get("message-id", "")), b""
        return Sent(user, time, digest, addressees)


def references_of(excerpt: Excerpt) -> list[bytes]:
    """Digests of the Message-IDs that a message answers, as those of sent mail are kept."""
    answered = f"{excerpt.header('references')} {excerpt.header('in-reply-to')}"
    return _digests(answered) if "<" in answered else []


def plain_address(address: str) -> str:
    mailbox, at, host = address.encode(errors="replace").decode().lower().rpartition("@")
    return mailbox + at + host_of(host)


def full_name(display_name: str) -> str:
    """Empty for a single word: many people are Anna, and many firms have a Support."""
    name = plain_name(display_name) if "@" not in display_name else ""
    return name if " " in name or not name.isascii() else ""


def _digests(text: str) -> list[bytes]:
    found = _MESSAGE_ID.findall(text)[-_REFERENCES:]
    return [blake2b(one.encode(), digest_size=12).digest() for one in found]


def _mailboxes(headers: dict[str, str], *names: str) -> dict[str, str]:
    """From each address to its display name."""
    values = [decode_address_header(headers.get(name, "")[:_LONGEST_HEADER], "") for name in names]
    return {
        plain_address(address): shown.encode(errors="replace").decode()
        for value in values
        for shown, address in parse_addresses(value)
        if "@" in address
    }


def _is_automatic(headers: dict[str, str]) -> bool:
    """A holiday notice answers spam too, and would make every spammer a correspondent."""
    return (
        not headers.get("auto-submitted", "no").lower().startswith("no")  # RFC 3834
        or headers.get("precedence", "").lower().startswith(_BULK)
        or headers.get("content-type", "").lower().startswith("multipart/report")
        or not _AUTOMATIC.isdisjoint(headers)
    )
