"""Whom a user has written to, asked for each message that is scored."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from spamd.checks.context import Relationship
from spamd.errors import StoreError
from spamd.store.database import Connection
from spamd.store.tables.correspondents import MOST_CORRESPONDENTS as MOST_CORRESPONDENTS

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
                f"{self._database.as_uri()}?mode=rw", timeout=_BUSY_SECONDS, uri=True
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
