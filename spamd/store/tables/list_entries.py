"""Allow and deny entries that were made by a command or on the page."""

import time

from msgspec import Struct

from spamd.store.database import Connection


class SetEntry(Struct, tag=True, array_like=True):
    """An entry is on one of a user's lists at most."""

    user: str
    entry: str
    denies: bool
    removed: bool = False

    def apply(self, db: Connection) -> int:
        row = self.user, self.entry, self.denies
        if self.removed:
            query = "DELETE FROM list_entries WHERE (user, entry, denies) = (?, ?, ?)"
            return db.execute(query, row).rowcount
        return db.execute(
            "REPLACE INTO list_entries VALUES (?, ?, ?, ?)", (*row, time.time())
        ).rowcount
