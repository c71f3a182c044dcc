"""The model that is being trained: room for new tokens, and which rows have changed."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from spamd.model.model import Model
from spamd.model.scored_message import ScoredMessage
from spamd.model.scorer import FeatureWeights, Sums
from spamd.model.table import Slots
from spamd.tokens.hashing import Keys

_TOKENS_AT_HAND = 4_000_000  # six bytes each
_MOVED_AT_ONCE = 20_000


class Footprint(NamedTuple):
    """The rows that hold a message, so that it need not be read again."""

    slots: Slots
    weights: FeatureWeights


class TokenCounts:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._changed = np.zeros(len(model.table.sums), bool)
        self._footprints: OrderedDict[Hashable, Footprint] = OrderedDict()
        self._at_hand = 0
        # Keys that have left the table and may still have a stored row; None if nothing is stored.
        self._left_behind: list[Keys] | None = [] if model.figures["tokens"] else None

    def claim(self, keys: Keys, scored: ScoredMessage | None = None) -> Slots:
        """The keys' slots, which hold until the next claim. A scored message has found its own."""
        if self.model.table.filled + len(keys) > self.model.table.room:
            self.repack(len(keys))
        found = scored.slots if scored and scored.model is self.model else None
        return self.model.table.claim(keys, found)

    def add(self, slots: Slots, change: Sums) -> None:
        if more := self.model.table.add(slots, change, self._changed):
            self.model.figures["tokens"] += more

    def footprint(self, name: Hashable) -> Footprint | None:
        if found := self._footprints.get(name):
            self._footprints.move_to_end(name)
        return found

    def keep_footprint(self, name: Hashable, slots: Slots, weights: FeatureWeights) -> Footprint:
        """Only of a message that the rows hold: other rows may be left behind."""
        self._footprints[name] = footprint = Footprint(slots, weights)
        self._at_hand += len(slots)
        while self._at_hand > _TOKENS_AT_HAND:
            self.drop_footprint(next(iter(self._footprints)))
        return footprint

    def drop_footprint(self, name: Hashable) -> None:
        if found := self._footprints.pop(name, None):
            self._at_hand -= len(found.slots)

    def changed_rows(self) -> tuple[Keys, Sums]:
        table = self.model.table
        changed = np.flatnonzero(self._changed[:-1])
        keys, sums = table.keys.take(changed), table.sums.take(changed, axis=0)
        if not self._left_behind:
            return keys, sums
        gone = np.concatenate(self._left_behind)
        return np.concatenate([keys, gone]), np.concatenate([sums, table.look_up(gone)])

    def mark_saved(self) -> None:
        self._changed[:] = False
        self._left_behind = []

    def repack(self, extra: int = 0) -> None:
        """Move to a table with room to grow, leaving behind the tokens of forgotten messages."""
        old = self.model.table
        held = (old.sums[:, 0] | old.sums[:, 1]) != 0
        kept = np.flatnonzero(held)
        if self._left_behind is not None:
            self._left_behind.append(old.keys[np.flatnonzero(self._changed & ~held)])
        model = Model.empty(self.model.salt, len(kept) + extra)
        np.copyto(model.buffer[: model.figures.nbytes], self.model.buffer[: model.figures.nbytes])
        moved = np.zeros(len(old.sums), np.int32)
        for start in range(0, len(kept), _MOVED_AT_ONCE):
            batch = kept[start : start + _MOVED_AT_ONCE]
            moved[batch] = model.table.fill(old.keys[batch], old.sums.take(batch, axis=0))
        changed = np.zeros(len(model.table.sums), bool)
        changed[moved[self._changed & held]] = True
        for slots, _ in self._footprints.values():
            slots[:] = moved[slots]
        self.model, self._changed = model, changed
