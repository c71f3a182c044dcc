"""The one door to the filter. Every listener and command judges and teaches through it."""

import hmac
import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from spamd.config import Costs, Settings
from spamd.config.users import Directory
from spamd.deadline import Deadline, DeadlinePassed
from spamd.errors import PyspamdError
from spamd.judge import GTUBE, Judge
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Facts
from spamd.mail.mailboxes import find_date
from spamd.mail.read import read_excerpt, read_message
from spamd.model.evidence import Clue, gather_clues
from spamd.model.model import Model
from spamd.model.verdict import Ruling
from spamd.model.view import View
from spamd.senders.look_alikes import Familiar
from spamd.senders.sent import SentReader
from spamd.senders.vetting import Vetter
from spamd.store import history, ledger, search
from spamd.store.correspondents import AddressBooks
from spamd.store.database import reading
from spamd.store.facts import delivered_facts
from spamd.store.files import SiteFiles
from spamd.store.link import WriterLink, reach_writer
from spamd.store.reader import ModelReader
from spamd.store.recorder import Recorder
from spamd.store.records import (
    Arrival,
    Known,
    Label,
    Outcome,
    Sent,
    Source,
    Teaching,
    Undo,
    pack,
)
from spamd.store.search import Entry, Query, Taught
from spamd.store.status import Status, read_status
from spamd.store.study import give_way
from spamd.store.writer import Writer
from spamd.tokens.domains import domain_of
from spamd.tokens.tokeniser import tokenise_batch
from spamd.transit import Envelope, Judgement, arrival_of, storable

__all__ = [
    "GTUBE",
    "Clue",
    "Entry",
    "Envelope",
    "Explanation",
    "Filter",
    "Judgement",
    "Known",
    "Label",
    "Lesson",
    "Outcome",
    "Query",
    "Source",
    "Status",
    "Taught",
    "Undo",
    "warm_up",
]

log = logging.getLogger(__name__)

_DEADLINE_SECONDS = 5.0
_LESSONS_AT_ONCE = 200
_SENT_AT_ONCE = 5000
_ID_LETTERS = b"0123456789abcdefghjkmnpqrstvwxyz" * 8  # none that is easily misread
_ID_LENGTH = 12


class Lesson(Struct):
    message: bytes | Known
    label: Label | None  # None forgets
    user: str = ""
    source: Source = Source.COMMAND


class Explanation(Struct):
    ruling: Ruling
    clues: list[Clue]
    families: dict[str, float]
    base: float  # with the families' weights, adds up to the log odds
    label: Label | None  # of this very message
    costs: Costs  # the user's
    facts: Facts


