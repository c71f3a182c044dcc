"""Listener addresses, next hops and client networks. Each ValueError names the fix."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from spamd.config.listeners import Listener

Network = IPv4Network | IPv6Network

_HOST_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+)):([0-9]{1,5})", re.I | re.A)
_OWNER = re.compile(r"([\w.@$-]*)(?::([\w.@$-]+))?", re.A)
_MODE = re.compile(r"(?:0o?)?[0-7]{3}")
_RELAYING = ("smtp", "lmtp")
_PATH_SCHEMES = ("unix", "lmtp+unix", "maildir")
_SOCKET_PATH_LIMIT = 103  # the shortest sun_path among Linux and the BSDs


class Tcp(Struct, frozen=True):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


Address = Tcp | Path  # a Path is a UNIX socket


class MailServer(Struct, frozen=True):
    protocol: Literal["smtp", "lmtp"]
    address: Address


class Maildir(Struct, frozen=True):
    path: Path


def parse_address(text: str) -> Address:
    """Where to listen: IP:PORT, [IPv6]:PORT, localhost:PORT or unix:PATH."""
    scheme, rest = _split_scheme(text)
    if scheme == "unix":
        return _socket_path(rest)
    address = _host_port(text.strip(), "127.0.0.1:10025, [::1]:10025 or unix:PATH")
    try:
        host = ip_address("127.0.0.1" if address.host == "localhost" else address.host)
    except ValueError:
        raise ValueError(
            f"{address.host!r} is not an IP address; write one, as in 127.0.0.1:{address.port}"
        ) from None
    return Tcp(str(host), address.port)


def parse_server(text: str) -> Address:
    """Where to connect: HOST:PORT, unix:PATH or an absolute path."""
    scheme, rest = _split_scheme(text)
    if scheme == "unix" or text.startswith("/"):
        return _socket_path(rest if scheme == "unix" else text.strip())
    return _host_port(text.strip(), "127.0.0.1:3310 or unix:/run/clamav/clamd.ctl")


def parse_next_hop(text: str) -> MailServer | Maildir:
    scheme, rest = _split_scheme(text)
    if scheme in ("smtp", "lmtp") and rest.startswith("//"):
        address = _host_port(rest[2:].removesuffix("/"), f"{scheme}://127.0.0.1:10026")
        return MailServer("smtp" if scheme == "smtp" else "lmtp", address)
    if scheme == "lmtp+unix":
        return MailServer("lmtp", _socket_path(rest))
    if scheme == "maildir":
        return Maildir(_path(rest))
    raise ValueError(
        f"{text!r} is not a next hop; write smtp://HOST:PORT, lmtp://HOST:PORT, "
        "lmtp+unix:PATH or maildir:PATH"
    )


def parse_networks(texts: Iterable[str]) -> tuple[Network, ...]:
    """Addresses and CIDR networks. Postfix's brackets around IPv6 are accepted."""
    networks = []
    for text in texts:
        try:
            networks.append(ip_network(re.sub(r"[\[\]]", "", text.strip()), strict=False))
        except ValueError:
            raise ValueError(
                f"{text!r} is not an address or network; write 192.0.2.7 or 192.0.2.0/24"
            ) from None
    return tuple(networks)


def parse_owner(text: str) -> tuple[str | int, str | int]:
    """The user and the group, as names or numbers. Either may be empty."""
    match = _OWNER.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not an owner; write USER, USER:GROUP or :GROUP")
    user, group = (int(name) if name.isdigit() else name for name in match.groups(""))
    return user, group


def parse_mode(text: str) -> int:
    if not _MODE.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is not a file mode; write three octal digits, as in 0660")
    return int(text, 8)


def anchor_paths(listener: Listener, folder: Path) -> Listener:
    next_hop = listener.next_hop and anchored(listener.next_hop, folder)
    return replace(listener, address=anchored(listener.address, folder), next_hop=next_hop)


def anchored(text: str, folder: Path) -> str:
    """A relative path in an address is taken from this folder."""
    scheme, rest = _split_scheme(text)
    return f"{scheme}:{folder / _path(rest)}" if scheme in _PATH_SCHEMES and rest else text


class ListenerError(ValueError):
    """A fault in the key `key` of the listener at position `index`."""

    def __init__(self, index: int, key: str, problem: str) -> None:
        super().__init__(f"listeners[{index}].{key}: {problem}")
        self.index, self.key, self.problem = index, key, problem


