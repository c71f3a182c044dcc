"""The stored allow and deny entries, as a process that scores mail follows them."""

import math
import time
from contextlib import suppress
from typing import NamedTuple

from spamd.errors import StoreError
from spamd.store.queries.live import LiveReader

LOOK_SECONDS = 0.5

_VERSION = "SELECT (SELECT count(*) FROM list_entries), (SELECT max(time) FROM list_entries)"


class StoredEntry(NamedTuple):
    user: str
    entry: str
    denies: bool


class StoredEntries:
    def __init__(self, reader: LiveReader) -> None:
        self._ask = reader.ask
        self._looked, self._version = -math.inf, list[object]()
        self._entries: list[StoredEntry] = []

    def current(self) -> list[StoredEntry]:
        """The same list until they change. While the database cannot be read, the last ones."""
        if time.monotonic() > self._looked + LOOK_SECONDS:
            self._looked = time.monotonic()
            with suppress(StoreError):
                version = self._ask(_VERSION)
                if version != self._version:
                    rows = self._ask("SELECT user, entry, denies FROM list_entries ORDER BY 1, 2")
                    self._entries, self._version = list(map(StoredEntry._make, rows)), version
        return self._entries
