"""What a listener needs of a next hop, whatever its kind."""

from collections.abc import Collection
from typing import Protocol

from spamd.delivery.commands import Forwarded
from spamd.delivery.replies import Reply

# The extensions that we offer exactly when the next hop does, as it has to honour them.
RELAYED_EXTENSIONS = (b"8BITMIME", b"DSN", b"SIZE", b"SMTPUTF8")


class HopTransaction(Protocol):
    """One transaction. A next hop's trouble comes back as a 4xx reply, never as an exception."""

    async def mail(self, argument: bytes, forwarded: Forwarded) -> Reply: ...

    async def rcpt(self, argument: bytes) -> Reply: ...

    async def write(self, piece: bytes) -> None:
        """Send part of the message. Nothing counts until `finish`, which reports any failure."""

    async def finish(self, piece: bytes) -> list[Reply]:
        """Send the last part. One reply for each accepted recipient, in order."""

    def close(self) -> None:
        """Release everything. A message that is not finished is thrown away."""


class Hop(Protocol):
    async def extensions(self) -> Collection[bytes]: ...

    def begin(self) -> HopTransaction: ...

    def close(self) -> None: ...