def check_listeners(listeners: Sequence[Listener]) -> None:
    """Raise ListenerError for the first listener that could not work, or would be unsafe."""
    addresses: list[Address] = []
    index, key = 0, ""
    try:
        for index, listener in enumerate(listeners):  # noqa: B007 (the error reports it)
            key = "address"
            address = parse_address(listener.address)
            if any(_covers(address, other) or _covers(other, address) for other in addresses):
                raise ValueError(f"another listener already has {address}; give each its own")
            addresses.append(address)
            key = "allowed_clients"
            _check_clients(address, parse_networks(listener.allowed_clients))
            key = "xforward_clients"
            parse_networks(listener.xforward_clients)
            key = "socket_owner"
            parse_owner(listener.socket_owner)
            key = "socket_mode"
            parse_mode(listener.socket_mode)
            for key, problem in _misfits(listener, address):  # noqa: B007
                raise ValueError(problem)
        key = "next_hop"
        for index, listener in enumerate(listeners):  # noqa: B007
            if listener.protocol in _RELAYING:
                _check_next_hop(listener.next_hop, addresses)
    except ValueError as error:
        raise ListenerError(index, key, str(error)) from None


def _misfits(listener: Listener, address: Address) -> Iterator[tuple[str, str]]:
    """The keys that would have no effect here, or a harmful one, each with the reason."""
    protocol = listener.protocol
    if listener.next_hop and protocol not in _RELAYING:
        yield (
            "next_hop",
            f"a {protocol} listener passes no mail on; remove this key",
        )
    for key in ("socket_owner", "socket_mode"):
        if isinstance(address, Tcp) and getattr(listener, key) != getattr(Listener(), key):
            yield key, "only a unix:PATH address has an owner and a mode; remove this key"
    if listener.allow_tell and protocol != "spamc":
        yield "allow_tell", "TELL belongs to `protocol: spamc`; remove this key"
    if listener.reject and protocol == "lmtp":
        yield "reject", "LMTP comes after the queue, where a refusal is a bounce; remove this key"
    if listener.reject and (listener.shadow or listener.submission):
        kind = "shadow" if listener.shadow else "submission"
        yield "reject", f"a {kind} listener refuses no spam; remove one of the two keys"


def _check_clients(address: Address, allowed: tuple[Network, ...]) -> None:
    if isinstance(address, Path):
        if allowed:
            raise ValueError("a UNIX socket has no client addresses; remove this key")
    elif not allowed and not ip_address(address.host).is_loopback:
        raise ValueError(
            f"{address} can be reached from other hosts and would be an open relay; list the "
            "mail servers that may connect, as in [192.0.2.7], or listen on 127.0.0.1"
        )
    elif any(network.prefixlen == 0 for network in allowed):
        raise ValueError("allowing everyone makes an open relay; list only your mail servers")


def _check_next_hop(text: str | None, listening: Sequence[Address]) -> None:
    if not text:
        raise ValueError("say where mail goes next, as in smtp://127.0.0.1:10026")
    hop = parse_next_hop(text)
    if isinstance(hop, MailServer) and any(_covers(own, hop.address) for own in listening):
        raise ValueError(
            f"{hop.address} is one of pyspamd's own listeners, so mail would loop; "
            "name the port on which the mail server takes filtered mail back"
        )


def _covers(listening: Address, target: Address) -> bool:
    """Whether a connection to `target` would reach `listening`, as far as the text shows."""
    if isinstance(listening, Path) or isinstance(target, Path):
        return listening == target
    if listening.port != target.port:
        return False
    own = ip_address(listening.host)
    if target.host == "localhost":
        return own.is_unspecified or str(own) in ("127.0.0.1", "::1")
    try:
        other = ip_address(target.host)
    except ValueError:
        return False  # a name; the listener recognises its own greeting instead
    if own.is_unspecified or other.is_unspecified:
        local = all(ip.is_unspecified or ip.is_loopback for ip in (own, other))
        return local and own.version == other.version
    return own == other


def _split_scheme(text: str) -> tuple[str, str]:
    scheme, _, rest = text.strip().partition(":")
    return scheme.lower(), rest.strip()


def _host_port(text: str, example: str) -> Tcp:
    match = _HOST_PORT.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a host and port; write it like {example}")
    if not 0 < int(match[3]) < 65536:
        raise ValueError(f"there is no port {match[3]}; choose one from 1 to 65535")
    return Tcp((match[1] or match[2]).lower(), int(match[3]))


def _path(text: str) -> Path:
    if not text or "\0" in text:
        raise ValueError("a path must follow the colon")
    return Path(os.path.normpath(os.path.expanduser(text)))  # noqa: PTH111


def _socket_path(text: str) -> Path:
    path = _path(text)
    if len(os.fsencode(path)) > _SOCKET_PATH_LIMIT:
        raise ValueError(f"a socket's path has at most {_SOCKET_PATH_LIMIT} bytes; shorten {path}")
    return path
