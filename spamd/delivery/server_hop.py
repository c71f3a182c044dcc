"""An SMTP or LMTP server as the next hop, with connections kept for a moment between messages."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

from spamd.config.endpoints import MailServer
from spamd.delivery import replies
from spamd.delivery.client import DELIVERY_SECONDS, Client, HopError
from spamd.delivery.commands import Forwarded, without_unoffered
from spamd.delivery.data import DataEncoder
from spamd.delivery.hop import RELAYED_EXTENSIONS
from spamd.delivery.replies import Reply

KEEP_SECONDS = 2.0  # an idle connection holds one of the MTA's processes; Postfix keeps as long
EXTENSIONS_SECONDS = 60.0


class ServerHop:
    def __init__(self, server: MailServer) -> None:
        self.server = server
        self._kept: dict[Client, asyncio.TimerHandle] = {}
        self._extensions: Collection[bytes] = RELAYED_EXTENSIONS
        self._extensions_expire = 0.0
        self._asking: asyncio.Task[None] | None = None

    async def extensions(self) -> Collection[bytes]:
        if time.monotonic() >= self._extensions_expire:
            if not self._asking or self._asking.done():  # one connection, however many wait
                self._asking = asyncio.create_task(self._ask_for_extensions())
            await asyncio.shield(self._asking)
        return self._extensions

    async def _ask_for_extensions(self) -> None:
        # While the hop is down we offer what it last did, or everything: MAIL will be
        # deferred, whereas Postfix bounces mail that needs an extension we lack.
        with suppress(HopError):
            self.keep(await self.connect())

    def begin(self) -> ServerTransaction:
        return ServerTransaction(self)

    async def connect(self) -> Client:
        client = await Client.connect(self.server)
        self._extensions = client.extensions
        self._extensions_expire = time.monotonic() + EXTENSIONS_SECONDS
        return client

    def keep(self, client: Client) -> None:
        self._kept[client] = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._drop, client)

    def take_kept(self) -> Client | None:
        if not self._kept:
            return None
        client, timer = self._kept.popitem()  # the newest, so that spare ones expire
        timer.cancel()
        return client

    def _drop(self, client: Client) -> None:
        self._kept.pop(client).cancel()
        client.quit()

    def close(self) -> None:
        for client in list(self._kept):
            self._drop(client)


class ServerTransaction:
    def __init__(self, hop: ServerHop) -> None:
        self._hop = hop
        self._client: Client
        self._open = False
        self._recipients = 0
        self._encoder: DataEncoder | None = None  # set once DATA has been accepted
        self._failure: Reply | None = None  # the answer to everything from then on
        self._reusable = False

    async def mail(self, argument: bytes, forwarded: Forwarded) -> Reply:
        if kept := self._hop.take_kept():
            # The server may have closed it, or may limit the messages on one connection.
            # Nothing is at stake yet, so only a new connection's refusal is believed.
            with suppress(HopError):
                answer = await self._start(kept, argument, forwarded)
                if answer.accepted:
                    return answer
            self.close()
        try:
            return await self._start(await self._hop.connect(), argument, forwarded)
        except HopError as error:
            return self._fail(error)

    async def _start(self, client: Client, argument: bytes, forwarded: Forwarded) -> Reply:
        self._client, self._open = client, True
        offered = client.extensions
        # XFORWARD only informs the next hop's log, so mail goes on whatever the answer.
        commands = forwarded.commands(offered.get(b"XFORWARD", ()))
        commands.append(b"MAIL " + without_unoffered(argument, offered))
        if b"PIPELINING" in offered:
            client.send(b"\r\n".join(commands) + b"\r\n")
            answers = [await client.reply() for _ in commands]
        else:
            answers = [await client.ask(command) for command in commands]
        return _checked(answers[-1])

    async def rcpt(self, argument: bytes) -> Reply:
        if self._failure:
            return self._failure
        command = b"RCPT " + without_unoffered(argument, self._client.extensions)
        try:
            answer = _checked(await self._client.ask(command))
        except HopError as error:
            return self._fail(error)
        self._recipients += answer.accepted
        return answer

    async def write(self, piece: bytes) -> None:
        await self._send(piece, last=False)

    async def finish(self, piece: bytes) -> list[Reply]:
        await self._send(piece, last=True)
        answers: list[Reply] = []
        each_recipient = self._hop.server.protocol == "lmtp"
        try:
            while not self._failure and len(answers) < (self._recipients if each_recipient else 1):
                answers.append(_checked(await self._client.reply(DELIVERY_SECONDS)))
        except HopError as error:
            self._fail(error)
        self._reusable = not self._failure and all(answer.accepted for answer in answers)
        return answers + [self._failure or answers[0]] * (self._recipients - len(answers))

    async def _send(self, piece: bytes, last: bool) -> None:
        if self._failure:
            return
        client = self._client
        try:
            if not self._encoder:
                answer = await client.ask(b"DATA")
                if answer.code != 354:
                    if answer.code < 400:
                        raise HopError(f"answered DATA with {answer}")
                    self._failure = answer
                    return
                self._encoder = DataEncoder()
            early = client.interruption()
            if early and early.code >= 400 and early.code != 421:
                self._failure = early
                return
            client.send(self._encoder.feed(piece) + (self._encoder.finish() if last else b""))
            if not last:
                await client.drain()
        except HopError as error:
            self._fail(error)

    def _fail(self, error: HopError) -> Reply:
        self._failure = replies.hop_trouble(f"next hop {self._hop.server.address}: {error}")
        return self._failure

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        # Only a connection whose last word was a delivery is in a known state, with no errors
        # counted against it.
        if self._reusable and self._client.quiet:
            self._hop.keep(self._client)
        elif self._encoder or self._failure:
            self._client.abort()  # in the middle of DATA, QUIT would be part of the message
        else:
            self._client.quit()


def _checked(answer: Reply) -> Reply:
    if answer.code // 100 == 3:
        raise HopError(f"gave an answer that makes no sense here: {answer}")
    return answer
