"""The one way of a message: decide, mark and record. Every entry point goes through it."""

import logging
import random
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cached_property
from typing import Any, Self
lazy import asyncio
lazy from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from spamd import clamd
from spamd.categories.user_model import Sorting, UserModel
from spamd.config import Costs, Settings
from spamd.deadline import Deadline, DeadlinePassed
from spamd.decision import Decision, Reason
from spamd.delivery.replies import Reply
from spamd.errors import PyspamdError
from spamd.mail.attachments.files import AttachedFile, add_attachments
from spamd.mail.attachments.helpers import WAIT_SECONDS, open_files
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Facts
from spamd.mail.header_block import header_block
from spamd.mail.other_filters import marked_as_spam
from spamd.mail.read import read_excerpt, start_reading
from spamd.marking.categories import category_fields
from spamd.marking.headers import SHADOW_MARKING, Marking, Marks
from spamd.marking.signature import NOTICE_ID, HeaderSigner
from spamd.model.evidence import Clue, gather_clues
from spamd.model.labels import Label
from spamd.model.scored_message import ScoredMessage
from spamd.policy.lists import ListMatch
from spamd.policy.order import GTUBE, Policy
from spamd.policy.outbound import SPAMMY, OutboundGuard, as_submitted
from spamd.policy.reasons import why
from spamd.store.queries.status import Status, read_status
from spamd.store.queries.stored import Queries
from spamd.store.tables.outgoing import Outgoing
from spamd.training.trainer import Trainer
from spamd.types import Envelope, FilterResult, ParsedMessage, parsed

log = logging.getLogger(__name__)

# Takes the outcome, the reply that the client got, the size and the seconds that it waited.
LogLine = Callable[[Envelope, FilterResult | None, str, Reply | None, int, float], None]

type Later = Coroutine[Any, Any, FilterResult]

_DEADLINE_SECONDS = 5.0
_HELPERS = 3  # in each worker
_ID_LETTERS = b"0123456789abcdefghjkmnpqrstvwxyz" * 8  # none that is easily misread
_ID_LENGTH = 12
_NO_ENVELOPE = Envelope()


class Explanation(Struct):
    decision: Decision
    log_odds: float  # by the model alone, before any list or override
    clues: list[Clue]
    families: dict[str, float]
    base: float  # with the families' weights, adds up to the decision's log odds
    label: Label | None  # of this very message
    costs: Costs  # the user's
    facts: Facts


