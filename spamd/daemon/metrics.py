"""Counts of what the daemon has done, in memory that all its processes share.

Each worker writes only to its own row, so nothing is locked. A row outlives its worker and passes
to the next, so the sums never fall while the supervisor runs. No address is kept here.
"""

import asyncio
import mmap
import time
from bisect import bisect_left
from itertools import count

import numpy as np
from msgspec import Struct

from spamd.clamd import Scan
from spamd.decision import Decision

OTHER = "other"
ROLES = ("worker", "writer", "web")
OUTCOMES = (
    *("delivered", "accepted", "answered", "held", "refused", "deferred", "failed"),
    *("learned", "unusable", OTHER),
)
VERDICTS = ("ham", "unsure", "spam", "reject", "unscored")
REASONS = ("untrained", "deadline", "error", "pass-through", "own", "opted-out", "sealed", OTHER)
SCANS = tuple(map(str, Scan))
DELAYS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
SILENT_SECONDS = 10.0  # a worker's heartbeat comes each second, unless a message takes its five

WRITER_ROW = 0  # it shares the supervisor's, for its heartbeat
_ROWS = 4096  # for 256 workers and those of earlier reloads. Row 0 is the supervisor's
_column = count()
_HEARTBEAT, _ROWS_USED, _WRITER_READY, _BYTES, _SECONDS = (next(_column) for _ in range(5))
_DEATH, _OUTCOME, _VERDICT, _REASON, _SCAN, _LAST_SCAN = (
    {name: next(_column) for name in names}
    for names in (ROLES, OUTCOMES, VERDICTS, REASONS, SCANS, SCANS)
)
_LAST_PASSED_ON, _LAST_HOP_TROUBLE = next(_column), next(_column)
_DELAY = [next(_column) for _ in range(len(DELAYS) + 1)]
_WIDTH = next(_column)

_own = memoryview(bytearray(8 * _WIDTH)).cast("d")  # until this process is given a row


class Totals(Struct):
    started: float
    workers: int  # that have shown life lately
    writer: bool
    deaths: dict[str, int]
    outcomes: dict[str, int]
    verdicts: dict[str, int]
    reasons: dict[str, int]
    scans: dict[str, int]
    scanner_failing: bool  # the latest scan failed
    hop_failing: bool  # no mail has been passed on since a next hop last failed
    size: int
    delays: list[int]  # up to each of DELAYS and above the one before; then all the rest
    seconds: float


class SharedCounters:
    """Made by the supervisor before it forks."""

    def __init__(self) -> None:
        self._started = time.time()
        self._cells = memoryview(mmap.mmap(-1, 8 * _WIDTH * _ROWS)).cast("d")

    def free_row(self, taken: set[int]) -> int:
        row = next(row for row in count(1) if row not in taken)
        if row == _ROWS:
            raise OSError("too many workers are still finishing their mail")
        self._cells[_ROWS_USED] = max(self._cells[_ROWS_USED], row)
        return row

    def keep_writers_heartbeat(self) -> None:
        """On a thread, as the writer may rightly spend minutes on one request."""
        while True:
            self._cells[WRITER_ROW * _WIDTH + _HEARTBEAT] = time.monotonic()
            time.sleep(1)

    def clear_heartbeat(self, row: int) -> None:
        self._cells[row * _WIDTH + _HEARTBEAT] = 0

    def count_in(self, row: int) -> None:
        """In the worker that has been lent this row."""
        global _own
        _own = self._cells[row * _WIDTH : (row + 1) * _WIDTH]

    def heartbeat_of(self, row: int) -> float:
        return self._cells[row * _WIDTH + _HEARTBEAT]

    def note_death(self, role: str) -> None:
        self._cells[_DEATH[role]] += 1

    def note_writer(self, ready: bool) -> None:
        self._cells[_WRITER_READY] = ready

    def totals(self) -> Totals:
        rows = np.asarray(self._cells).reshape(_ROWS, _WIDTH)[: int(self._cells[_ROWS_USED]) + 1]
        sums, heartbeats = rows.sum(axis=0), rows[:, _HEARTBEAT]
        last_scans = {name: rows[:, column].max() for name, column in _LAST_SCAN.items()}
        deaths, outcomes, verdicts, reasons, scans = (
            {name: int(sums[column]) for name, column in columns.items()}
            for columns in (_DEATH, _OUTCOME, _VERDICT, _REASON, _SCAN)
        )
        return Totals(
            started=self._started,
            workers=int(np.sum(heartbeats[1:] > max(0, time.monotonic() - SILENT_SECONDS))),
            writer=bool(sums[_WRITER_READY])
            and time.monotonic() - self.heartbeat_of(WRITER_ROW) < SILENT_SECONDS,
            deaths=deaths,
            outcomes=outcomes,
            verdicts=verdicts,
            reasons=reasons,
            scans=scans,
            scanner_failing=bool(0 < last_scans[Scan.UNSCANNED] == max(last_scans.values())),
            hop_failing=bool(rows[:, _LAST_HOP_TROUBLE].max() > rows[:, _LAST_PASSED_ON].max()),
            size=int(sums[_BYTES]),
            delays=[int(sums[column]) for column in _DELAY],
            seconds=float(sums[_SECONDS]),
        )


def keep_heartbeat() -> None:
    """Show each second that the running event loop still turns."""
    _own[_HEARTBEAT] = time.monotonic()
    asyncio.get_running_loop().call_later(1, keep_heartbeat)


def count_message(outcome: str, decision: Decision | None, size: int, seconds: float) -> None:
    own = _own
    own[_HEARTBEAT] = time.monotonic()  # one turn of the loop may hold many messages
    own[_OUTCOME.get(outcome, _OUTCOME[OTHER])] += 1
    if decision:
        own[_VERDICT[decision.summary]] += 1
        if decision.unscored:
            own[_REASON.get(decision.unscored, _REASON[OTHER])] += 1
        own[_BYTES] += size
        own[_SECONDS] += seconds
        own[_DELAY[bisect_left(DELAYS, seconds)]] += 1


def count_scan(scan: str) -> None:
    _own[_SCAN[scan]] += 1
    _own[_LAST_SCAN[scan]] = time.monotonic()


def note_hop(working: bool) -> None:
    _own[_LAST_PASSED_ON if working else _LAST_HOP_TROUBLE] = time.monotonic()
