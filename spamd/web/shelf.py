"""A table held in memory as blocks of rows, which follows the database without any help from it.

Mail pays for every index, so the page keeps its own. The newest rows are read afresh for each page.
Older blocks are counted again every few seconds, and read again if rows have come or gone.
"""

import math
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from spamd.store.database import Connection
from spamd.store.queries.review import Ranged, Row

BLOCK_ROWS = 2000
MOST_ROWS = 2_000_000
_COUNTS_AT_ONCE = 50

Content = TypeVar("Content")


class _Block(NamedTuple, Generic[Content]):
    start: float
    end: float
    rows: int
    content: Content


class Shelf(Generic[Content]):
    """Any thread may `read`, and one may `tidy`."""

    def __init__(self, table: Ranged, build: Callable[[list[Row]], Content]) -> None:
        self._table, self._build = table, build
        self._blocks: list[_Block[Content]] = []  # adjoining, oldest first; replaced, never changed

    def read(self, db: Connection | None) -> tuple[list[Content], float]:
        """The blocks, oldest first, and the key that they reach back to: -inf if that is all."""
        if not db:
            return [self._build([])], -math.inf
        blocks = self._blocks
        start = blocks[-1].end if blocks else self._back_from(db, math.inf)
        blocks = [*blocks, self._load(db, start, math.inf)]
        return [block.content for block in blocks], blocks[0].start

    def tidy(self, db: Connection) -> Iterator[None]:
        """Come level with the database. Yields after each few milliseconds of work."""
        yield from self._recount(db)
        if not self._blocks:
            if (end := self._back_from(db, math.inf)) == -math.inf:
                return
            self._blocks = [self._load(db, self._back_from(db, end), end)]
        while (cut := self._on_from(db, start := self._blocks[-1].end)) is not None:
            self._blocks = [*self._blocks, self._load(db, start, cut)]
            yield
        held = sum(block.rows for block in self._blocks)
        while held > MOST_ROWS + 2 * BLOCK_ROWS and len(self._blocks) > 1:
            held -= self._blocks[0].rows
            self._blocks = self._blocks[1:]
        while held < MOST_ROWS and (end := self._blocks[0].start) > -math.inf:
            self._blocks = [self._load(db, self._back_from(db, end), end), *self._blocks]
            held += self._blocks[0].rows
            yield

    def _recount(self, db: Connection) -> Iterator[None]:
        for place, (start, end, rows, _) in enumerate(self._blocks):
            count = self._table.count(db, start, end)
            if count > rows + 4 * BLOCK_ROWS:  # as after a restore
                self._blocks = []
                return
            if count != rows:
                blocks = self._blocks.copy()
                blocks[place] = self._load(db, start, end)
                self._blocks = blocks
            if count != rows or place % _COUNTS_AT_ONCE == 0:
                yield
        while len(self._blocks) > 1 and not self._blocks[0].rows:  # expired
            first, second, *rest = self._blocks
            self._blocks = [second._replace(start=first.start), *rest]

    def _back_from(self, db: Connection, end: float) -> float:
        start = self._table.key_at(db, -math.inf, end, -BLOCK_ROWS)
        return -math.inf if start is None else start

    def _on_from(self, db: Connection, start: float) -> float | None:
        # From just after it, as more than a block's rows may share one key.
        return self._table.key_at(db, math.nextafter(start, math.inf), math.inf, BLOCK_ROWS)

    def _load(self, db: Connection, start: float, end: float) -> _Block[Content]:
        rows = self._table.rows(db, start, end)
        return _Block(start, end, len(rows), self._build(rows))
