"""One message's way from a client, past the filter, to the next hop. No sockets here.

MAIL and RCPT are answered by the next hop as they come. The start of the message is gathered and
scored; the rest streams through, so memory does not grow with its size. The next hop sees the end
of the message only after we have, and the client hears 250 only after the next hop has said it.

An LMTP client hears about each recipient, so those whose decisions differ get a copy each. An SMTP
client hears one answer, so there is one copy, with the mildest action.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from itertools import groupby
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from spamd.config import Listener
from spamd.decision import Action
from spamd.delivery import replies
from spamd.delivery.commands import Forwarded, address_in
from spamd.delivery.hop import HopTransaction
from spamd.delivery.maildir_hop import MaildirHop
from spamd.delivery.next_hops import open_hop
from spamd.delivery.partial_delivery import PartialDeliveries
from spamd.delivery.replies import Reply
from spamd.mail.header_block import header_block
from spamd.marking.splicing import Marker
from spamd.pipeline import Pipeline
from spamd.protocols.reports import ReportReceiver
from spamd.protocols.smtp.incoming import Incoming, ReadPiece, SpoolError
from spamd.protocols.smtp.own_mail import own_login
from spamd.quarantine import LARGEST, hold
from spamd.store.records import HeldMail
from spamd.types import Envelope, FilterResult

RECIPIENT_LIMIT = 5000
# For a slow client. Then we let go of the next hop, whose few processes other mail needs.
HOLD_SECONDS, CROWDED_HOLD_SECONDS = 2.0, 0.05

_OUTCOMES = {Action.HOLD: "held", Action.REJECT: "refused"}

Tell = Callable[[Reply], Awaitable[None]]


class Relay:
    """What the transactions of one listener share."""

    def __init__(self, listener: Listener, pipeline: Pipeline) -> None:
        self.hop = open_hop(listener.next_hop or "")
        self.listener, self.pipeline = listener, pipeline
        self.reports = ReportReceiver(listener, pipeline)
        self.answers_each = listener.protocol == "lmtp"
        self.partial_deliveries = PartialDeliveries(Path(f"{pipeline.settings.database}.receipts"))


class _Recipient(Struct, eq=False):
    address: str
    argument: bytes
    answer: Reply | None = None  # to the message, once that is settled


class Transaction:
    def __init__(self, relay: Relay, peer: str, forwarded: Forwarded, crowded: bool) -> None:
        self.recipients: list[_Recipient] = []  # those that were accepted
        self._relay = relay
        self._pipeline = relay.pipeline
        self._peer = peer
        self._forwarded = forwarded
        self._delivery: HopTransaction | None = None  # once the next hop has accepted MAIL
        self._named: list[_Recipient] = []  # those that the delivery is open for
        self._patience = CROWDED_HOLD_SECONDS if crowded else HOLD_SECONDS
        self._letting_go: asyncio.TimerHandle | None = None
        self._mail_argument = b""
        self._sender = ""
        self._started = 0.0
        self._told = 0  # how many recipients an LMTP client has heard about

    async def mail(self, argument: bytes) -> Reply:
        self._mail_argument, self._sender = argument, address_in(argument)
        answer = await self._begin()
        if not answer.accepted:
            self._pipeline.log_undecided(self._envelope([]), _outcome(answer), answer)
        self._let_go_soon()
        return answer

    async def rcpt(self, argument: bytes) -> Reply:
        self._hold()
        answer = await self._rcpt(argument)
        self._let_go_soon()
        return answer

    async def _rcpt(self, argument: bytes) -> Reply:
        recipient, relay = _Recipient(address_in(argument), argument), self._relay
        if len(self.recipients) >= RECIPIENT_LIMIT:
            return replies.TOO_MANY_RECIPIENTS
        if not relay.answers_each and relay.partial_deliveries.put_off(
            self._sender, recipient.address
        ):
            return replies.SEND_SEPARATELY
        if self._relay.reports.keeps(recipient.address):
            self.recipients.append(recipient)  # only the message will show whose mail it is
            return replies.OK
        answer = await self._name(recipient)
        if answer.accepted:
            self.recipients.append(recipient)
        elif answer.cause:
            self._pipeline.log_undecided(self._envelope([recipient]), _outcome(answer), answer)
        return answer

    async def data(self, read: ReadPiece, tell: Tell) -> None:
        """Read the message to its end, whatever happens to it, and give the client its answers."""
        self._started = time.monotonic()
        with closing(Incoming(read)) as message, closing(self):
            try:
                await message.gather()
            except BaseException:
                envelope, answer = self._envelope(self.recipients), replies.CLIENT_LEFT
                self._pipeline.log_undecided(envelope, "deferred", answer)
                raise
            self._hold()
            envelope = self._whole_envelope(message.head)
            try:
                await self._serve(envelope, message, tell)
            except SpoolError as error:
                answer = replace(replies.LOCAL_TROUBLE, cause=str(error))
                self._pipeline.log_undecided(envelope, "deferred", answer, message.size)
                for _ in self.recipients if self._relay.answers_each else [None]:
                    await tell(answer)

    async def _serve(self, envelope: Envelope, message: Incoming, tell: Tell) -> None:
        if self._relay.reports.is_report(envelope):
            await self._take_report(envelope, message)
        if self._relay.answers_each:
            await self._deliver_each(envelope, message, tell)
            await self._tell_settled(tell)
        else:
            await tell(await self._deliver_to_all(envelope, message))

    def close(self) -> None:
        self._hold()
        if self._delivery:
            self._delivery.close()
        self._delivery, self._named = None, []

    def _let_go_soon(self) -> None:
        self._letting_go = asyncio.get_running_loop().call_later(self._patience, self.close)

    def _hold(self) -> None:
        if self._letting_go:
            self._letting_go.cancel()

    async def _begin(self) -> Reply:
        self._delivery = self._relay.hop.begin()
        answer = await self._delivery.mail(self._mail_argument, self._forwarded)
        if not answer.accepted:
            self.close()
        return answer

    async def _name(self, recipient: _Recipient) -> Reply:
        """To the next hop, which hears MAIL again if we had let go of it."""
        answer = replies.OK if self._delivery else await self._begin()
        if self._delivery and (answer := await self._delivery.rcpt(recipient.argument)).accepted:
            self._named.append(recipient)
        return answer

    async def _take_report(self, envelope: Envelope, message: Incoming) -> None:
        reports = self._relay.reports
        await message.spool()
        answer = await reports.take(envelope, message.head)
        defers_all = not answer.accepted and not self._relay.answers_each
        for recipient in self.recipients:
            if defers_all or reports.keeps(recipient.address):
                recipient.answer = answer

    async def _deliver_each(self, envelope: Envelope, message: Incoming, tell: Tell) -> None:
        """Answers must keep the recipients' order, so only neighbours share a copy. Each copy's
        are given before the next is begun, so that no break brings it again."""
        waiting = self._waiting()
        if not waiting:
            return
        # A Maildir is one folder, and takes one copy.
        separate = not isinstance(self._relay.hop, MaildirHop)
        envelope = replace(_for(envelope, waiting), separate_copies=separate)
        result = await self._pipeline.decide_in_turn(envelope, message.head)

        def copy_for(place: int) -> object:
            sorted_ = len(waiting) > 1 and self._pipeline.sorts_for(envelope.recipients[place])
            return place if sorted_ else result.decisions[place]

        alike = groupby(range(len(waiting)), lambda place: separate and (copy_for(place),))
        copies = [list(places) for _, places in alike]
        if len(copies) > 1:
            await message.spool()
        for places in copies:
            await self._deliver(result.only(places), [waiting[place] for place in places], message)
            await self._tell_settled(tell)

    async def _tell_settled(self, tell: Tell) -> None:
        while self._told < len(self.recipients) and (answer := self.recipients[self._told].answer):
            self._told += 1
            await tell(answer)

    async def _deliver_to_all(self, envelope: Envelope, message: Incoming) -> Reply:
        partial_deliveries, sender = self._relay.partial_deliveries, self._sender
        served = partial_deliveries.served(
            sender, [each.address for each in self._waiting()], message.head
        )
        if served:
            again = [each for each in self.recipients if each.address in served]
            for recipient in again:
                recipient.answer = replies.ALREADY_DELIVERED
            self._pipeline.log_undecided(
                _for(envelope, again), "delivered", replies.ALREADY_DELIVERED
            )
        if waiting := self._waiting():
            result = await self._pipeline.decide_in_turn(_for(envelope, waiting), message.head)
            await self._deliver(result, waiting, message)
        await message.skip()
        answers = [(each.address, each.answer) for each in self.recipients if each.answer]
        if len({answer.code // 100 for _, answer in answers}) > 1:
            partial_deliveries.note(sender, answers, message.head)
            return replies.PARTLY_DELIVERED
        if served:
            partial_deliveries.settle(sender, served, message.head)
        return (waiting and waiting[0].answer) or answers[0][1]

    async def _deliver(
        self, result: FilterResult, recipients: list[_Recipient], message: Incoming
    ) -> None:
        """Send, hold or refuse one copy. Each recipient then has an answer, and is in the log."""
        otherwise = replies.CLIENT_LEFT
        try:
            if result.decision.action is Action.HOLD:
                self.close()
                server, data = self._relay.listener.next_hop or "", await message.whole(LARGEST)
                mail = HeldMail(result.id, self._mail_argument, server, data)
                arguments = [each.argument for each in recipients]
                result = await hold(self._pipeline, result, mail, arguments)
            if own_answer := _own_answer(result):
                self.close()
                await message.skip()
                otherwise = own_answer
            else:
                await self._open_for(recipients)
                await self._send(self._pipeline.marks(result).marker(), message)
        except Exception:
            otherwise = replies.LOCAL_TROUBLE
            raise
        finally:
            self.close()
            by_outcome: dict[str, list[int]] = {}
            own_outcome = _OUTCOMES.get(result.decision.action)
            for place, recipient in enumerate(recipients):
                recipient.answer = answer = recipient.answer or otherwise
                outcome = (not answer.temporary and own_outcome) or _outcome(answer)
                by_outcome.setdefault(outcome, []).append(place)
            for outcome, places in by_outcome.items():
                reply, theirs = recipients[places[0]].answer, result.only(places)
                self._pipeline.record(theirs, outcome, reply, message.size, self._started)

    async def _open_for(self, recipients: list[_Recipient]) -> None:
        """Begin again at the next hop, unless it has been given just these recipients."""
        if recipients == self._named:
            return
        self.close()
        opening = await self._begin()
        for recipient in recipients:
            answer = await self._name(recipient) if opening.accepted else opening
            if not answer.accepted:
                recipient.answer = answer

    async def _send(self, marker: Marker, message: Incoming) -> None:
        if not self._delivery or not self._named:
            await message.skip()
            return
        async for piece, last in message.pieces():
            if not last:
                await self._delivery.write(marker.feed(piece))
                continue
            answers = await self._delivery.finish(marker.feed(piece, last=True))
            for recipient, answer in zip(self._named, answers, strict=True):
                recipient.answer = answer

    def _waiting(self) -> list[_Recipient]:
        return [each for each in self.recipients if not each.answer]

    def _whole_envelope(self, head: bytes) -> Envelope:
        envelope = self._envelope(self.recipients)
        if (login := own_login(self._forwarded, header_block(head))) is not None:
            envelope = replace(envelope, own=True, login=login)
        return envelope.at(self._relay.listener)

    def _envelope(self, recipients: list[_Recipient]) -> Envelope:
        forwarded = self._forwarded
        return Envelope(
            sender=self._sender,
            recipients=tuple(each.address for each in recipients),
            client=forwarded.client or self._peer,
            queue_id=forwarded.queue_id,
            helo=forwarded.helo,
            # Once a message is queued, a refusal is a bounce to whoever the spam claims to be from.
            may_refuse=not (forwarded.queue_id or forwarded.picked_up),
            may_hold=True,
        )


def _for(envelope: Envelope, recipients: list[_Recipient]) -> Envelope:
    return replace(envelope, recipients=tuple(each.address for each in recipients))


def _own_answer(result: FilterResult) -> Reply | None:
    """For a message that does not go on to the next hop."""
    if result.deferral:
        return replies.own_mail_deferred(result.deferral)
    if result.decision.action is Action.HOLD:
        return replies.held(result.id)
    return replies.refusal(result.id) if result.decision.action is Action.REJECT else None


def _outcome(answer: Reply) -> str:
    return "delivered" if answer.accepted else "deferred" if answer.temporary else "failed"
