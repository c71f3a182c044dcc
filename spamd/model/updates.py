"""What the model holds of each label: with the message's excerpt, enough to take it out again."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from spamd.model.labels import SITE, Basis, UserLabel

_LABELS_TO_JUDGE = 5
_DOUBTED_SHARE = 0.4


class Scope(IntEnum):
    """Whose token sums hold the message."""

    NOBODY = 0
    OWN = 1
    SHARED = 2


class Revisit(Struct, array_like=True, gc=False):
    """How learning one message changed the step of another."""

    message: int
    user: str
    before: int
    after: int


class Update(Struct, gc=False):
    message: int
    label: UserLabel
    scope: Scope
    size: int  # of its step
    doubted: bool  # the site's model was all but sure of the opposite
    warns: bool  # it is a report that counts against near-duplicates for other users too
    starter: float  # the message's log odds by the starter
    arrived: bool  # it came through the filter, and not only from a mailbox
    first_score: float | None  # the site's, before it was learned; None if that had no opinion yet
    time: float
    sender: int = 0  # the key of the row that its correction of a sender counts in
    revisits: list[Revisit] = []


class Updates:
    """Every update, found by message, at random, or through its user."""

    def __init__(self, updates: list[Update]) -> None:
        self.by_message: dict[int, list[Update]] = {}  # oldest first
        self.changed: set[int] = set()
        self.labels: Counter[bool] = Counter()  # by whether they say spam
        self.given_by: Counter[str] = Counter()
        self.shared_by: Counter[str] = Counter()
        self.private: defaultdict[str, dict[int, Update]] = defaultdict(dict)  # oldest first
        self.presumed: dict[int, Update] = {}
        self.of_sender: defaultdict[int, list[Update]] = defaultdict(list)
        self._doubted: Counter[str] = Counter()
        self._shared: list[Update] = []
        self._place: dict[int, int] = {}  # of each message among the shared updates
        for update in updates:
            self.add(update)
        self.changed.clear()

    def __iter__(self) -> Iterator[Update]:
        return (update for updates in self.by_message.values() for update in updates)

    def add(self, update: Update) -> None:
        self.by_message.setdefault(update.message, []).append(update)
        self._count(update, 1)
        if update.scope is Scope.OWN:
            self.private[update.label.user][update.message] = update
        elif update.scope is Scope.SHARED:
            self._place[update.message] = len(self._shared)
            self._shared.append(update)
        if update.label.basis is Basis.PRESUMED:
            self.presumed[update.message] = update
        if update.sender:
            self.of_sender[update.sender].append(update)

    def remove(self, update: Update) -> None:
        self.by_message[update.message].remove(update)
        if not self.by_message[update.message]:
            del self.by_message[update.message]
        self._count(update, -1)
        if update.scope is Scope.OWN:
            del self.private[update.label.user][update.message]
        elif update.scope is Scope.SHARED:
            place, last = self._place[update.message], self._shared[-1]
            self._shared[place], self._place[last.message] = last, place
            del self._shared[-1], self._place[update.message]
        self.presumed.pop(update.message, None)
        if update.sender:
            self.of_sender[update.sender].remove(update)

    def beside(self, update: Update, rng: random.Random, count: int) -> list[Update]:
        """Some drawn at random from the same sums as this one."""
        if update.scope is Scope.SHARED:
            return self.sample_shared(rng, count)
        return rng.choices(list(self.private[update.label.user].values()), k=count)

    def sample_shared(self, rng: random.Random, count: int) -> list[Update]:
        return rng.choices(self._shared, k=count)

    def trusted(self, user: str) -> bool:
        """False for someone who keeps contradicting everyone else's labels."""
        given = self.given_by[user]
        if user == SITE or given < _LABELS_TO_JUDGE:
            return True
        return self._doubted[user] <= _DOUBTED_SHARE * given

    def _count(self, update: Update, sign: int) -> None:
        user = update.label.user
        self.changed.add(update.message)
        if update.label.basis is Basis.PRESUMED:
            return
        self.labels[update.label.is_spam] += sign
        self.given_by[user] += sign
        self._doubted[user] += sign * update.doubted
        self.shared_by[user] += sign * (update.scope is Scope.SHARED)
        if not self.given_by[user]:
            del self.given_by[user], self.shared_by[user], self._doubted[user]
