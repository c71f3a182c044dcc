"""Whom each user has written to, and which messages they sent."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spamd.checks.context import Relationship
from spamd.errors import StoreError
from spamd.store.database import Connection
from spamd.types import Sent

MOST_CORRESPONDENTS = 10_000  # for each user; those written to longest ago make room
_SENT_SECONDS = 180 * 86400
_BUSY_SECONDS = 0.2  # in WAL mode a reader waits only while a crash is being recovered from
_FRESH_SECONDS = 30


class Correspondents:
    """Reads through one connection, as opening one takes longer than scoring a message."""

    def __init__(self, database: Path | None) -> None:
        self._database = database
        self._db: Connection | None = None
        self._opened = 0.0

    def relationship(
        self, names: list[str], address: str, name: str, references: Sequence[bytes]
    ) -> Relationship:
        """`names` are the user's: an address, and perhaps a login."""
        values = names[0], names[-1], address, name or None, *references
        [found] = self._ask(_relationship_query(len(references)), values) or [()]
        return Relationship(*map(bool, found))

    def count(self, user: str) -> int:
        rows = self._ask("SELECT count(*) FROM correspondents WHERE user = ?", (user,))
        return int(rows[0][0]) if rows else 0

    def domains(self, user: str) -> list[str]:
        rows = self._ask("SELECT DISTINCT domain FROM correspondents WHERE user = ?", (user,))
        return [domain for (domain,) in rows]

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _ask(self, query: str, values: Sequence[object]) -> list[Any]:
        try:
            if time.monotonic() - self._opened > _FRESH_SECONDS:  # the file may have been replaced
                self.close()
            db = self._db or self._open()
            return db.execute(query, values).fetchall() if db else []
        except sqlite3.Error as error:
            self.close()
            raise StoreError(f"{self._database}: {error}") from error

    def _open(self) -> Connection | None:
        if self._database and self._database.exists():
            self._db = sqlite3.connect(
                f"{self._database.as_uri()}?mode=rw", _BUSY_SECONDS, uri=True
            )
            self._opened = time.monotonic()
            if not self._db.execute("PRAGMA user_version").fetchone()[0]:  # it is being made
                self.close()
        return self._db


@cache
def _relationship_query(references: int) -> str:
    """Without IN, for which SQLite would build a table each time."""

    def theirs(table: str, column: str, numbers: Iterable[int]) -> str:
        tests = [f"user = ?{user} AND {column} = ?{number}" for number in numbers for user in "12"]
        return " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {test})" for test in tests) or "0"

    address, name = theirs("correspondents", "address", [3]), theirs("correspondents", "name", [4])
    return f"SELECT {address}, {name}, {theirs('sent', 'digest', range(5, 5 + references))}"


def record(db: Connection, sent: Sent) -> None:
    now = time.time()
    db.executemany(
        "INSERT INTO correspondents (user, address, name, domain, learned, written)"
        " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (user, address) DO UPDATE"
        " SET name = coalesce(excluded.name, name), written = max(written, excluded.written)",
        [
            (sent.user, address, name or None, domain, now, sent.time)
            for address, name, domain in sent.addressees
        ],
    )
    if sent.digest and sent.time > now - _SENT_SECONDS:
        db.execute(
            "INSERT INTO sent (user, digest, learned) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (sent.user, sent.digest, now),
        )


def undo(db: Connection, user: str | None, since: float) -> None:
    """So that whoever took over an account does not stay its correspondent."""
    for table in ("correspondents", "sent"):
        db.execute(
            f"DELETE FROM {table} WHERE user = coalesce(?, user) AND learned >= ?", (user, since)
        )


def expire(db: Connection) -> None:
    db.execute("DELETE FROM sent WHERE learned < ?", (time.time() - _SENT_SECONDS,))
    full = "SELECT user FROM correspondents GROUP BY user HAVING count(*) > ?"
    for (user,) in db.execute(full, (MOST_CORRESPONDENTS,)).fetchall():
        db.execute(
            "DELETE FROM correspondents WHERE user = ?1 AND address NOT IN ("
            " SELECT address FROM correspondents WHERE user = ?1 ORDER BY written DESC LIMIT ?2)",
            (user, MOST_CORRESPONDENTS),
        )
