"""Who a message says that it is from, in the forms in which names and addresses are compared."""

import re
from functools import lru_cache
from typing import NamedTuple

from spamd.mail.addresses import parse_addresses
from spamd.mail.domains import domain_of, host_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.mail.normalise import normalise

NAME_WORD = re.compile(r"[a-z]{3,}")

_NORMAL_WORD = re.compile(rb"[a-z\x80-\xff]{2,}")


class Author(NamedTuple):
    """In lower case."""

    name: str = ""
    address: str = ""
    domain: str = ""  # the registered one
    alone: bool = False  # the header names nobody else


def author_of(excerpt: Excerpt) -> Author:
    return _parse_author(excerpt.header("from"))


def is_unproven(excerpt: Excerpt) -> bool:
    return excerpt.facts is not None and excerpt.facts.authorship is Authorship.UNPROVEN


@lru_cache(maxsize=1)
def mentions(text: str, brand: str) -> bool:
    return brand in (text := text.lower()) or brand in text.replace(" ", "")


def plain_address(address: str) -> str:
    mailbox, at, host = address.encode(errors="replace").decode().lower().rpartition("@")
    return mailbox + at + host_of(host)


@lru_cache(maxsize=256)
def plain_name(name: str) -> str:
    """The same for "Berg, Anna" and "ANNA BERG", and whatever look-alike letters they use."""
    return b" ".join(sorted(_NORMAL_WORD.findall(normalise(name[:100])))).decode(errors="ignore")


def full_name(display_name: str) -> str:
    """Empty for a single word: many people are Anna, and many firms have a Support."""
    name = plain_name(display_name) if "@" not in display_name else ""
    return name if " " in name or not name.isascii() else ""


@lru_cache(maxsize=1024)
def _parse_author(header: str) -> Author:
    mailboxes = parse_addresses(header.lower())
    if not mailboxes:
        return Author()
    name, address = mailboxes[0]
    alone = sum("@" in other for _, other in mailboxes) == address.count("@") == 1
    return Author(name, address, domain_of(address), alone)
