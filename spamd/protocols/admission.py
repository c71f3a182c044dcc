"""Who may connect to a listener, who is believed, and which connections are open."""

from functools import lru_cache
from ipaddress import ip_address
from typing import Protocol

from spamd.config import Listener
from spamd.config.endpoints import Network, parse_networks

CONNECTION_LIMIT = 2000  # for each listener in each worker
CROWD = 200  # twice what Postfix opens by default


class Connection(Protocol):
    def wind_down(self) -> None:
        """Finish the message in flight, if there is one, and close."""


class Admission:
    """A peer is an IP address, or empty on a UNIX socket, where the file's mode decides."""

    def __init__(self, listener: Listener) -> None:
        self.connections: set[Connection] = set()
        self.winding_down = False
        self._allowed = parse_networks(listener.allowed_clients)
        self._trusted = parse_networks(listener.xforward_clients)
        self.allows = lru_cache(256)(self._allows)
        self.trusts = lru_cache(256)(self._trusts)

    def _allows(self, peer: str) -> bool:
        if self._allowed:
            return _within(peer, self._allowed)
        return not peer or ip_address(peer).is_loopback

    def _trusts(self, peer: str) -> bool:
        return not peer or _within(peer, self._trusted)

    @property
    def crowded(self) -> bool:
        return len(self.connections) > CROWD

    @property
    def full(self) -> bool:
        return len(self.connections) > CONNECTION_LIMIT

    def wind_down(self) -> None:
        self.winding_down = True
        for connection in self.connections:
            connection.wind_down()


def _within(peer: str, networks: tuple[Network, ...]) -> bool:
    address = ip_address(peer)
    return any(address in network for network in networks)
