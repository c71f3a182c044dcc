"""One connection to an SMTP or LMTP server.

Commands go out as the bytes given, and every reply is kept in order, which LMTP needs. Anything
that leaves the conversation in doubt raises HopError, after which the connection is of no use.
"""

import asyncio
import re
import secrets
import socket
from collections import deque
from pathlib import Path
from typing import cast

from spamd.config.endpoints import MailServer
from spamd.delivery.replies import Reply

HOST_NAME = re.sub(r"[^0-9A-Za-z.-]", "-", socket.gethostname())
# In our greeting, and the same in all workers: a next hop that greets us with it is ourselves.
INSTANCE = f"pyspamd {secrets.token_hex(4)}"

CONNECT_SECONDS = 30.0
COMMAND_SECONDS = 300.0  # RFC 5321, 4.5.3.2
DELIVERY_SECONDS = 600.0

_REPLY_LINE = re.compile(rb"([2-5][0-9][0-9])(?:([ -])(.*?))?\r?", re.DOTALL)
_UNREAD_LIMIT = 1 << 20  # bytes of reply that may follow one command


class HopError(Exception):
    """The next hop cannot be used just now. The text is for the log."""


class Client(asyncio.Protocol):
    def __init__(self) -> None:
        self.extensions: dict[bytes, list[bytes]] = {}
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport
        self._replies: deque[Reply] = deque()
        self._lines: list[bytes] = []
        self._partial = b""
        self._unread = 0
        self._paused = False
        self._failure = ""
        self._waiter: asyncio.Future[None] | None = None

    @classmethod
    async def connect(cls, server: MailServer) -> Client:
        """A connection that has been greeted and has said hello."""
        client, address = cls(), server.address
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if isinstance(address, Path):
                    await client._loop.create_unix_connection(lambda: client, str(address))
                else:
                    await client._loop.create_connection(lambda: client, address.host, address.port)
                try:
                    await client._say_hello(server)
                except BaseException:
                    client.abort()
                    raise
        except OSError as error:
            raise HopError(
                f"cannot connect: {error.strerror or str(error) or 'timed out'}"
            ) from error
        return client

    async def _say_hello(self, server: MailServer) -> None:
        greeting = await self.reply()
        if not greeting.accepted:
            raise HopError(f"greeted us with {greeting}")
        if greeting.lines[0].endswith(INSTANCE.encode()):
            raise HopError("is one of our own listeners, so mail would loop; change next_hop")
        name = HOST_NAME.encode()
        answer = await self.ask((b"LHLO " if server.protocol == "lmtp" else b"EHLO ") + name)
        if answer.code >= 500 and server.protocol == "smtp":
            answer = await self.ask(b"HELO " + name)
        if not answer.accepted:
            raise HopError(f"answered our {server.protocol.upper()} hello with {answer}")
        offers = (line.upper().split() for line in answer.lines[1:])
        self.extensions = {words[0]: words[1:] for words in offers if words}

    @property
    def quiet(self) -> bool:
        """Open, and the server has said nothing that we have not read."""
        return not (self._failure or self._replies or self._lines or self._partial)

    async def ask(self, command: bytes) -> Reply:
        self.send(command + b"\r\n")
        return await self.reply()

    def send(self, data: bytes) -> None:
        if self._failure or self._replies:
            raise HopError(
                f"said out of turn: {self._replies[0]}" if self._replies else self._failure
            )
        self._unread = 0
        if not self._transport.is_closing():  # if it is, connection_lost is about to say why
            self._transport.write(data)

    async def drain(self) -> None:
        while self._paused and not self._replies:
            await self._wait(COMMAND_SECONDS)

    async def reply(self, seconds: float | None = None) -> Reply:
        while not self._replies:
            await self._wait(seconds or COMMAND_SECONDS)
        answer = self._replies.popleft()
        if answer.code == 421:  # about this connection, not about the message
            raise HopError(f"is closing: {answer}")
        return answer

    def interruption(self) -> Reply | None:
        """A reply that came while we were still sending, if any."""
        return self._replies[0] if self._replies else None

    def quit(self) -> None:
        if self.quiet:
            self.send(b"QUIT\r\n")
        self._transport.close()

    def abort(self) -> None:
        """Hang up, so that the server throws away whatever is unfinished."""
        self._fail("connection closed")
        self._transport.abort()

    async def _wait(self, seconds: float) -> None:
        if self._failure:
            raise HopError(self._failure)
        self._waiter = self._loop.create_future()
        timer = self._loop.call_later(seconds, self._fail, f"no answer in {seconds:g} seconds")
        try:
            await self._waiter
        finally:
            timer.cancel()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _fail(self, cause: str) -> None:
        self._failure = self._failure or cause
        self._wake()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += len(data)
        if self._unread > _UNREAD_LIMIT:
            self._fail("sent an endless reply")
        if self._failure:
            return
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            parts = _REPLY_LINE.fullmatch(line)
            if not parts:
                self._fail(f"sent something that is no reply: {line[:80]!r}")
                return
            self._lines.append(parts[3] or b"")
            if parts[2] != b"-":
                self._replies.append(Reply(int(parts[1]), tuple(self._lines)))
                self._lines.clear()
                self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(f"connection lost: {exc}" if exc else "closed the connection")

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused = False
        self._wake()
