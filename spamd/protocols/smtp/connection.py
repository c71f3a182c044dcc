"""The SMTP listener: aiosmtpd's command loop, with our own MAIL, RCPT, DATA and XFORWARD.

The stock ones rewrite addresses, refuse long lines and unknown parameters, hold whole messages in
memory and answer trouble with 500, all of which bounces or damages good mail.
"""

import asyncio
import logging
import math
import re
from collections import defaultdict
from typing import Any, AnyStr

from aiosmtpd.smtp import SMTP

from spamd.delivery import replies
from spamd.delivery.client import HOST_NAME, INSTANCE
from spamd.delivery.commands import XFORWARD_NAMES, Forwarded
from spamd.delivery.data import DataDecoder
from spamd.delivery.hop import RELAYED_EXTENSIONS
from spamd.delivery.replies import Reply
from spamd.protocols.admission import Admission
from spamd.protocols.smtp.incoming import PIECE_SIZE
from spamd.protocols.smtp.transaction import Relay, Transaction

log = logging.getLogger(__name__)

COMMAND_LIMIT = 16_384  # Postfix passes on at most 2,048 bytes by default
IDLE_SECONDS = 600.0  # longer than an MTA in front of us waits for its own client
LAST_CALL_SECONDS = 1.0  # when winding down, for a connection that has begun no message

_LINE_BREAKER = re.compile(r"[\r\0]")
_VERBS = ("DATA", "MAIL", "NOOP", "QUIT", "RCPT", "RSET", "VRFY", "XFORWARD")


class _NoHooks:
    def __dir__(self) -> list[str]:
        return []  # aiosmtpd inspects whatever is here, for every connection


