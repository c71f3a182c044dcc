"""A month in one mailbox, whose owner never runs a command, taught by the rules of imap-train.

The stream is spread evenly over the month. The owner is seeded and careless: some of the filter's
mistakes are never corrected, and lie in the mailbox looking like evidence.
"""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count, pairwise

from msgspec import Struct
from msgspec.structs import replace

from spamd.decision import Decision, Reason, Verdict
from spamd.errors import NotMailError
from spamd.evaluation.feedback import FIRST_LABELLED
from spamd.evaluation.replay import Results
from spamd.evaluation.streams import Example
from spamd.feedback.imap import rules
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.store.records import pack, unpack
from spamd.store.tables.imap_state import Folder, Mailbox, Mark, Role, SyncState, TrackedMessage
from spamd.types import DAY, Envelope, LabelledMessage, ParsedMessage

WEEKS = 4
OWNER = "owner@example.org"
_FEWEST = 25  # of each class, before the month begins
_HOUR = 3600
_START = 1000 * DAY
_LENGTH = WEEKS * 7 * DAY
_RUNS_EVERY = 2 * _HOUR
_INBOX_DELAY = DAY  # the owner gets to a message within this time
_JUNK_DELAY = 5 * DAY


class Habits(Struct, frozen=True):
    """Shares of mail. What is not moved, deleted or archived stays where it was delivered."""

    missed_moved: float = 0.6
    missed_deleted: float = 0.25
    rescued: float = 0.7
    answered: float = 0.1
    archived: float = 0.2
    ham_deleted: float = 0.3


class FolderLabels(Struct):
    """Labels of one kind that stand at the end of the month."""

    label: Label
    source: Source
    right: int
    wrong: int


