"""One MTA's socket. A message costs a few reads and one write, and no task."""

import asyncio
import logging
import socket
from typing import cast

from spamd.config import Listener
from spamd.pipeline import Pipeline
from spamd.protocols.admission import Admission
from spamd.protocols.milter.frames import FrameReader, ProtocolError
from spamd.protocols.milter.session import Later, Session

log = logging.getLogger(__name__)

IDLE_SECONDS = 7200.0  # as in libmilter: Postfix is silent for as long as its client uploads
# When winding down. Once we hang up, the MTA has no filter for the rest of that client's session.
LAST_CALL_SECONDS = 10.0


class MilterConnection(asyncio.Protocol):
    def __init__(self, listener: Listener, pipeline: Pipeline, admission: Admission) -> None:
        self._address = listener.address
        self._admission = admission
        self._reader = FrameReader()
        self._session = Session(listener, pipeline)
        self._loop = asyncio.get_running_loop()
        self._tcp: socket.socket | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._heard_at = self._loop.time()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        admission = self._admission
        admission.connections.add(self)
        first = LAST_CALL_SECONDS if admission.winding_down else IDLE_SECONDS
        self._timer = self._loop.call_later(first, self._check_in)
        peer = transport.get_extra_info("peername")
        if isinstance(peer, tuple):
            self._tcp = transport.get_extra_info("socket")
            if not admission.allows(peer[0]):
                self._hang_up(f"turned away {peer[0]}, which is not in allowed_clients")
        elif not self._address.startswith("unix:"):
            self._transport.abort()  # it has left already
        if admission.full:
            self._hang_up("too many connections")

    def connection_lost(self, _: Exception | None) -> None:
        self._admission.connections.discard(self)
        self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._heard_at = self._loop.time()
        try:
            self._serve(self._reader.feed(data))
        except ProtocolError as error:
            self._hang_up(str(error))

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        if not self._waiting:
            self._transport.resume_reading()

    def wind_down(self) -> None:
        self._timer.cancel()
        self._check_in()

    def _serve(self, frames: list[tuple[int, bytes]]) -> None:
        session, answered = self._session, False
        steps = iter(frames)
        for step, data in steps:
            if answer := session.handle(step, data):
                if not isinstance(answer, bytes):
                    self._transport.pause_reading()
                    self._waiting = self._loop.create_task(self._wait_for(answer, list(steps)))
                    return
                self._transport.write(answer)
                answered = True
            elif session.ended:
                self._transport.close()
                return
        if self._tcp and not answered:
            # The MTA's next write waits for our acknowledgement, which would wait 40 ms for a
            # reply to travel with.
            self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    async def _wait_for(self, answer: Later, following: list[tuple[int, bytes]]) -> None:
        try:
            frames = await answer
            self._waiting = None
            if not self._transport.is_closing():
                self._transport.write(frames)
                self._transport.resume_reading()
                self._serve(following)
        except Exception as error:
            log.exception("trouble in a milter session")
            self._hang_up(repr(error))

    def _check_in(self) -> None:
        silent = self._loop.time() - self._heard_at
        winding_down = self._admission.winding_down
        between_messages = not self._session.message and not self._waiting
        limit = LAST_CALL_SECONDS if winding_down and between_messages else IDLE_SECONDS
        if silent >= limit:
            self._transport.abort()
        else:
            self._timer = self._loop.call_later(
                1 if winding_down else limit - silent, self._check_in
            )

    def _hang_up(self, cause: str) -> None:
        log.warning("milter on %s: %s", self._address, cause)
        self._transport.abort()
