"""One conversation with an MTA: frames in, frames out. No sockets here."""

import logging
import time
from collections.abc import Awaitable, Coroutine
from typing import Any

from msgspec.structs import replace

from spamd import quarantine
from spamd.config import Listener
from spamd.decision import Action
from spamd.delivery import replies
from spamd.mail.headers import READ_LIMIT
from spamd.pipeline import Pipeline
from spamd.protocols.milter import frames
from spamd.protocols.milter.edits import edits, removals
from spamd.protocols.milter.frames import ProtocolError, Terms
from spamd.protocols.milter.message import MilterMessage, Peer
from spamd.protocols.reports import ReportReceiver
from spamd.types import Envelope, FilterResult

log = logging.getLogger(__name__)

Later = Coroutine[Any, Any, bytes]  # an answer that has to wait


class Session:
    def __init__(self, listener: Listener, pipeline: Pipeline) -> None:
        self.message: MilterMessage | None = None  # the message in flight
        self.ended = False
        self._listener, self._pipeline = listener, pipeline
        self._reports = ReportReceiver(listener, pipeline)
        self._ours = () if listener.shadow else tuple(map(str.encode, pipeline.marking.names))
        self._may_hold = bool(pipeline.settings.quarantine.server)
        self._kept = quarantine.LARGEST if self._may_hold else READ_LIMIT
        self._terms: Terms | None = None
        self._peer = Peer()
        self._macros: dict[bytes, bytes] = {}  # for the message in flight, or the next

    def handle(self, step: int, data: bytes) -> bytes | Later:
        """The answer, which is empty for most steps. Raises ProtocolError."""
        terms, message = self._terms, self.message
        if not terms or step == frames.OPTIONS:
            if step != frames.OPTIONS:
                raise ProtocolError("the MTA did not begin by offering its options")
            self._terms = Terms(data, changes=not self._listener.shadow)
            return self._terms.answer
        if message and step == frames.HEADER:
            message.add_header(data)
        elif message and step == frames.BODY:
            message.add_body(data)
        elif step == frames.MACROS:
            self._take_macros(data)
        elif message and step == frames.RCPT:
            message.paths.append(data.partition(b"\0")[0])
        elif step == frames.MAIL:
            login = self._macros.pop(b"auth_authen", b"")
            self.message = MilterMessage(
                self._peer, data.partition(b"\0")[0], login, terms.space, self._ours, self._kept
            )
        elif message and step == frames.END:
            message.add_body(data)
            return self._end(message, terms.space)
        elif step == frames.CONNECT:
            self._peer = Peer.parse(data)
        elif step == frames.HELO:
            self._peer.helo = data.partition(b"\0")[0]
        elif step in (frames.ABORT, frames.NEXT_CLIENT, frames.QUIT):
            self.message, self._macros, self.ended = None, {}, step == frames.QUIT
            if step == frames.NEXT_CLIENT:
                self._peer = Peer()
        elif step not in (frames.DATA, frames.END_OF_HEADERS, frames.UNKNOWN_COMMAND):
            raise ProtocolError(f"the MTA sent {chr(step)!a}, which has no place here")
        return frames.CONTINUE if step in terms.awaited else b""

    def _take_macros(self, data: bytes) -> None:
        if data[:1] == bytes([frames.MAIL]):
            self._macros = {}
        words = data[1:].split(b"\0")
        for name, value in zip(words[::2], words[1::2], strict=False):
            if (name := name.strip(b"{}")) in (b"i", b"auth_authen"):
                self._macros[name] = value

    def _end(self, message: MilterMessage, space: bytes) -> bytes | Later:
        started, queue_id = time.monotonic(), self._macros.get(b"i", b"")
        self.message, self._macros = None, {}
        head = message.head(queue_id)
        envelope = message.envelope(queue_id, self._may_hold and message.size < self._kept).at(
            self._listener
        )
        if message.flooded and not envelope.own:
            deferral = replies.TOO_MANY_FORGERIES
            self._pipeline.log_undecided(envelope, "deferred", deferral, message.size)
            return frames.answer_with(deferral)
        if self._reports.is_report(envelope):
            return self._report(message, envelope, head, started)
        result = self._pipeline.decide_soon(envelope, head)
        if isinstance(result, FilterResult) and result.decision.action is not Action.HOLD:
            return self._answer(result, message, space, started)
        return self._answer_later(result, message, head, space, started)

    async def _answer_later(
        self,
        later: FilterResult | Awaitable[FilterResult],
        message: MilterMessage,
        head: bytes,
        space: bytes,
        started: float,
    ) -> bytes:
        result = later if isinstance(later, FilterResult) else await later
        if result.decision.action is Action.HOLD:
            mail, arguments = (
                message.as_held(result.id, head),
                [b"TO:" + one for one in message.paths],
            )
            result = await quarantine.hold(self._pipeline, result, mail, arguments)
        return self._answer(result, message, space, started)

    def _answer(
        self, result: FilterResult, message: MilterMessage, space: bytes, started: float
    ) -> bytes:
        pipeline = self._pipeline
        try:
            if result.deferral:
                deferral = replies.own_mail_deferred(result.deferral)
                pipeline.record(result, "deferred", deferral, message.size, started)
                return frames.answer_with(deferral)
            if result.decision.action is Action.HOLD:
                pipeline.record(result, "held", None, message.size, started)
                return frames.DISCARD
            if result.decision.action is Action.REJECT:
                refusal = replies.refusal(result.id)
                pipeline.record(result, "refused", refusal, message.size, started)
                return frames.answer_with(refusal)
            changes = edits(pipeline.marks(result), message, space)
            pipeline.record(result, "accepted", None, message.size, started)
        except Exception:  # it would happen again at every retry
            log.exception("%a passes unmarked", result.envelope.queue_id)
            changes = removals(message)
        return b"".join((*changes, frames.CONTINUE))

    async def _report(
        self, message: MilterMessage, envelope: Envelope, head: bytes, started: float
    ) -> bytes:
        reports = self._reports
        answer = await reports.take(envelope, head)
        if not answer.accepted:
            return frames.answer_with(answer)
        others = tuple(each for each in envelope.recipients if not reports.keeps(each))
        if not others:
            return frames.DISCARD
        paths = zip(message.paths, envelope.recipients, strict=True)
        taken = [frames.remove_recipient(path) for path, each in paths if reports.keeps(each)]
        result = await self._pipeline.decide_in_turn(replace(envelope, recipients=others), head)
        return b"".join((*taken, self._answer(result, message, b"", started)))
