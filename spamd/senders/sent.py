"""What a message that a user sent says about whom they know."""

import re
import time
from collections.abc import Iterable
from hashlib import blake2b

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.mail.addresses import parse_addresses
from spamd.mail.author import full_name, plain_address
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import HEADER_LIMIT, skip_preamble, split_fields
from spamd.mail.lines import unify_lines
from spamd.mail.lists import LIST_HEADERS
from spamd.mail.mime.encoded_words import decode_address_header
from spamd.types import Envelope, Sent

MOST_ADDRESSEES = 50  # more make it a circular, whose readers the sender need not know

_REFERENCES = 4
_LONGEST_HEADER = 16_000
_MESSAGE_ID = re.compile(r"<([^<>\s]++)>")
_ADDRESS = re.compile(r"[^@\s]{1,64}@[^@\s]{1,253}")
_AUTOMATIC = frozenset(
    {*LIST_HEADERS, "x-autoreply", "x-autorespond", "x-autoresponder", "x-sieve-redirected-from"}
)
_BULK = ("auto_reply", "auto-reply", "bulk", "junk", "list")


class SentReader:
    def __init__(self, settings: Settings, users: Directory) -> None:
        self._users = users
        self._wanted = settings.senders.correspondents
        self._reports = {*map(str.lower, (*settings.reports.spam, *settings.reports.ham))}

    def in_transit(self, envelope: Envelope, message: bytes) -> Sent | None:
        """Bounces and notices have no sender. Without an envelope, the headers have to do."""
        if envelope.client and not envelope.sender:
            return None
        user = self._users.user_of(envelope.login or envelope.sender)
        return self.read(message, user, time.time(), envelope.recipients if envelope.client else ())

    def read(
        self, message: bytes, user: str, when: float, recipients: Iterable[str] = ()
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
        return Sent(user, when, digest, addressees)


def references_of(excerpt: Excerpt) -> list[bytes]:
    """Digests of the Message-IDs that a message answers, as those of sent mail are kept."""
    answered = f"{excerpt.header('references')} {excerpt.header('in-reply-to')} {excerpt.bounced}"
    return _digests(answered) if "<" in answered else []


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