class Filter:
    """Synchronous, and for one thread. Nothing is opened until it is needed."""

    def __init__(self, settings: Settings, *, daemon: bool = False, scratch: bool = False) -> None:
        """A scratch filter starts empty, lives in memory and never touches the database."""
        self._settings = settings
        self._files = SiteFiles.of(settings)
        self._daemon = daemon
        self._users = Directory(settings)
        self._reader = ModelReader(self._files, daemon)
        self._scratch = Writer(None, settings.retention) if scratch else None
        self._recorder: Recorder | None = None
        self._books = AddressBooks(None if scratch else self._files.database)
        self._sent = SentReader(settings, self._users)
        self.vetter = Vetter(settings, self._users, self._books)
        self._judge = Judge(self._users, self.vetter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._books.close()
        if self._recorder:
            self._recorder.close()
        if self._scratch:
            self._scratch.close()

    def judge(self, envelope: Envelope, message: bytes | Known) -> Judgement:
        """Mail in transit. Never raises: trouble of our own leaves the message unscored."""
        id = random.randbytes(_ID_LENGTH).translate(_ID_LETTERS).decode()
        users = [self.user_of(recipient) for recipient in envelope.recipients] or [""]
        judgement = Judgement(id, ())
        why = "own" if envelope.own else "pass-through" if self._settings.pass_through else ""
        try:
            if not why:
                with Deadline(_DEADLINE_SECONDS):
                    self._score(envelope, message, users, judgement)
            elif envelope.own and isinstance(message, bytes) and not self._settings.pass_through:
                judgement.sent = self._read_own(envelope, message)
        except DeadlinePassed:
            why = "deadline"
        except Exception as error:
            log.error("%s is unscored: %r", id, error, exc_info=not isinstance(error, PyspamdError))
            why = "error"
        if why:
            judgement.rulings = (Ruling(unscored=why),) * len(users)
        return judgement

    def will_score(self, envelope: Envelope) -> bool:
        users = map(self.user_of, envelope.recipients or ("",))
        return not envelope.own and not all(map(self._users.opted_out, users))

    def record(self, envelope: Envelope, judgement: Judgement, outcome: str) -> None:
        """Enter a judged message in the history. Never waits or raises."""
        try:
            if arrival := self._arrival(envelope, judgement, outcome):
                if self._scratch:
                    self._scratch.record([arrival])
                else:
                    self._recorder = self._recorder or Recorder(self._files)
                    self._recorder.add(arrival)
        except Exception:
            log.exception("%s is missing from the history", judgement.id)

    def check(self, message: bytes | Known, user: str = "") -> Ruling:
        return self.check_batch([message], user)[0]

    def check_batch(self, messages: list[bytes | Known], user: str = "") -> list[Ruling]:
        """A stage at a time, which keeps each stage's code in the processor's cache."""
        user, model = self.user_of(user), self._model()
        readers, excerpts = [self._judge.names(model, user)], list(map(_excerpt, messages))
        excerpts = [self.vetter.vetted(excerpt, readers, model) for excerpt in excerpts]
        tokens = tokenise_batch(excerpts, model.salt)
        views = [View(model, *pair) for pair in zip(excerpts, tokens, strict=True)]
        return [self._judge.find(view, user).ruling for view in views]

    def explain(self, message: bytes | Known, user: str = "") -> Explanation:
        known, user, model = _known(message), self.user_of(user), self._model()
        excerpt, names, label = known.excerpt, self._judge.names(model, user), None
        if not self._scratch:
            with reading(self._files) as db:
                label = ledger.label_of(db, known.identity, names) if db else None
                if db and not excerpt.facts and self._settings.senders.uses_dns:
                    excerpt = replace(excerpt, facts=delivered_facts(db, known.identity))
        view = self._judge.view(model, excerpt, [user])
        finding = self._judge.find(view, user)
        base, clues = (0.0, []) if finding.ruling.unscored else gather_clues(view, finding)
        families: dict[str, float] = {}
        for clue in clues:
            families[clue.family] = families.get(clue.family, 0) + clue.weight
        costs, facts = self._users.costs_of(user), view.excerpt.facts or Facts()
        return Explanation(finding.ruling, clues, families, base, label, costs, facts)

    def recall(self, id: str) -> Known | None:
        """The message that was given this ID, if history has it."""
        with reading(self._files) as db:
            return history.recall(db, id.lower()) if db else None

    def history(self, query: Query) -> list[Entry]:
        with reading(self._files) as db:
            return search.find_deliveries(db, self._resolved(query)) if db else []

    def labels(self, query: Query) -> list[Taught]:
        with reading(self._files) as db:
            return search.find_labels(db, self._resolved(query)) if db else []

    def count_labels(self, query: Query) -> int:
        """Those that `undo` would take back."""
        with reading(self._files) as db:
            return search.count_labels(db, self._resolved(query, self.mailbox_of)) if db else 0

    def learn(
        self, lessons: Iterable[Lesson], progress: Callable[[int, int], None] | None = None
    ) -> Counter[Outcome]:
        """On return the labels are durable, and count for the next message scored."""
        outcomes: Counter[Outcome] = Counter()
        with self._writer() as writer:
            beside_mail = isinstance(writer, WriterLink)
            teachings = (self._teaching(lesson, beside_mail) for lesson in lessons)
            while batch := list(islice(teachings, _LESSONS_AT_ONCE)):
                outcomes.update(writer.teach(batch))
            _study(writer, progress)
        return outcomes

    def learn_sent(self, messages: Iterable[bytes], user: str = "") -> int:
        """Learn whom a user writes to; with none, each message's author. Returns how many told."""
        user, count = self.user_of(user), 0
        found = (self._sent.read(one, user, find_date(one) or time.time()) for one in messages)
        arrivals = map(Arrival.of_own, filter(None, found))
        while batch := list(islice(arrivals, _SENT_AT_ONCE)):
            with self._writer() as writer:
                writer.record(batch)
            count += len(batch)
        return count

    def undo(self, undo: Undo, progress: Callable[[int, int], None] | None = None) -> int:
        """Returns how many labels were taken back or put back.

        Aliases are not followed: the address of one who has left often leads to a colleague.
        """
        names = [None] if undo.user is None else self._users.names_of(self.mailbox_of(undo.user))
        with self._writer() as writer:
            count = sum(writer.undo(replace(undo, user=name)) for name in names)
            _study(writer, progress)
        return count

    def user_of(self, address: str) -> str:
        """The one name of the person behind an address, an alias or a login."""
        return self._users.user_of(storable(address))

    def mailbox_of(self, address: str) -> str:
        return self._users.mailbox_of(storable(address))

    def sign(self, content: bytes) -> bytes:
        """A digest that only this site can make. Raises PyspamdError if the model is not there."""
        return hmac.digest(self._model().salt.to_bytes(8), content, "sha256")

    def create(self) -> None:
        self.learn([])

    def status(self) -> Status:
        return read_status(self._files, self._model())

    def _model(self) -> Model:
        return self._scratch.model if self._scratch else self._reader.model()

    @contextmanager
    def _writer(self) -> Iterator[Writer | WriterLink]:
        if self._scratch:
            yield self._scratch
            return
        with closing(reach_writer(self._files, self._settings.retention)) as writer:
            yield writer
        self._reader = ModelReader(self._files, self._daemon)

    def _score(
        self, envelope: Envelope, message: bytes | Known, users: list[str], judgement: Judgement
    ) -> None:
        """Fills in the judgement as it goes, so that a failure leaves what was read."""
        rulings = dict.fromkeys(users, Ruling(unscored="opted-out"))
        if filtered := [user for user in rulings if not self._users.opted_out(user)]:
            judgement.known = known = _known(message)
            view = self._judge.view(self._model(), known.excerpt, filtered, envelope.client)
            judgement.known = Known(known.identity, view.excerpt)
            found, judgement.spared = self._judge.rulings(view, filtered, envelope)
            rulings |= found
            if view.model.trained and GTUBE not in known.excerpt.text:
                judgement.score = view.score
        judgement.rulings = tuple(rulings[user] for user in users)

    def _read_own(self, envelope: Envelope, message: bytes) -> Sent | None:
        """Bounces and notices have no sender. Without an envelope, the headers have to do."""
        if envelope.client and not envelope.sender:
            return None
        user = self.user_of(envelope.login or envelope.sender)
        recipients = envelope.recipients if envelope.client else ()
        return self._sent.read(message, user, time.time(), recipients)

    def _resolved(self, query: Query, name_of: Callable[[str], str] | None = None) -> Query:
        texts = {name: storable(getattr(query, name)) for name in Query.TEXTS}
        user = query.user and (name_of or self.user_of)(query.user)
        return replace(query, **texts, user=user, login=user and self._users.names_of(user)[-1])

    def _teaching(self, lesson: Lesson, polite: bool = False) -> Teaching:
        if polite:
            give_way()
        known, user = _known(lesson.message), self.user_of(lesson.user)
        excerpt = self.vetter.vetted(known.excerpt, [self._users.names_of(user)], None)
        return Teaching(known.identity, pack(excerpt), lesson.label, user, lesson.source)

    def _arrival(self, envelope: Envelope, judgement: Judgement, outcome: str) -> Arrival | None:
        return arrival_of(envelope, judgement, outcome, self._settings.retention, self.user_of)


def warm_up() -> None:
    """Load what commands load only when they need it, so that no message waits for that."""
    Familiar(frozenset({domain_of("example.org")})).resembled_by("exemple.org")


def _study(writer: Writer | WriterLink, progress: Callable[[int, int], None] | None) -> None:
    total = 0
    while left := writer.study():
        total = max(total, left)
        if progress:
            progress(total - left, total)


def _known(message: bytes | Known) -> Known:
    return message if isinstance(message, Known) else Known(*read_message(message))


def _excerpt(message: bytes | Known) -> Excerpt:
    return message.excerpt if isinstance(message, Known) else read_excerpt(message)
