"""Received headers: who handed the message to whom."""

import re
from functools import lru_cache
from ipaddress import IPv6Address

from spamd.mail.excerpt import Relay
from spamd.mail.text import collapse_spaces

_IPV4 = r"\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}"
_ADDRESS = re.compile(
    rf"[\[(@ ](?:ipv6:)?(?:::ffff:)?({_IPV4}|[0-9a-f]{{0,4}}:[0-9a-f:]{{2,38}})(?=[\])%]|:\d)"
)
_BARE_ADDRESS = re.compile(rf" ({_IPV4})(?: |$)")
_CLAIMED_NAME = re.compile(r"\b[he]{2}lo[= ]([^\s()]*)")
_REVERSE_NAME = re.compile(r"\((?:[^ ()@]*+@)?+([^ ()\[]++) ?\[")
_PRIVATE_IPV4 = re.compile(
    r"(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])"
    r"|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
)
# Delivery and collection from a mailbox happen after arrival, from whatever address.
_AFTER_ARRIVAL = re.compile(r" with (?:utf8)?(?:lmtp|pop3|imap)")
_MAX_LENGTH = 600


def parse_relay(value: str) -> Relay:
    line = " " + collapse_spaces(value, _MAX_LENGTH)[:_MAX_LENGTH].lower()
    # The first word is the client's own choice, and may be "by".
    cut = line.find(" by ", 6 if line.startswith(" from ") else 0)
    source, host = (line.partition(";")[0], "") if cut < 0 else (line[:cut], line[cut + 4 :])
    by = host.partition(";")[0].partition(" id ")[0].partition(" for ")[0][:120]
    return Relay(*_client_in(source), by) if source.startswith(" from ") else Relay(by=by)


@lru_cache(maxsize=1024)  # most mail comes by a few ways
def _client_in(source: str) -> tuple[str, str, str]:
    """Its greeting, its name and its address."""
    first, _, rest = source[6:].partition(" ")
    rest = " " + rest
    helo, name = first, ""
    if ("elo" in rest or "hlo" in rest) and (claim := _CLAIMED_NAME.search(rest)):  # Exim and qmail
        helo, name = claim[1], "" if first.startswith("[") else first
        rest = rest[: claim.start()] + rest[claim.end() :]
    elif reverse := _REVERSE_NAME.search(rest):
        name = reverse[1].rstrip(".")
    # An address in the client's greeting counts only when the server recorded no other.
    address = _ADDRESS.search(rest) or _ADDRESS.search(" " + first) or _BARE_ADDRESS.search(source)
    return helo[:100], "" if name == "unknown" else name[:100], address[1] if address else ""


def is_border(relay: Relay) -> bool:
    """Whether this hop can be the one that brought the message in from outside."""
    address = relay.address
    if not address or _AFTER_ARRIVAL.search(relay.by):
        return False
    return _is_public_ipv6(address) if ":" in address else not _PRIVATE_IPV4.match(address)


def inner_clients(hops: list[Relay]) -> list[str]:
    """Other hosts among the clients of these hops, which stand above the border.

    Past a fetch from a mailbox, the hosts are the provider's.
    """
    clients = []
    for hop in hops:
        if not (after := _AFTER_ARRIVAL.search(hop.by)):
            clients += [hop.address] * (hop.address not in ("", "127.0.0.1", "::1"))
        elif not after[0].endswith("lmtp"):
            break
    return clients


@lru_cache(maxsize=256)
def _is_public_ipv6(address: str) -> bool:
    try:
        return IPv6Address(address).packed[0] & 0xE0 == 0x20
    except ValueError:
        return False
