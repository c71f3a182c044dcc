"""The true client: the host that handed a message to this site, or to one of its relays."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from spamd.mail.excerpt import Excerpt, Relay
from spamd.mail.relays import is_border


class BorderHop(NamedTuple):
    """Where a message came in."""

    address: str = ""  # empty if it never crossed a public network
    helo: str = ""
    depth: int = 0  # of that hop among the excerpt's relays; -1 if no header records it


class Relays:
    def __init__(self, networks: Iterable[str]) -> None:
        self._networks = [ip_network(network, False) for network in networks]

    def __contains__(self, client: str) -> bool:
        address = parse_ip(client) if self._networks else None
        return address is not None and any(address in network for network in self._networks)

    def border_hop(self, excerpt: Excerpt, client: str = "", helo: str = "") -> BorderHop:
        """`client` is the MTA's word, which outranks the headers."""
        hops = excerpt.relays
        # Only the border hop is stored with an address and no receiving host.
        bordered = bool(hops) and not hops[0].by and is_border(hops[0])
        recorded = hops[0].address if bordered else ""
        if client != recorded and (named := parse_ip(client)):
            outside = is_border(Relay(address=str(named))) and client not in self
            if outside and named != parse_ip(recorded):
                return BorderHop(str(named), helo, -1)
        # A private address is not ours for being private: behind NAT, every client has one.
        if not bordered or not all(one in self for one in excerpt.inner):
            return BorderHop()
        for depth, hop in enumerate(hops):
            if is_border(hop) and hop.address not in self:
                return BorderHop(hop.address, hop.helo, depth)
        return BorderHop()  # it started at a relay


@lru_cache(maxsize=1024)
def parse_ip(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.lower().removeprefix("ipv6:"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
