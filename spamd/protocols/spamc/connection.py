"""One client's socket: read its request, answer it and close."""

import asyncio
import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import cast

from spamd.config import Listener
from spamd.errors import PyspamdError
from spamd.feedback.dovecot import moves_for
from spamd.pipeline import Later, Pipeline
from spamd.protocols.admission import Admission
from spamd.protocols.spamc import answers, meaning
from spamd.protocols.spamc.requests import Failure, Request, RequestReader
from spamd.store.records import LabelOutcome
from spamd.training.background import add_labels
from spamd.types import FilterResult

log = logging.getLogger(__name__)

IDLE_SECONDS = 600.0  # spamass-milter passes a message on as slowly as its sender writes it
_PARTING_SECONDS = 2.0


class SpamcConnection(asyncio.Protocol):
    def __init__(self, listener: Listener, pipeline: Pipeline, admission: Admission) -> None:
        self._moves = moves_for(pipeline.settings)
        self._listener = listener
        self._pipeline = pipeline
        self._admission = admission
        self._reader = RequestReader()
        self._reading = True
        self._failed = False
        self._paused = False
        self._unsent: Iterator[bytes] | None = None
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._stirred = False  # since the timer was set

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._admission.connections.add(self)
        self._wait(_PARTING_SECONDS if self._admission.winding_down else IDLE_SECONDS)
        peer = transport.get_extra_info("peername")
        if peer is None and not self._listener.address.startswith("unix:"):
            self._transport.abort()  # it has left already
        elif not self._admission.allows(peer[0] if isinstance(peer, tuple) else ""):
            self._fail(Failure(os.EX_NOPERM, "This client is not in allowed_clients"))
        elif self._admission.full:
            self._fail(Failure(os.EX_TEMPFAIL, "Too many connections, try again later"))

    def connection_lost(self, _: Exception | None) -> None:
        self._admission.connections.discard(self)
        self._unsent = None
        self._reader.close()
        if self._timer:
            self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        if self._reading:
            self._stirred = True
            self._step(lambda: self._reader.feed(data))

    def eof_received(self) -> bool:
        """spamc and Exim close their side as soon as they have written."""
        if self._reading and self._reader.begun:
            self._step(self._reader.end)
        return not self._reading and not self._failed

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused, self._stirred = False, True
        asyncio.get_running_loop().call_soon(self._send_more)

    def wind_down(self) -> None:
        if not self._reader.begun:
            self._wait(_PARTING_SECONDS)  # the request may be on its way

    def _step(self, read: Callable[[], Request | None]) -> None:
        try:
            if request := read():
                self._reading = False
                self._serve(request)
        except Exception as error:
            self._fail(error)

    def _serve(self, request: Request) -> None:
        if request.verb == "TELL":
            self._task = asyncio.create_task(self._tell(request))
        elif request.verb == "MOVE":
            self._task = asyncio.create_task(self._save_move(request))
        elif request.verb in ("PING", "SKIP"):
            self._send((answers.PONG,) if request.verb == "PING" else ())
        else:
            started, envelope = time.monotonic(), meaning.envelope_of(request, self._listener)
            result = self._pipeline.decide_soon(envelope, request.head)
            if isinstance(result, FilterResult):
                self._answer(request, result, started)
            else:
                self._task = asyncio.create_task(self._answer_later(request, result, started))

    async def _answer_later(self, request: Request, later: Later, started: float) -> None:
        result = await later
        try:
            if not self._transport.is_closing():
                self._answer(request, result, started)
        except Exception as error:
            self._fail(error)

    def _answer(self, request: Request, result: FilterResult, started: float) -> None:
        self._send(answers.answer(request, result, self._pipeline.marks(result)))
        self._pipeline.record(result, "answered", None, request.size, started)

    async def _tell(self, request: Request) -> None:
        try:
            label, outcomes = meaning.label_of(request, self._listener), Counter[LabelOutcome]()
            if label:
                outcomes = await add_labels(self._pipeline.settings, [label])
        except Exception as error:
            self._fail(error)
            self._transport.close()
        else:
            self._send((meaning.told(outcomes),))

    async def _save_move(self, request: Request) -> None:
        try:
            await self._moves.add(meaning.move_of(request, self._listener))
        except Exception as error:
            self._fail(error)
            self._transport.close()
        else:
            self._send((answers.MOVE_SAVED,))

    def _send(self, pieces: Iterable[bytes]) -> None:
        self._unsent = iter(pieces)
        self._send_more()

    def _send_more(self) -> None:
        while self._unsent and not self._paused and not self._transport.is_closing():
            if (piece := next(self._unsent, None)) is None:
                self._transport.close()
            else:
                self._transport.write(piece)

    def _fail(self, error: Exception) -> None:
        """Closing on unread input would reset the connection, and the client lose our reason."""
        expected = isinstance(error, Failure | PyspamdError | OSError)
        log.warning("spamc on %s: %s", self._listener.address, error, exc_info=not expected)
        if not isinstance(error, Failure):
            error = Failure(os.EX_TEMPFAIL, "Trouble in the mail filter, try again later")
        self._reading, self._failed, self._stirred = False, True, False
        if not self._transport.is_closing():
            self._transport.write(answers.failure_line(error))
            self._transport.write_eof()
            self._wait(_PARTING_SECONDS)

    def _wait(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._on_time)

    def _on_time(self) -> None:
        if self._stirred or (self._task and not self._task.done()):
            self._stirred = False
            self._wait(IDLE_SECONDS)
        else:
            self._transport.abort()