class Pipeline:
    """For one thread. Nothing is opened until it is needed."""

    def __init__(
        self,
        settings: Settings,
        *,
        daemon: bool = False,
        in_memory: bool = False,
        log_line: LogLine | None = None,
    ) -> None:
        """One that is `in_memory` starts empty, and never touches the database."""
        self.settings = settings
        self.trainer = trainer = Trainer(settings, daemon=daemon, in_memory=in_memory)
        self.users, self.sender_checks = trainer.users, trainer.sender_checks
        self.categories = trainer.categories
        self.queries = Queries(settings, self.users)
        self.marking = Marking(settings.headers, settings.subject_tag)
        self.signer = HeaderSigner(trainer.sign, self.marking.names)
        self._policy = Policy(settings, self.users, self.sender_checks, trainer.stored_entries)
        self.outgoing = Outgoing(None if in_memory else self.queries.files)
        self.outbound = OutboundGuard(settings, self.users, self.sender_checks, self.outgoing)
        self._in_memory, self._log_line = in_memory, log_line

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.outgoing.close()
        self.trainer.close()

    def decide(self, envelope: Envelope, message: bytes | ParsedMessage) -> FilterResult:
        """Mail in transit, for a command. Never raises: our own trouble leaves it unscored."""
        return self._decide(envelope, message, None)

    def decide_soon(self, envelope: Envelope, message: bytes) -> FilterResult | Later:
        """As `decide`, for a listener. Most mail waits for nothing, and is spared a task."""
        if not self._is_scored(envelope):
            return self.decide(envelope, message)
        try:
            with Deadline(_DEADLINE_SECONDS):
                identity, excerpt, files = start_reading(message)
        except (Exception, DeadlinePassed) as error:
            result = _failed(FilterResult(_new_id(), envelope), error)
            return _unscored(result, Reason.OWN) if envelope.own else result
        found, settings = ParsedMessage(identity, excerpt), self.settings
        asks = not envelope.own and (settings.senders.uses_dns or settings.clamd)
        if asks or any(one.opened for one in files):
            return self._decide_later(envelope, message, found, files)
        if files:
            add_attachments(excerpt, open_files(files))
        return self._decide(envelope, message, found)

    async def decide_in_turn(self, envelope: Envelope, message: bytes) -> FilterResult:
        result = self.decide_soon(envelope, message)
        return result if isinstance(result, FilterResult) else await result

    async def _decide_later(
        self, envelope: Envelope, message: bytes, found: ParsedMessage, files: list[AttachedFile]
    ) -> FilterResult:
        """Other mail flows while the helpers, the DNS and the virus scanner answer."""
        settings, excerpt = self.settings, found.excerpt
        scans = settings.clamd and not envelope.own
        scanning = scans and asyncio.create_task(clamd.scan(settings, message, excerpt))
        try:
            if files:
                deadline, loop = time.monotonic() + WAIT_SECONDS, asyncio.get_running_loop()
                opened = await loop.run_in_executor(self._threads, open_files, files, deadline)
                add_attachments(excerpt, opened)
            if settings.senders.uses_dns and not envelope.own:
                await self.sender_checks.ask_dns(envelope, message, excerpt)
        except Exception:
            log.exception("%a goes on without its attachments or the DNS", envelope.queue_id)
        scan = await scanning if scanning else ""
        return replace(self._decide(envelope, message, found), scan=scan)

    def _decide(
        self, envelope: Envelope, message: bytes | ParsedMessage, ahead: ParsedMessage | None
    ) -> FilterResult:
        """`ahead` is the same message, where it has been read already."""
        result = FilterResult(_new_id(), envelope)
        raw = message if isinstance(message, bytes) else b""
        try:
            if self.settings.pass_through:
                return _unscored(result, Reason.OWN if envelope.own else Reason.PASS_THROUGH)
            if envelope.own:
                result.sent = self.trainer.sent_reader.in_transit(envelope, raw)
                return self._guard(_unscored(result, Reason.OWN), ahead or message)
            self.trainer.upgrade()  # which may take longer than a message is given
            with Deadline(_DEADLINE_SECONDS):
                self._score(result, ahead or message)
                return self._heed_marks(result, header_block(raw))
        except (Exception, DeadlinePassed) as error:
            return _failed(result, error)

    def _guard(self, result: FilterResult, message: bytes | ParsedMessage) -> FilterResult:
        """Our own users' mail is scored only to stop a hijacked account. Nothing of it is kept."""
        envelope = result.envelope
        if not (envelope.login or envelope.sender):
            return result
        try:
            with Deadline(_DEADLINE_SECONDS):
                scored = ScoredMessage(
                    self.trainer.model(),
                    as_submitted(parsed(message).excerpt),
                    self.settings.starter,
                )
                log_odds = scored.predict(()).log_odds
                result.deferral = self.outbound.admit(result.id, envelope, scored, log_odds) or ""
        except (Exception, DeadlinePassed) as error:
            known = isinstance(error, PyspamdError)
            log.error("%s goes out unchecked: %r", result.id, error, exc_info=not known)
            return result
        result.decisions = (Decision(Reason.OWN, log_odds=log_odds),) * len(result.decisions)
        result.sent = None if log_odds > SPAMMY else result.sent
        return result

    def is_dangerous(self, excerpt: Excerpt) -> bool:
        return self._policy.dangers.of(excerpt) is not None

    def _is_scored(self, envelope: Envelope) -> bool:
        """Nothing is opened or disclosed of mail that is not."""
        if self.settings.pass_through or envelope.own:
            return not self.settings.pass_through
        opts_out = self.settings.users.opt_out
        return not (opts_out and all(map(self.users.opted_out, self._recipients(envelope))))

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(_HELPERS)

    def _scan(self, message: bytes | ParsedMessage, excerpt: Excerpt) -> str:
        if not self.settings.clamd or self._in_memory or not isinstance(message, bytes):
            return ""
        return asyncio.run(clamd.scan(self.settings, message, excerpt))

    def marks(self, result: FilterResult) -> Marks:
        """For a copy that all of the result's recipients get."""
        decision, envelope = result.decision, result.envelope
        marking = SHADOW_MARKING if envelope.shadow else self.marking
        marks = marking.marks(decision, result.id, result.scan)
        good = not (decision.tagged or decision.unscored or envelope.shadow)
        if good and result.message and self.categories.exist:
            user, *others = set(self._recipients(envelope))
            if not others:
                marks.fields[:0] = category_fields(self.sorting(result.message.excerpt, user))
        # A trial's verdict, or the lack of one, must not keep a later listener from filtering.
        if result.message and not (decision.unscored or envelope.shadow or envelope.rescore):
            marks.fields = self.signer.signed(result.message, marks.fields)
        return marks

    def sorting(self, excerpt: Excerpt, user: str) -> Sorting:
        """Never raises: with any trouble, the mail stays in the Inbox."""
        try:
            model = self._category_model(user)
            return model.sort(excerpt) if model else Sorting()
        except Exception as error:
            log.error("mail for %a is not sorted: %r", user, error)
            return Sorting()

    def sorts_for(self, recipient: str) -> bool:
        with suppress(Exception):  # `sorting` reports it
            return self._category_model(recipient) is not None
        return False

    def _category_model(self, recipient: str) -> UserModel | None:
        if self._in_memory or not (recipient and self.categories.exist):
            return None
        names = self.users.names_of(self.users.user_of(recipient))
        return next(filter(None, map(self.categories.model_of, names)), None)

    def record(
        self,
        result: FilterResult,
        outcome: str,
        reply: Reply | None = None,
        size: int = 0,
        started: float = 0.0,
    ) -> None:
        """Enter one copy in the log and the history. Never raises, nor waits in the daemon."""
        seconds = started and time.monotonic() - started
        if self._log_line:
            self._log_line(result.envelope, result, outcome, reply, size, seconds)
        try:
            self.trainer.record(result, outcome, seconds)
        except Exception:
            log.exception("%s is missing from the history", result.id)

    def log_undecided(self, envelope: Envelope, outcome: str, reply: Reply, size: int = 0) -> None:
        """For a transaction that ended without a decision."""
        if self._log_line:
            self._log_line(envelope, None, outcome, reply, size, 0.0)

    def check(self, message: bytes | ParsedMessage, user: str = "") -> Decision:
        return self.check_batch([message], user)[0]

    def check_batch(self, messages: list[bytes | ParsedMessage], user: str = "") -> list[Decision]:
        """A stage at a time, which keeps each stage's code in the processor's cache."""
        user, model = self.users.user_of(user), self.trainer.model()
        readers = [self._policy.names(model, user)]
        excerpts = [
            read_excerpt(one) if isinstance(one, bytes) else one.excerpt for one in messages
        ]
        for message, excerpt in zip(messages, excerpts, strict=True):
            self._scan(message, excerpt)
        excerpts = [self.sender_checks.with_facts(one, readers, model) for one in excerpts]
        scored = ScoredMessage.of_each(model, excerpts, self.settings.starter)
        return [
            self._policy.decide(one, user, self._stored_envelope(message, user))
            for one, message in zip(scored, messages, strict=True)
        ]

    def explain(self, message: bytes | ParsedMessage, user: str = "") -> Explanation:
        user, model, label = self.users.user_of(user), self.trainer.model(), None
        envelope, given, message = self._stored_envelope(message, user), message, parsed(message)
        self._scan(given, message.excerpt)
        excerpt, names = message.excerpt, self._policy.names(model, user)
        if not self._in_memory:
            label, facts = self.queries.label_and_facts(message.identity, names)
            if not excerpt.facts and self.settings.senders.uses_dns:
                excerpt = replace(excerpt, facts=facts)
        excerpt = self.sender_checks.with_facts(excerpt, [names], model)
        scored = ScoredMessage(model, excerpt, self.settings.starter)
        decision, prediction = self._policy.decide(scored, user, envelope), scored.predict(names)
        base, clues = (0.0, []) if decision.unscored else gather_clues(scored, prediction)
        if not decision.unscored and (moved := decision.log_odds - prediction.log_odds):
            moved = decision.log_odds - base - sum(clue.weight for clue in clues)
            clues.insert(0, Clue("override", why(decision), moved > 0, moved < 0, moved))
        families: dict[str, float] = {}
        for clue in clues:
            families[clue.family] = families.get(clue.family, 0) + clue.weight
        costs, facts = self.users.costs_of(user), scored.excerpt.facts or Facts()
        return Explanation(
            decision, prediction.log_odds, clues, families, base, label, costs, facts
        )

    def list_match(self, message: bytes | ParsedMessage, user: str = "") -> ListMatch | None:
        """The allow or deny entry that decides such mail, whatever it is labelled."""
        if not self._policy.lists:
            return None
        user, message = self.users.user_of(user), parsed(message)
        names, excerpt = self.users.names_of(user) if user else [], message.excerpt
        facts = excerpt.facts or self.queries.label_and_facts(message.identity, names)[1]
        excerpt = self.sender_checks.with_facts(replace(excerpt, facts=facts), [names], None)
        return self._policy.lists.match(names, excerpt, self._stored_envelope(message, user))[0]

    def status(self) -> Status:
        return read_status(self.queries.files, self.trainer.model(), self.settings.starter)

    def _recipients(self, envelope: Envelope) -> list[str]:
        return [self.users.user_of(recipient) for recipient in envelope.recipients] or [""]

    def _score(self, result: FilterResult, given: bytes | ParsedMessage) -> None:
        """Fills in the result as it goes, so that a failure leaves what was read."""
        envelope, users = result.envelope, self._recipients(result.envelope)
        if not (filtered := [one for one in dict.fromkeys(users) if not self.users.opted_out(one)]):
            _unscored(result, Reason.OPTED_OUT)
            return
        result.message = message = parsed(given)
        result.scan = self._scan(given, message.excerpt)
        model = (stand_in := self.trainer.stand_in()) or self.trainer.model()
        readers = [self._policy.names(model, user) for user in filtered]
        excerpt = self.sender_checks.with_facts(message.excerpt, readers, model, envelope.client)
        result.message = replace(message, excerpt=excerpt)
        scored = ScoredMessage(model, excerpt, self.settings.starter)
        result.decisions = self._policy.decide_all(scored, users, envelope)
        if scored.has_verdict and not stand_in and GTUBE not in excerpt.text:
            result.scores, result.starter = scored.scores, self.settings.starter

    def _heed_marks(self, result: FilterResult, headers: bytes) -> FilterResult:
        """Mail that has been here before keeps its ID and its marks."""
        envelope = result.envelope
        earlier = result.message and self.signer.earlier_id(result.message, headers)
        if earlier and (earlier == NOTICE_ID or not envelope.rescore):
            return _unscored(FilterResult(earlier, envelope), Reason.SEALED)
        if envelope.shadow:
            result.other_verdict = Label.SPAM if marked_as_spam(headers) else Label.HAM
        return result

    def _stored_envelope(self, message: bytes | ParsedMessage, user: str) -> Envelope:
        """Of a message from the history, where a list may name its sender or client."""
        if (
            self._in_memory
            or isinstance(message, bytes)
            or not (self._policy.lists or self._policy.rules)
        ):
            return _NO_ENVELOPE
        return self.queries.envelope_of(message.identity, user) or _NO_ENVELOPE


def _new_id() -> str:
    return random.randbytes(_ID_LENGTH).translate(_ID_LETTERS).decode()


def _failed(result: FilterResult, error: BaseException) -> FilterResult:
    if isinstance(error, DeadlinePassed):
        return _unscored(result, Reason.DEADLINE)
    log.error("%s is unscored: %r", result.id, error, exc_info=not isinstance(error, PyspamdError))
    return _unscored(result, Reason.ERROR)


def _unscored(result: FilterResult, reason: Reason) -> FilterResult:
    result.decisions = (Decision(reason),) * (len(result.envelope.recipients) or 1)
    return result
