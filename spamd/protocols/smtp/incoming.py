"""The text of a message that a client is sending: its start in memory, the rest as it comes."""

import io
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import IO

from spamd.mail.headers import READ_LIMIT

PIECE_SIZE = 1 << 18

# Gives the next piece of the message, and whether it is the last.
ReadPiece = Callable[[], Awaitable[tuple[bytes, bool]]]


class SpoolError(Exception):
    """The message has been read to its end, but not kept."""


class Incoming:
    def __init__(self, read: ReadPiece) -> None:
        self.head = b""
        self.size = 0
        self.ended = False  # the client has sent all of it
        self._read = read
        self._spool: IO[bytes] | None = None

    async def gather(self) -> None:
        """Read as much as the filter looks at."""
        head = io.BytesIO()  # which gives up its bytes without a copy
        while not self.ended and self.size < READ_LIMIT:
            head.write(await self._next())
        self.head = head.getvalue()

    async def whole(self, most: int) -> bytes:
        """All of it, or at least so many bytes. `pieces` may still be used."""
        if self._spool:
            self._spool.seek(0)
            return self.head + self._spool.read(most)
        more = [self.head]
        while not self.ended and self.size < most:
            more.append(await self._next())
        self.head = b"".join(more)
        return self.head

    async def spool(self) -> None:
        """Read the rest into a file, so that `pieces` may be used any number of times."""
        while not self.ended:
            piece = await self._next()
            try:
                self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115 (see close)
                self._spool.write(piece)
                self._spool.flush()
            except OSError as error:
                await self.skip()
                raise SpoolError(f"cannot write a temporary file: {error.strerror}") from error

    async def skip(self) -> None:
        while not self.ended:
            await self._next()

    async def pieces(self) -> AsyncIterator[tuple[bytes, bool]]:
        """Small, as each step on the way out makes a copy. With each, whether it is the last."""
        sent = 0
        if self._spool:
            self._spool.seek(0)
        while True:
            if sent < len(self.head) or not self.size:
                piece = self.head[sent : sent + PIECE_SIZE]
            else:
                piece = self._spool.read(PIECE_SIZE) if self._spool else await self._next()
            sent += len(piece)
            last = self.ended and sent == self.size
            yield piece, last
            if last:
                return

    def close(self) -> None:
        if self._spool:
            with suppress(OSError):  # it tries again to write what it could not
                self._spool.close()

    async def _next(self) -> bytes:
        piece, self.ended = await self._read()
        self.size += len(piece)
        return piece