class SmtpConnection(SMTP):
    protocol_name = "ESMTP"
    hellos: tuple[str, ...] = ("EHLO", "HELO")
    line_length_limit = 1 << 16  # only sizes the reader's buffer: DATA is not read by line
    command_size_limit = COMMAND_LIMIT

    def __init__(self, relay: Relay, admission: Admission) -> None:
        super().__init__(
            _NoHooks(),
            hostname=HOST_NAME,
            ident=f"{self.protocol_name} {INSTANCE}",
            enable_SMTPUTF8=True,  # so that any bytes in a command reach us, as surrogates
            loop=asyncio.get_running_loop(),
        )
        self.command_size_limits = defaultdict(lambda: COMMAND_LIMIT)
        self._relay = relay
        self._admission = admission
        self._peer = ""
        self._greeted = False
        self._forwarded = Forwarded()
        self._transaction: Transaction | None = None
        self._deferral: Reply | None = None  # why there is no transaction, or no recipient
        self._decoder: DataDecoder | None = None  # set while DATA is being read
        self._waiting_since = math.inf  # for the client; infinite while it waits for us
        self._last_message_done = False

    def __dir__(self) -> list[str]:
        # aiosmtpd finds its commands here, for every connection. This leaves out AUTH and
        # STARTTLS, and saves inspecting some hundred attributes.
        return [f"smtp_{verb}" for verb in self.hellos + _VERBS]

    async def _handle_client(self) -> None:
        assert self.session
        self._peer = self.session.peer[0] if isinstance(self.session.peer, tuple) else ""
        self._admission.connections.add(self)
        if not self._admission.allows(self._peer):
            log.warning("turned away %s, which is not in allowed_clients", self._peer)
            self._hang_up(replies.CLIENT_NOT_ALLOWED)
        elif self._admission.full:
            self._hang_up(replies.TOO_MANY_CONNECTIONS)
        else:
            try:
                await super()._handle_client()
            except ConnectionError:
                pass
            finally:
                self._set_rset_state()

    def connection_lost(self, error: Exception | None) -> None:
        self._admission.connections.discard(self)
        super().connection_lost(error)

    def eof_received(self) -> bool:
        super().eof_received()
        return False  # close, even if the command loop was cancelled before it began

    async def push(self, status: AnyStr | Reply) -> None:
        if status == "500 Command line too long":
            status = self._deferral = replies.COMMAND_TOO_LONG
        if self._writer.is_closing():
            raise asyncio.CancelledError  # commands that are still in the buffer must not run
        line = status.encode() if isinstance(status, str) else bytes(status)
        self._writer.write(line + b"\r\n")
        self._waiting_since = self.loop.time()
        if self._writer.transport.get_write_buffer_size():
            await self._writer.drain()

    async def handle_exception(self, error: Exception) -> Any:
        if not isinstance(error, OSError | EOFError):
            log.error("trouble in an SMTP session; the message is deferred", exc_info=error)
        if self._decoder or isinstance(error, OSError | EOFError):
            self._hang_up(replies.LOCAL_TROUBLE)  # the rest of DATA would be read as commands
        self._set_rset_state()
        self._deferral = replies.LOCAL_TROUBLE
        return replies.LOCAL_TROUBLE

    def _set_rset_state(self) -> None:
        if self._transaction:
            self._transaction.close()
            self._last_message_done = self._admission.winding_down
        self._transaction = self._deferral = None
        self._forwarded = Forwarded()

    async def smtp_HELO(self, hostname: str | None) -> None:
        self._set_rset_state()
        self._greeted = True
        await self.push(f"250 {self.hostname}")

    async def smtp_EHLO(self, hostname: str | None) -> None:
        self._set_rset_state()
        self._greeted = True
        theirs = await self._relay.hop.extensions()
        offers = [b"PIPELINING", *(name for name in RELAYED_EXTENSIONS if name in theirs)]
        if self._admission.trusts(self._peer):
            offers.append(b" ".join((b"XFORWARD", *XFORWARD_NAMES)))
        await self.push(Reply(250, (self.hostname.encode(), *offers)))

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if not self._admission.trusts(self._peer):
            await self.push("550 5.7.0 This client is not in xforward_clients")
        elif self._transaction:
            await self.push("503 5.5.1 XFORWARD must come before MAIL")
        elif _LINE_BREAKER.search(arg or "") or not self._forwarded.update(_raw(arg)):
            await self.push("501 5.5.4 Syntax: XFORWARD NAME=VALUE ...")
        else:
            await self.push(replies.OK)

    async def smtp_MAIL(self, arg: str | None) -> None:
        if self._last_message_done:
            self._hang_up(replies.RESTARTING)
        elif not self._greeted:
            await self.push(f"503 5.5.1 Send {self.hellos[0]} first")
        elif self._transaction:
            await self.push("503 5.5.1 MAIL was already given")
        elif await self._well_formed(arg, "FROM:"):
            self._deferral = None
            crowded = self._admission.crowded
            self._transaction = Transaction(self._relay, self._peer, self._forwarded, crowded)
            answer = await self._transaction.mail(_raw(arg))
            if not answer.accepted:
                self._set_rset_state()
            await self._answer(answer)

    async def smtp_RCPT(self, arg: str | None) -> None:
        if not self._transaction:
            await self.push(self._deferral or "503 5.5.1 Send MAIL first")
        elif await self._well_formed(arg, "TO:"):
            await self._answer(await self._transaction.rcpt(_raw(arg)))

    async def smtp_DATA(self, arg: str | None) -> None:
        transaction = self._transaction
        if not transaction or not transaction.recipients:
            await self.push(self._deferral or "503 5.5.1 No recipient was accepted")
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        self._decoder = DataDecoder()
        await transaction.data(self._read_piece, self._tell)
        self._set_rset_state()
        self._waiting_since = self.loop.time()

    async def smtp_RSET(self, arg: str | None) -> None:
        if self._admission.winding_down and not self._transaction:
            # Postfix tries a kept connection with RSET, and makes a new one if that fails.
            self._hang_up(replies.RESTARTING)
        else:
            self._set_rset_state()
            await self.push(replies.OK)

    async def _well_formed(self, arg: str | None, keyword: str) -> bool:
        """All other judgement of an address is the next hop's."""
        if not arg or not arg.upper().startswith(keyword):
            await self.push(f"501 5.5.4 Syntax: {keyword}<address>")
        elif _LINE_BREAKER.search(arg):
            await self._answer(replies.CONTROL_CHARACTER)
        else:
            return True
        return False

    async def _answer(self, answer: Reply) -> None:
        if answer.temporary:
            # Commands that were pipelined behind this one must not turn a delay into a bounce.
            self._deferral = answer
        await self.push(answer)

    async def _tell(self, answer: Reply) -> None:
        await self.push(answer)
        self._waiting_since = math.inf  # more answers may be due

    async def _read_piece(self) -> tuple[bytes, bool]:
        assert self._decoder
        self._waiting_since = self.loop.time()
        received = await self._reader.read(PIECE_SIZE)
        self._waiting_since = math.inf
        if not received:
            raise EOFError
        piece, rest = self._decoder.feed(received), self._decoder.rest
        if rest is not None:
            self._reader._buffer[:0] = rest  # type: ignore[attr-defined]  # pipelined commands
            self._decoder = None
        return piece, rest is not None

    def _hang_up(self, last_word: Reply) -> None:
        if not self._writer.is_closing():
            self._writer.write(bytes(last_word) + b"\r\n")
            # A client that reads nothing must not keep the connection open by that.
            stuck = self._writer.transport.get_write_buffer_size()
            self._writer.transport.abort() if stuck else self._writer.close()

    # aiosmtpd's timer runs on through an upload and through our wait for the next hop. Ours counts
    # only the time for which the client is silent, and is not set anew for each command.

    def _reset_timeout(self, duration: float | None = None) -> None:
        self._waiting_since = math.inf
        if not self._timeout_handle:
            self._check_in(LAST_CALL_SECONDS if self._admission.winding_down else IDLE_SECONDS)

    def _check_in(self, seconds: float) -> None:
        if self._timeout_handle:
            self._timeout_handle.cancel()
        self._timeout_handle = self.loop.call_later(seconds, self._timeout_cb)

    def _timeout_cb(self) -> None:
        idle = max(0.0, self.loop.time() - self._waiting_since)
        winding_down = self._admission.winding_down
        if winding_down and not self._transaction and idle >= LAST_CALL_SECONDS:
            self._hang_up(replies.RESTARTING)
        elif idle >= IDLE_SECONDS:
            self._hang_up(replies.IDLE_TOO_LONG)
        else:
            self._check_in(LAST_CALL_SECONDS / 4 if winding_down else IDLE_SECONDS - idle)

    def wind_down(self) -> None:
        self._check_in(0)


def _raw(arg: str | None) -> bytes:
    return (arg or "").encode("utf-8", "surrogateescape")
