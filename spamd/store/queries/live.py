"""Questions that are asked for mail in transit."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spamd.errors import StoreError
from spamd.store.database import FORMAT_VERSION, Connection, open_existing

_BUSY_SECONDS = 0.2  # in WAL mode a reader waits only while a crash is being recovered from
_FRESH_SECONDS = 30


class LiveReader:
    """Reads through one connection, as opening one takes longer than scoring a message."""

    def __init__(self, database: Path | None) -> None:
        self._database = database
        self._db: Connection | None = None
        self._opened = 0.0

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def ask(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """No rows where there is no database yet."""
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
            self._db = open_existing(self._database, _BUSY_SECONDS)
            self._opened = time.monotonic()
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if version < FORMAT_VERSION:  # it is being made, or upgraded
                self.close()
        return self._db
