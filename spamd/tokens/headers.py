"""Tokens of who sent a message, with what software, and by which way."""

import re

from spamd.mail.excerpt import Excerpt
from spamd.tokens.fold import fold
from spamd.tokens.senders import is_unproven
from spamd.tokens.shapes import outline, shape
from spamd.tokens.strand import Cut, Family, Strand

_VALUE_CHARACTERS = 160
_RELAYS = 6
_AUTHORS = {"from", "reply-to", "sender"}
_ADDRESSES = {*_AUTHORS, "to", "cc"}
_SHAPED = {"from", "reply-to", "to", "message-id", "content-type"}
# The day that mail was sent says nothing about it, though a site's spam is newer than its archives.
_UNREAD = {"subject", "date", "resent-date", "x-original-date", "x-originalarrivaltime"}
_SIGNATURE_NOISE = re.compile(r"\b(?:b|bh|t|x)=[^;]*")


def header_strands(excerpt: Excerpt) -> list[Strand]:
    strands = []
    for name, value in excerpt.headers:
        if name in _SHAPED:
            forms = outline(value[:100]), shape(value[:100]).partition(b"@")[0]
            strands.append(Strand(Family.LAYOUT, f"{name} shape", b"\n".join(forms), Cut.LINES))
        if name in _ADDRESSES:
            words = fold(value[:_VALUE_CHARACTERS])
            # Under a label of their own, so that a forger borrows nothing from the name's owner.
            label = f"unproven {name}" if name in _AUTHORS and is_unproven(excerpt) else name
            strands.append(Strand(Family.ADDRESSES, label, words, pairs=Family.ADDRESSES))
        elif name not in _UNREAD:
            if name.endswith(("-signature", "-seal")):
                value = _SIGNATURE_NOISE.sub("", value)
            strands.append(Strand(Family.HEADERS, name, fold(value[:_VALUE_CHARACTERS])))
    date = excerpt.header("date")
    names = " ".join([name for name, _ in excerpt.headers])
    relays = excerpt.relays[:_RELAYS]
    hosts = " ".join([f"{relay.helo} {relay.name}" for relay in relays])
    return [
        Strand(Family.LAYOUT, "date shape", shape(date[:60]), Cut.LINES),
        Strand(Family.LAYOUT, "time zone", date.rpartition(":")[2][2:20].encode(), Cut.SPACES),
        Strand(Family.LAYOUT, "headers", names.encode(), Cut.SPACES, Family.LAYOUT),
        Strand(Family.RELAYS, "relay", fold(hosts), pairs=Family.RELAYS),
        Strand(Family.RELAYS, "relayed by", fold(" ".join([relay.by for relay in relays]))),
        Strand(Family.RELAYS, "network", _networks([r.address for r in relays]), Cut.SPACES),
        *strands,
    ]


def _networks(addresses: list[str]) -> bytes:
    """Each address, and the networks around it."""
    networks = []
    for address in addresses:
        dot = ":" if ":" in address else "."
        parts = address.split(dot)
        networks += [dot.join(parts[:length]) for length in range(1, 5)]
    return " ".join(networks).encode()