class Month(Struct):
    results: Results
    start: int  # so many messages came before it
    taught: list[FolderLabels]

    def weeks(self) -> list[Results]:
        size = len(self.results) - self.start
        ends = [self.start + size * week // WEEKS for week in range(WEEKS + 1)]
        return [self.results[first:last] for first, last in pairwise(ends)]


class MailStore:
    """As much of an IMAP server as the rules can see: a folder for each role, UIDs and flags."""

    def __init__(self) -> None:
        self.mailbox = Mailbox(SyncState())
        self.folders = {role: Folder(role, validity=role, next_uid=1) for role in Role}
        self._trails: dict[bytes, TrackedMessage] = {}
        self._uids: dict[tuple[Role, bytes], int] = {}

    def deliver(self, key: bytes, role: Role, tracked: TrackedMessage) -> None:
        self._trails[key] = tracked
        self.folders[role].unread.add(self._add(key, role))

    def open(self, key: bytes, role: Role, *, answer: bool = False) -> None:
        self.folders[role].unread.discard(self._uids[role, key])
        if answer:
            self.folders[role].answered.add(self._uids[role, key])

    def copy(self, key: bytes, source: Role, target: Role) -> None:
        uid = self._add(key, target)
        if self._uids[source, key] in self.folders[source].unread:
            self.folders[target].unread.add(uid)
        if self._uids[source, key] in self.folders[source].answered:
            self.folders[target].answered.add(uid)

    def expunge(self, key: bytes, role: Role) -> None:
        del self.folders[role].copies[self._uids.pop((role, key))]

    def move(self, key: bytes, source: Role, target: Role) -> None:
        self.copy(key, source, target)
        self.expunge(key, source)

    def scan(self, now: float, keep_days: float) -> list[tuple[bytes, TrackedMessage]]:
        """One run of imap-train: the labels that it gives, and those that it withdraws."""
        tracked_messages = self.mailbox.tracked_messages
        seen = {role.name: replace(f, copies=dict(f.copies)) for role, f in self.folders.items()}
        for folder in seen.values():
            for key in folder.copies.values():
                if key not in tracked_messages:
                    tracked_messages[key] = replace(self._trails[key])
        rules.follow(self.mailbox, seen, now, keep_days)
        owed = rules.owed(self.mailbox)
        for key, tracked in owed:
            tracked.owed, tracked.identity = False, key if tracked.label else b""
        return owed

    def _add(self, key: bytes, role: Role) -> int:
        folder = self.folders[role]
        uid = self._uids[role, key] = folder.next_uid
        folder.copies[uid] = key
        folder.next_uid += 1
        return uid


def live_a_month(
    pipeline: Pipeline,
    messages: Iterable[Example],
    size: int,
    keep_days: float,
    habits: Habits | None = None,
    sources: frozenset[Source] = frozenset(Source),
) -> Month:
    """The first messages are there, sorted, before it begins. Of the labels that the rules give
    after that, only those from `sources` are taught."""
    home = _Home(pipeline, keep_days, habits or Habits())
    envelope = Envelope(recipients=(OWNER,))
    before: Counter[Label] = Counter()
    rows = []
    for place, message in enumerate(messages):
        start = before.total()
        if start < FIRST_LABELLED or min(before[label] for label in Label) < _FEWEST:
            before[message.label] += 1
            home.receive(message, None, _START - DAY)
            decision = Decision(Reason.UNTRAINED)
        else:
            if place == start:
                home.begin(sources)
            now = _START + _LENGTH * (place - start) / (size - start)
            home.catch_up(now)
            result = pipeline.decide(envelope, message.parsed)
            pipeline.record(result, "delivered")
            home.receive(message, decision := result.decision, now)
        is_spam, tagged = message.label is Label.SPAM, decision.tagged
        rows.append(
            (is_spam, decision.log_odds, tagged, False, bool(decision.unscored), message.arrived)
        )
    if len(rows) == before.total():
        raise NotMailError(
            f"no mail is left for the month, which starts after {FIRST_LABELLED} messages "
            f"and {_FEWEST} of each class"
        )
    return Month(Results.of(rows), before.total(), home.taught())


class _Home:
    def __init__(self, pipeline: Pipeline, keep_days: float, habits: Habits) -> None:
        self._pipeline, self._keep_days, self._habits = pipeline, keep_days, habits
        self._store = MailStore()
        self._chance = random.Random(0)
        self._mail: dict[bytes, tuple[Label, bytes, bytes]] = {}  # truth, identity and excerpt
        self._standing: dict[bytes, tuple[Label | None, Source]] = {}
        self._plans: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def begin(self, sources: frozenset[Source]) -> None:
        self._run(_START, frozenset(Source))
        for time in range(_START + _RUNS_EVERY, _START + _LENGTH, _RUNS_EVERY):
            self._plan(time, partial(self._run, time, sources))

    def _plan(self, time: float, act: Callable[[], None]) -> None:
        heapq.heappush(self._plans, (time, next(self._order), act))

    def catch_up(self, now: float) -> None:
        while self._plans and self._plans[0][0] <= now:
            heapq.heappop(self._plans)[2]()

    def receive(self, message: Example, decision: Decision | None, now: float) -> None:
        key, truth = len(self._mail).to_bytes(4), message.label
        self._mail[key] = truth, message.parsed.identity, pack(message.parsed.excerpt)
        if not decision:
            role = Role.JUNK if truth is Label.SPAM else Role.ARCHIVE
            self._store.deliver(key, role, TrackedMessage(now))
            return
        tagged = decision.tagged
        marks = {Verdict.HAM: Mark.CLEAN, Verdict.UNSURE: Mark.UNSURE}
        mark = Mark.NONE if decision.unscored else marks.get(decision.verdict, Mark.SPAM)
        self._store.deliver(
            key, Role.JUNK if tagged else Role.INBOX, TrackedMessage(now, mark=mark, delivered=now)
        )
        # Two draws for every message, so that the owner is the same whatever the verdicts.
        delay, lot = self._chance.random(), self._chance.random()
        if not tagged:
            self._plan(now + delay * _INBOX_DELAY, partial(self._handle, key, truth, lot))
        elif truth is Label.HAM and lot < self._habits.rescued:
            self._plan(
                now + delay * _JUNK_DELAY, partial(self._store.move, key, Role.JUNK, Role.INBOX)
            )

    def _handle(self, key: bytes, truth: Label, lot: float) -> None:
        habits = self._habits
        if truth is Label.HAM:
            self._store.open(key, Role.INBOX, answer=lot > 1 - habits.answered)
            target, sorted_away, deleted = Role.ARCHIVE, habits.archived, habits.ham_deleted
        else:
            target, sorted_away, deleted = Role.JUNK, habits.missed_moved, habits.missed_deleted
        if lot < sorted_away + deleted:
            self._store.move(key, Role.INBOX, target if lot < sorted_away else Role.TRASH)

    def _run(self, now: float, sources: frozenset[Source]) -> None:
        labels = []
        for key, tracked in self._store.scan(now, self._keep_days):
            if tracked.source in sources:
                _, identity, excerpt = self._mail[key]
                known = ParsedMessage(identity, unpack(excerpt))
                labels.append(LabelledMessage(known, tracked.label, OWNER, tracked.source))
                self._standing[key] = tracked.label, tracked.source
        if labels:
            self._pipeline.trainer.add_labels(labels)

    def taught(self) -> list[FolderLabels]:
        tally = Counter(
            (*given, given[0] is self._mail[key][0]) for key, given in self._standing.items()
        )
        kinds = [
            FolderLabels(label, source, tally[label, source, True], tally[label, source, False])
            for source in reversed(Source)
            for label in Label
        ]
        return [kind for kind in kinds if kind.right or kind.wrong]
