"""The history as columns of numbers, to count and search a million deliveries in a moment."""

import math
import time
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.evaluation.replay import Flags
from spamd.model.overrides import SITE
from spamd.store.database import Connection
from spamd.store.queries import review
from spamd.store.queries.review import Row
from spamd.web.auth.viewer import Viewer, open_to_admin
from spamd.web.shelf import Shelf

SEARCH_SECONDS = 0.13  # then the page shows what it has, and offers to go on
NO_LABEL, HAM, SPAM = -1, 0, 1

Key = tuple[float, int]  # a delivery's time, and the hash of its user
Numbers = NDArray[np.int64]


class Kind(IntEnum):
    HAM = 0
    UNSURE = 1
    SPAM = 2
    REJECT = 3
    UNSCORED = 4
    UNDELIVERED = 5


_KINDS = {kind.name.lower(): kind.value for kind in Kind}


class Columns(Struct):
    """An entry for each delivery, oldest first."""

    time: NDArray[np.float64]
    message: Numbers
    owner: Numbers  # the hash of the user's name
    login: Numbers  # and of the other name that they may teach under
    log_odds: NDArray[np.float32]
    seconds: NDArray[np.float32]
    kind: NDArray[np.int8]
    shadow: Flags
    open: Flags  # to the administrator

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, part: Any) -> Self:
        return type(self)(*(column[part] for column in astuple(self)))

    @property
    def tagged(self) -> Flags:
        return np.asarray((self.kind == Kind.SPAM.value) | (self.kind == Kind.REJECT.value))

    @property
    def scored(self) -> Flags:
        return self.kind < Kind.UNSCORED.value

    def owned_by(self, viewer: Viewer) -> Flags:
        return np.asarray((self.owner == hash(viewer.user)) & bool(viewer.user))

    def readable_by(self, viewer: Viewer) -> Flags:
        return self.owned_by(viewer) | (self.open & viewer.admin)

    def keys(self, places: Any) -> list[Key]:
        return list(zip(self.time[places].tolist(), self.owner[places].tolist(), strict=True))


class Search(Struct):
    words: Sequence[str] = ()  # each anywhere in the envelope or the subject, in any letter case
    kinds: Sequence[Kind] = ()
    since: float = -math.inf
    before: float = math.inf


class _Text:
    """One line for each delivery, in one string that is quick to scan."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._text = "\n".join([line.replace("\n", " ") for line in lines]).casefold().encode()
        self._ends = np.flatnonzero(np.frombuffer(self._text, np.uint8) == 10).astype(np.int32)
        self._lines = len(lines)

    def __contains__(self, word: bytes) -> bool:
        return word in self._text

    def holding(self, word: bytes) -> Flags:
        found = np.zeros(self._lines, bool)
        if between := self._text.split(word)[:-1]:
            ends = (np.fromiter(map(len, between), np.int32, len(between)) + len(word)).cumsum()
            found[self._ends.searchsorted(ends - 1)] = True
        return found


class _Block(NamedTuple):
    columns: Columns
    envelopes: _Text
    subjects: _Text


class Catalogue:
    def __init__(self, settings: Settings) -> None:
        self._open, self._users = open_to_admin(settings), Directory(settings)
        self._deliveries = Shelf(review.DELIVERIES, self._block)
        self._labels = Shelf(review.LABELS, _label_block)

    def tidy(self, db: Connection) -> Iterator[None]:
        yield from self._labels.tidy(db)
        yield from self._deliveries.tidy(db)

    def since(self, db: Connection | None, viewer: Viewer, start: float) -> tuple[Columns, float]:
        """What the viewer sees. If older deliveries are left out, the time where these begin."""
        blocks, reach = self._deliveries.read(db)
        parts = []
        for block in blocks:
            part = block.columns
            if block is blocks[-1] or (len(part) and part.time[-1] >= start):
                if len(part) and part.time[0] < start:
                    part = part[part.time.searchsorted(start) :]
                parts.append(part if viewer.admin else part[np.flatnonzero(part.owned_by(viewer))])
        joined = Columns(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
        return joined, reach if reach > start else 0

    def labels(self, db: Connection | None, columns: Columns) -> NDArray[np.int8]:
        """For each delivery, what its user called it, or else what the site did."""
        messages, givers, is_spam = np.concatenate(self._labels.read(db)[0], axis=1)
        labels = np.full(len(columns), NO_LABEL, np.int8)
        places = np.flatnonzero(np.isin(columns.message, messages))
        if len(places):
            given = messages + givers
            order = given.argsort()
            for names in (hash(SITE), columns.login[places], columns.owner[places]):
                wanted = columns.message[places] + names
                nearest = order.take(given.searchsorted(wanted, sorter=order), mode="clip")
                found = given[nearest] == wanted
                labels[places[found]] = is_spam[nearest[found]]
        return labels

    def find(
        self, db: Connection | None, viewer: Viewer, search: Search, most: int
    ) -> tuple[list[Key], float | None, float]:
        """The latest that match; where to go on from, if there may be more; and as `since`."""
        deadline = time.monotonic() + SEARCH_SECONDS
        blocks, reach = self._deliveries.read(db)
        words = [word.casefold().encode(errors="replace") for word in search.words]
        found: list[Key] = []
        for block in reversed(blocks):
            times = block.columns.time
            if not len(times) or times[0] >= search.before or times[-1] < search.since:
                continue
            matches = block.columns.keys(np.flatnonzero(_matches(block, viewer, search, words)))
            for key in reversed(matches):
                if len(found) >= most and key[0] < found[-1][0]:  # recipients stay together
                    return found, found[-1][0], 0
                found.append(key)
            if time.monotonic() > deadline and block is not blocks[0]:
                return found, float(times[0]), 0
        return found, None, reach if reach > search.since else 0

    def _block(self, rows: list[Row]) -> _Block:
        times, messages, users, log_odds, seconds, shadow, kinds, envelopes, subjects = (
            zip(*rows, strict=True) if rows else [()] * 9
        )
        facts = {
            user: (hash(user), hash(self._users.names_of(user)[-1]), self._open(user))
            for user in set(users)
        }
        owner, login, open = np.array([facts[user] for user in users], np.int64).reshape(-1, 3).T
        columns = Columns(
            time=np.array(times, np.float64),
            message=np.array(messages, np.int64),
            owner=owner.copy(),
            login=login.copy(),
            log_odds=np.array(log_odds, np.float32),
            seconds=np.array(seconds, np.float32),
            kind=np.array([_KINDS[kind] for kind in kinds], np.int8),
            shadow=np.array(shadow, bool),
            open=open > 0,
        )
        return _Block(columns, _Text(envelopes), _Text(subjects))


def _label_block(rows: list[Row]) -> Numbers:
    labels = [(message, hash(user), is_spam) for message, user, is_spam in rows]
    return np.array(labels, np.int64).reshape(-1, 3).T


def _matches(block: _Block, viewer: Viewer, search: Search, words: list[bytes]) -> Flags:
    columns = block.columns
    if not all(word in block.envelopes or word in block.subjects for word in words):
        return np.zeros(len(columns), bool)
    wanted = (columns.time >= search.since) & (columns.time < search.before)
    if not viewer.admin:
        wanted &= columns.owned_by(viewer)
    if search.kinds:
        wanted &= np.logical_or.reduce([columns.kind == kind.value for kind in search.kinds])
    # A subject that may not be read may not be guessed at either.
    readable = columns.readable_by(viewer)
    for word in words:
        if wanted.any():
            wanted &= block.envelopes.holding(word) | (block.subjects.holding(word) & readable)
    return wanted
