"""Tokens of who sent a message, with what software, and by which way."""

import re

from spamd.mail.author import is_unproven
from spamd.mail.excerpt import Excerpt
from spamd.mail.normalise import normalise
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.shapes import outline, shape

_VALUE_CHARACTERS = 160
_RELAYS = 6
_AUTHORS = {"from", "reply-to", "sender"}
_ADDRESSES = {*_AUTHORS, "to", "cc"}
_SHAPED = {"from", "reply-to", "to", "message-id", "content-type"}
# The day that mail was sent says nothing about it, though a site's spam is newer than its archives.
_UNREAD = {"subject", "date", "resent-date", "x-original-date", "x-originalarrivaltime"}
_SIGNATURE_NOISE = re.compile(r"\b(?:b|bh|t|x)=[^;]*")


def header_features(excerpt: Excerpt) -> list[FeatureText]:
    features = []
    for name, value in excerpt.headers:
        if name in _SHAPED:
            forms = outline(value[:100]), shape(value[:100]).partition(b"@")[0]
            features.append(
                FeatureText(Family.LAYOUT, f"{name} shape", b"\n".join(forms), Cut.LINES)
            )
        if name in _ADDRESSES:
            words = normalise(value[:_VALUE_CHARACTERS])
            # Under a label of their own, so that a forger borrows nothing from the name's owner.
            label = f"unproven {name}" if name in _AUTHORS and is_unproven(excerpt) else name
            features.append(FeatureText(Family.ADDRESSES, label, words, pairs=Family.ADDRESSES))
        elif name not in _UNREAD:
            if name.endswith(("-signature", "-seal")):
                value = _SIGNATURE_NOISE.sub("", value)
            features.append(FeatureText(Family.HEADERS, name, normalise(value[:_VALUE_CHARACTERS])))
    date = excerpt.header("date")
    names = " ".join([name for name, _ in excerpt.headers])
    relays = excerpt.relays[:_RELAYS]
    hosts = " ".join([f"{relay.helo} {relay.name}" for relay in relays])
    return [
        FeatureText(Family.LAYOUT, "date shape", shape(date[:60]), Cut.LINES),
        FeatureText(Family.LAYOUT, "time zone", date.rpartition(":")[2][2:20].encode(), Cut.SPACES),
        FeatureText(Family.LAYOUT, "headers", names.encode(), Cut.SPACES, Family.LAYOUT),
        FeatureText(Family.RELAYS, "relay", normalise(hosts), pairs=Family.RELAYS),
        FeatureText(
            Family.RELAYS, "relayed by", normalise(" ".join([relay.by for relay in relays]))
        ),
        FeatureText(Family.RELAYS, "network", _networks([r.address for r in relays]), Cut.SPACES),
        *features,
    ]


def _networks(addresses: list[str]) -> bytes:
    """Each address, and the networks around it."""
    networks = []
    for address in addresses:
        dot = ":" if ":" in address else "."
        parts = address.split(dot)
        networks += [dot.join(parts[:length]) for length in range(1, 5)]
    return " ".join(networks).encode()
