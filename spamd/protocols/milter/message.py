"""A message as the MTA shows it to a milter, put together as a mailbox will hold it."""

import re

from msgspec import Struct

from spamd.delivery.commands import address_in
from spamd.mail.headers import READ_LIMIT
from spamd.store.records import HeldMail
from spamd.types import Envelope

# Postfix does the same to a greeting before it writes it into a header.
_NOT_IN_A_NAME = re.compile(rb'[^!-~]|[<>()\\";@]')
# For each header that it removes, Postfix reads through the others again.
REMOVAL_LIMIT = 10_000_000  # forged headers times all headers


class Peer(Struct):
    """The MTA's own client."""

    name: bytes = b""
    address: bytes = b""
    helo: bytes = b""
    pickup: bool = False  # the sendmail command, and no connection at all

    @classmethod
    def parse(cls, data: bytes) -> Peer:
        name, _, rest = data.partition(b"\0")
        name = b"" if name.startswith(b"[") else name  # the address again: no name is confirmed
        if rest[:1] not in (b"4", b"6"):
            return cls(name)
        address = rest[3:].partition(b"\0")[0].lower().removeprefix(b"ipv6:")
        # Postfix makes up this client for local mail. No true connection comes from port 0.
        pickup = name == b"localhost" and rest[1:3] == b"\0\0" and address in (b"127.0.0.1", b"::1")
        return cls(name, address, pickup=pickup)


class MilterMessage:
    def __init__(
        self,
        peer: Peer,
        sender: bytes,
        login: bytes,
        space: bytes,
        ours: tuple[bytes, ...],
        kept: int = READ_LIMIT,
    ) -> None:
        """`ours` names our own headers, in lower case. One that ends in "-" is a prefix."""
        self.paths: list[bytes] = []  # of the recipients, as the MTA wrote them
        self.marks: dict[bytes, int] = {}  # how many headers of each name pose as ours
        self.subject: bytes | None = None  # all after the colon of the first
        self.size = 0
        self._ours, self._kept = ours, kept
        self._peer = peer
        self._sender = sender
        self._login = login
        self._colon = b":" + space
        self._space = space
        self._headers = bytearray()
        self._count = self._forged = 0  # of headers
        self._has_hops = False
        self._body: list[bytes] = []
        self._date = b""

    def add_header(self, data: bytes) -> None:
        name, _, value = data.removesuffix(b"\0").partition(b"\0")
        folded = name.lower()
        self._count += 1
        if folded.startswith(self._ours) and (folded in self._ours or self._under_prefix(folded)):
            self._forged += 1
            if not self.flooded:
                self.marks[folded] = self.marks.get(folded, 0) + 1
        elif folded == b"received":
            self._has_hops = True
        elif folded == b"date":
            self._date = value
        elif folded == b"subject" and self.subject is None:
            self.subject = self._space + value
        if self.size < self._kept:
            self._headers += b"%s%s%s\r\n" % (name, self._colon, value)
        self.size += len(data) + 1

    def _under_prefix(self, name: bytes) -> bool:
        return any(name.startswith(each) for each in self._ours if each.endswith(b"-"))

    @property
    def flooded(self) -> bool:
        """With more forgeries than the MTA can be asked to remove."""
        return self._forged * self._count > REMOVAL_LIMIT

    def add_body(self, data: bytes) -> None:
        if self.size < self._kept:
            self._body.append(data)
        self.size += len(data)

    def envelope(self, queue_id: bytes, may_hold: bool = False) -> Envelope:
        peer = self._peer
        return Envelope(
            sender=address_in(b"FROM:" + self._sender),
            recipients=tuple([address_in(b"TO:" + path) for path in self.paths]),
            client=peer.address.decode(errors="replace"),
            queue_id=queue_id.decode(errors="replace"),
            may_refuse=not peer.pickup,  # nobody is waiting for the answer, so it would bounce
            # Local mail that has made a hop already is outside mail: fetched, or forwarded.
            own=bool(self._login) or (peer.pickup and not self._has_hops),
            may_hold=may_hold,
            login=self._login.decode(errors="replace"),
            helo=peer.helo.decode(errors="replace"),
        )

    def head(self, queue_id: bytes) -> bytes:
        """As much as is kept. It is given only once, so that large mail is not held twice."""
        body, self._body = self._body, []
        return b"".join((self._received(queue_id), self._headers, b"\r\n", *body))

    def as_held(self, id: str, head: bytes) -> HeldMail:
        """As SMTP would carry it. The MTA folds a header with a bare line feed."""
        data = head.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        argument = b"FROM:" + self._sender + b" BODY=8BITMIME" * (not data.isascii())
        plain = b"".join([self._sender, *self.paths]).isascii()
        return HeldMail(id, argument if plain else argument + b" SMTPUTF8", "", data)

    def _received(self, queue_id: bytes) -> bytes:
        """The MTA's own, which it does not show to a milter, with all that the filter reads of it.

        By the ID and the date, a Message-ID and a Date that the MTA supplied are known as such.
        """
        peer = self._peer
        name, address, helo, queue_id = (
            _NOT_IN_A_NAME.sub(b"?", word)
            for word in (peer.name or b"unknown", peer.address, peer.helo, queue_id)
        )
        address = b"IPv6:" + address if b":" in address else address
        source = b"from %s (%s [%s])" % (helo or name, name, address)
        return b"Received: %s by mta with ESMTP id %s;%s\r\n" % (source, queue_id, self._date[:200])
