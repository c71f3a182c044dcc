"""What the model holds of each label: with the message's excerpt, enough to take it out again."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from spamd.model.overrides import SITE

_LABELS_TO_JUDGE = 5
_DOUBTED_SHARE = 0.4


class Basis(IntEnum):
    """What a label rests on."""

    ECHO = 0  # the message lies where our own verdict put it
    HEARSAY = 1  # where another filter put it
    FOUND = 2  # where a person keeps it
    TOLD = 3  # a person named it in a command
    ACTED = 4  # a person moved or reported it


class Scope(IntEnum):
    """Whose token sums hold the message."""

    FADED = -1  # nobody's, and the sketch of its text has left its overrides too
    NOBODY = 0
    OWN = 1
    SHARED = 2


class UserLabel(Struct, frozen=True, gc=False):
    user: str
    is_spam: bool
    basis: Basis
    period: int = 0  # when it was given, if it is a correction


class Update(Struct, gc=False):
    message: int
    label: UserLabel
    scope: Scope
    size: int
    doubted: bool  # the site's model was all but sure of the opposite
    first_score: float | None  # before it was learned; None if the model had no opinion yet
    first_tagged: bool
    time: float  # of that score


class Updates:
    """Every step, found by message, by lot, or through its user."""

    def __init__(self, updates: list[Update]) -> None:
        self.by_message: dict[int, list[Update]] = {}  # oldest first
        self.changed: set[int] = set()
        self.labels: Counter[bool] = Counter()  # by whether they say spam
        self.taught: Counter[str] = Counter()
        self.shared_by: Counter[str] = Counter()
        self.private: defaultdict[str, dict[int, Update]] = defaultdict(dict)  # oldest first
        self.sketched: dict[tuple[int, str], Update] = {}  # corrections in no sums, oldest first
        self._doubted: Counter[str] = Counter()
        self._shared: list[Update] = []
        self._place: dict[int, int] = {}  # of each message among the shared steps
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
        elif update.scope is Scope.NOBODY and update.label.period:
            self.sketched[update.message, update.label.user] = update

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
        else:
            self.sketched.pop((update.message, update.label.user), None)

    def beside(self, update: Update, rng: random.Random, count: int) -> list[Update]:
        """Steps drawn by lot from the same sums as this one."""
        if update.scope is Scope.SHARED:
            return self.sample_shared(rng, count)
        return rng.choices(list(self.private[update.label.user].values()), k=count)

    def sample_shared(self, rng: random.Random, count: int) -> list[Update]:
        return rng.choices(self._shared, k=count)

    def trusted(self, user: str) -> bool:
        """False for someone who keeps contradicting what everyone else has taught."""
        taught = self.taught[user]
        if user == SITE or taught < _LABELS_TO_JUDGE:
            return True
        return self._doubted[user] <= _DOUBTED_SHARE * taught

    def _count(self, update: Update, sign: int) -> None:
        user = update.label.user
        self.changed.add(update.message)
        self.labels[update.label.is_spam] += sign
        self.taught[user] += sign
        self._doubted[user] += sign * update.doubted
        self.shared_by[user] += sign * (update.scope is Scope.SHARED)
        if not self.taught[user]:
            del self.taught[user], self.shared_by[user], self._doubted[user]
