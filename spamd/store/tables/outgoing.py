"""What each account has sent through this host, in a database of its own that all workers write.

It holds counts, scores and digests, and no text or recipient. Losing it only lifts the stops.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from spamd.store.database import Connection, insist_on_room, plain_errors, transaction
from spamd.store.files import DatabaseFiles
from spamd.types import DAY

KEPT_DAYS = 7

_BUSY_SECONDS = 0.5
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS sendings (
    user, time, id, recipients, log_odds, limited, stranger, sketch);
CREATE INDEX IF NOT EXISTS sendings_by_user ON sendings (user, time, limited, recipients);
CREATE INDEX IF NOT EXISTS suspect_sendings ON sendings (user, time) WHERE stranger NOT NULL;
CREATE INDEX IF NOT EXISTS sendings_by_time ON sendings (time);
CREATE TABLE IF NOT EXISTS stops (user PRIMARY KEY, began, time, enforced, tell_at)
"""


class Sending(Struct):
    user: str
    time: float
    id: str
    recipients: int
    log_odds: float
    limited: bool  # it came before the queue, where limits apply
    stranger: bytes | None = None  # if it counts towards a burst of spam: a recipient's digest
    sketch: bytes = b""  # and its own


class Stop(Struct):
    user: str
    began: float  # the burst
    time: float
    enforced: bool  # as opposed to only reported
    tell_at: float | None = 0  # when to try to tell the postmaster; None once that is done


class Outgoing:
    """For one thread. All else is called within `turn`."""

    def __init__(self, files: DatabaseFiles | None) -> None:
        """With no files, it lives in memory."""
        self._files, self._path = files, Path(f"{files.database}-outgoing" if files else ":memory:")
        self._db: Connection | None = None

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        try:
            with plain_errors(self._path), transaction(self._opened()):
                yield
        except BaseException:
            self.close()
            raise

    def add(self, sending: Sending) -> None:
        self._run("INSERT INTO sendings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *astuple(sending))
        self._run("DELETE FROM sendings WHERE time < ?", sending.time - KEPT_DAYS * DAY)

    def sendings(self, user: str, since: float, suspect: bool = False) -> list[Sending]:
        query = "SELECT * FROM sendings WHERE user = ? AND time > ?"
        query += " AND stranger NOT NULL" * suspect
        return [Sending(*row) for row in self._run(f"{query} ORDER BY time", user, since)]

    def used(self, user: str, since: float) -> tuple[int, int]:
        """The messages and recipients that count against a limit."""
        query = "SELECT count(*), total(recipients) FROM sendings WHERE user = ? AND time > ?"
        messages, recipients = self._run(f"{query} AND limited", user, since).fetchone()
        return messages, int(recipients)

    def totals(self, since: float, threshold: float) -> list[tuple[str, int, int, int]]:
        """Each account, with its messages, their recipients, and how many scored as spam."""
        query = "SELECT user, count(*), sum(recipients), sum(log_odds > ?) FROM sendings"
        return list(
            self._run(f"{query} WHERE time > ? GROUP BY 1 ORDER BY 3 DESC", threshold, since)
        )

    def stops(self, user: str | None = None) -> list[Stop]:
        query = "SELECT * FROM stops WHERE user = coalesce(?, user) ORDER BY time"
        return [Stop(*row) for row in self._run(query, user)]

    def set_stop(self, stop: Stop) -> None:
        self._run("REPLACE INTO stops VALUES (?, ?, ?, ?, ?)", *astuple(stop))

    def resume(self, user: str) -> None:
        self._run("DELETE FROM stops WHERE user = ?", user)
        self._run("UPDATE sendings SET stranger = NULL, sketch = x'' WHERE user = ?", user)

    def erase(self, user: str) -> None:
        with self.turn():
            for table in ("stops", "sendings"):
                self._run(f"DELETE FROM {table} WHERE user = ?", user)
        with plain_errors(self._path):
            self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def _run(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._opened().execute(query, values)

    def _opened(self) -> Connection:
        if not self._db:
            if self._files:
                with suppress(FileExistsError):
                    os.close(self._files.create(self._path))
                insist_on_room(Path(self._path))
            self._db = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)
            self._db.executescript(_SCHEMA)
        return self._db


def stops_of(files: DatabaseFiles) -> list[Stop]:
    with closing(Outgoing(files)) as outgoing:
        if not outgoing.exists:
            return []
        with outgoing.turn():
            return outgoing.stops()


def erase_user(files: DatabaseFiles, user: str) -> None:
    with closing(Outgoing(files)) as outgoing:
        if outgoing.exists:
            outgoing.erase(user)
