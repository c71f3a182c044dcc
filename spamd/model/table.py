# cython: wraparound=False
"""Token keys and their sums in one flat buffer that several processes can share.

It is a hash table of buckets, one cache line each. Whole keys are kept and compared, since tokens
that share a slot cost much accuracy. Keys never move or leave, so readers need no lock: at worst
they see part of the label that is being written.
"""

from typing import Any

import cython
import numpy as np
from cython import longlong, ssize_t
from numpy.typing import NDArray

from spamd.model.scorer import Sums
from spamd.tokens.hashing import KEY_BITS, Keys

Slots = NDArray[np.int32]

_BUCKET = cython.declare(ssize_t, 8)
_LOW_BITS = cython.declare(ssize_t, KEY_BITS - 31)
_SLOT_BYTES = 8 + 4 * 4
_LEAST_BUCKETS = 1024
_FULLEST = 0.7
_GROWTH = 1.4


@cython.final
@cython.cclass
class TokenTable:
    keys = cython.declare(object, visibility="readonly")
    sums = cython.declare(object, visibility="readonly")
    absent = cython.declare(ssize_t, visibility="readonly")
    _keys = cython.declare(cython.const_longlong[::1])
    _sums = cython.declare(cython.const_int[::1])
    _buckets: ssize_t
    _filled: ssize_t

    def __init__(self, buffer: Any) -> None:
        """The buffer holds the keys, then their sums, then one row of zeros for absent keys."""
        self.absent = slots = len(buffer) // _SLOT_BYTES - _BUCKET
        self.keys = np.frombuffer(buffer, np.int64, slots)
        self.sums = np.frombuffer(buffer, np.int32, 4 * (slots + 1), 8 * slots).reshape(-1, 4)
        self._keys, self._sums = self.keys.data, self.sums.ravel().data
        self._buckets, self._filled = self.absent // _BUCKET, -1

    @staticmethod
    def tokens_in(size: int) -> int:
        """The inverse of `size_for`."""
        return int((size // _SLOT_BYTES - (_LEAST_BUCKETS + 2) * _BUCKET) * _FULLEST / _GROWTH)

    @staticmethod
    def size_for(tokens: int) -> int:
        """The bytes of a table in which this many tokens leave room to grow."""
        buckets = int(_GROWTH * tokens / _FULLEST) // _BUCKET + _LEAST_BUCKETS
        return (buckets + 1) * _BUCKET * _SLOT_BYTES

    @property
    def filled(self) -> int:
        """Slots that have a key, even one whose sums are back at zero."""
        if self._filled < 0:
            self._filled = int(np.count_nonzero(self.keys))
        return self._filled

    @property
    def room(self) -> int:
        return int(self.absent * _FULLEST)

    def look_up(self, keys: Keys) -> Sums:
        return self.read(self.find(keys))

    def read(self, slots: Slots) -> Sums:
        sums: Sums = self.sums.take(slots, axis=0)
        return sums

    def row(self, key: longlong) -> list[int]:
        """One key's sums."""
        slot, sums = self._slot_for(key), self._sums
        start = 4 * (slot if self._keys[slot] == key else self.absent)
        return [sums[start], sums[start + 1], sums[start + 2], sums[start + 3]]

    @cython.locals(wanted=cython.slonglong[::1], found=cython.int[::1])
    def find(self, keys: Keys) -> Slots:
        """Each key's slot, or `absent`."""
        slots = np.empty(len(keys), np.int32)
        wanted, found = keys.data, slots.data
        held, absent = self._keys, self.absent
        # With no branch in these passes, the processor fetches many buckets at once.
        for index in range(len(wanted)):
            found[index] = home = self._home(wanted[index])
            found[index] += held[home] == 0  # only to fetch it: the next pass masks this off
        for index in range(len(wanted)):
            key, home = wanted[index], found[index] & -_BUCKET
            slot = absent
            for place in range(8):
                slot = home + place if held[home + place] == key else slot
            if (slot == absent) & (held[home + 7] != 0):  # it may have spilled into the next
                slot = self._slot_for(key)
                slot = slot if held[slot] == key else absent
            found[index] = slot
        return slots

    @cython.locals(wanted=cython.slonglong[::1], found=cython.int[::1], held=cython.slonglong[::1])
    def claim(self, keys: Keys, slots: Slots | None = None) -> Slots:
        """Each key's slot, new if need be. The caller sees that there is room.

        `slots` may be what `find` gave earlier.
        """
        slots = self.find(keys) if slots is None else slots.copy()
        wanted, found, held = keys.data, slots.data, self.keys.data
        filled: ssize_t = self.filled
        for index in range(len(wanted)):
            if found[index] == self.absent:
                found[index] = slot = self._slot_for(wanted[index])
                filled += not held[slot]
                held[slot] = wanted[index]
        self._filled = filled
        return slots

    def fill(self, keys: Keys, sums: Sums) -> Slots:
        """Enter tokens that the table does not hold yet."""
        slots = self.claim(np.ascontiguousarray(keys))
        self.sums[slots] = sums
        return slots

    @cython.locals(
        rows=cython.int[::1],
        added=cython.int[:, ::1],
        sums=cython.int[:, ::1],
        marks=cython.char[::1],
    )
    def add(self, slots: Slots, change: Sums, changed: NDArray[np.bool_]) -> int:
        """Marks the rows as changed. Returns how many more of them hold a message than before."""
        rows, added, marks = slots.data, change.data, changed.view(np.int8).data
        sums = self.sums.data
        more: ssize_t = 0
        for index in range(len(rows)):
            row = rows[index]
            more -= (sums[row, 0] | sums[row, 1]) != 0
            for column in range(4):
                sums[row, column] += added[index, column]
            more += (sums[row, 0] | sums[row, 1]) != 0
            marks[row] = 1
        return more

    @cython.cfunc
    @cython.inline
    def _slot_for(self, key: longlong) -> ssize_t:
        """The one that holds it, or the empty one that it would take."""
        slot = self._home(key)
        for _ in range(self.absent):
            if not (held := self._keys[slot]) or held == key:
                return slot
            slot = slot + 1 if slot + 1 < self.absent else 0
        raise ValueError("the token table is damaged: it has no empty slot")

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _home(self, key: longlong) -> ssize_t:
        # Rising with the key, so that filling a table from sorted rows walks it in one direction.
        return ((key >> _LOW_BITS) * self._buckets >> 31) * _BUCKET
