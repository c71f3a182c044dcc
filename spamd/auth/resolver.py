"""DNS queries, cached, and each bound by its message's deadline. They block: use a thread."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from spamd.config.senders import parse_nameserver

_ANSWERS = 20_000
_LONGEST_SECONDS = 3600
_ABSENT_SECONDS = 60  # a domain that has just been made, or just been listed, is soon seen
_UDP_BYTES = 1232  # holds a 4096-bit key, and is not fragmented


class NoAnswerError(Exception):
    """The DNS said neither yes nor no."""


class Resolver:
    def __init__(self, nameservers: Iterable[str]) -> None:
        self._nameservers = [parse_nameserver(text) for text in nameservers]
        self._answers: OrderedDict[tuple[str, str], tuple[float, list[Any]]] = OrderedDict()
        self._lock = threading.Lock()

    def cached(self, name: str, kind: str) -> list[Any] | None:
        """Never blocks."""
        expiry, records = self._answers.get((name, kind), (0, None))
        return records if expiry > time.monotonic() else None

    def ask(self, name: str, kind: str, deadline: float) -> list[Any]:
        """dnspython's records; none if there is no such name. Raises NoAnswerError."""
        if (records := self.cached(name, kind)) is not None:
            return records
        try:
            absolute = dns.name.from_text(name)
        except dns.exception.DNSException, ValueError:
            return []
        try:
            answer = self._stub.resolve(absolute, kind, lifetime=deadline - time.monotonic())
            records, seconds = list(answer), min(answer.expiration - time.time(), _LONGEST_SECONDS)
        except dns.resolver.NXDOMAIN, dns.resolver.NoAnswer:
            records, seconds = [], _ABSENT_SECONDS
        except (dns.exception.DNSException, OSError) as error:
            raise NoAnswerError(f"{name}: {error}") from error
        with self._lock:
            self._answers[name, kind] = time.monotonic() + seconds, records
            if len(self._answers) > _ANSWERS:
                self._answers.popitem(last=False)
        return records

    def texts(self, name: str, deadline: float) -> list[bytes]:
        return [b"".join(record.strings) for record in self.ask(name, "TXT", deadline)]

    @cached_property
    def _stub(self) -> dns.resolver.Resolver:
        stub = dns.resolver.Resolver(configure=not self._nameservers)
        if self._nameservers:
            stub.nameservers = [dns.nameserver.Do53Nameserver(*one) for one in self._nameservers]
        stub.use_edns(0, 0, _UDP_BYTES)
        stub.timeout = 1.0  # a lost packet, or a dead first server, leaves time for another try
        return stub


def wire_name(host: str) -> str:
    """The ASCII form of a host that may be written in other letters."""
    labels = host.split(".")
    return ".".join([x if x.isascii() else f"xn--{x.encode('punycode').decode()}" for x in labels])
