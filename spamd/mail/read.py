"""From a message's bytes to its `Excerpt`. Time and memory are bounded, and no input raises."""

import re

from spamd.mail.attachments.files import AttachedFile, add_attachments
from spamd.mail.attachments.helpers import open_files
from spamd.mail.body import read_body
from spamd.mail.bounces import bounced_id
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import (
    ADDRESS_HEADERS,
    ESSENTIAL_HEADERS,
    MAX_RELAYS,
    READ_LIMIT,
    Arrival,
    Field,
    split_message,
)
from spamd.mail.identity import identify_arrival
from spamd.mail.mime.encoded_words import decode_address_header, decode_header
from spamd.mail.relays import inner_clients, parse_relay
from spamd.mail.subjects import strip_subject_tags
from spamd.mail.text import collapse_spaces, tidy

__all__ = ["READ_LIMIT", "read_arrival", "read_excerpt", "read_message", "start_reading"]

MAX_NAME = 80
MAX_VALUE = 400
MAX_ESSENTIAL_VALUE = 1000
_MAX_ENCODED_VALUE = 16_000
_LAST_ADDRESS = re.compile(r"<[^<>]*+>$")


def read_message(message: bytes) -> tuple[bytes, Excerpt]:
    """The identity and the excerpt. It waits while any attachments are opened."""
    identity, excerpt, files = start_reading(message)
    if files:
        add_attachments(excerpt, open_files(files))
    return identity, excerpt


def read_excerpt(message: bytes) -> Excerpt:
    excerpt, files = read_arrival(split_message(message))
    if files:
        add_attachments(excerpt, open_files(files))
    return excerpt


def start_reading(message: bytes) -> tuple[bytes, Excerpt, list[AttachedFile]]:
    """All but the attachments, for a caller that cannot wait for them."""
    arrival = split_message(message)
    return identify_arrival(arrival), *read_arrival(arrival)


def read_arrival(arrival: Arrival) -> tuple[Excerpt, list[AttachedFile]]:
    excerpt = Excerpt(auth_headers=arrival.auth_headers)
    if arrival.relays and arrival.inner:
        excerpt.inner = inner_clients(list(arrival.inner.values()))
    excerpt.relays = arrival.relays + list(map(parse_relay, arrival.received[: MAX_RELAYS - 1]))
    files = read_body(arrival.fields, arrival.body, excerpt)
    _read_headers(arrival.fields, excerpt)
    excerpt.bounced = bounced_id(excerpt, arrival.body)
    if excerpt.flaws:
        excerpt.flaws = list(dict.fromkeys(excerpt.flaws))
    return excerpt, files


def _read_headers(fields: list[Field], excerpt: Excerpt) -> None:
    decoded = set()
    for name, value in fields:
        limit = MAX_ESSENTIAL_VALUE if name in ESSENTIAL_HEADERS else MAX_VALUE
        if name == "subject":
            value = strip_subject_tags(value)
        if "=?" in value or not value.isascii() or "\x1b" in value:
            # Only the first of a name is shown, so only it is worth reading past padding.
            whole = name in ESSENTIAL_HEADERS and name not in decoded
            decoded.add(name)
            value = _decode(name, value, _MAX_ENCODED_VALUE if whole else MAX_VALUE, excerpt)
        elif "  " in value:
            value = collapse_spaces(value, limit)
        if name != "subject" or value:  # a filter may have made the header just to hold its tag
            if len(value) > limit:
                value = _shorten(name, value, limit)
            excerpt.headers.append((name[:MAX_NAME], value))


def _shorten(name: str, value: str, limit: int) -> str:
    """A long display name may not push the sender's address out."""
    address = _LAST_ADDRESS.search(value[-400:]) if name in ("from", "reply-to") else None
    if address is None or "<" in value[:limit]:
        return value[:limit]
    shown = value[:200].replace('"', "").replace("\\", "")
    return f'"{shown}" {address[0]}'


def _decode(name: str, value: str, limit: int, excerpt: Excerpt) -> str:
    charset = ""
    if not value.isascii():
        excerpt.flaws.append("8bit-header")
        charset = next((part.charset for part in excerpt.parts if part.charset), "")
    value = collapse_spaces(value, limit)[:limit]
    decode = decode_address_header if name in ADDRESS_HEADERS else decode_header
    value = tidy(decode(value, charset), limit, excerpt.flaws).replace("\n", " ")
    return strip_subject_tags(value) if name == "subject" else value
