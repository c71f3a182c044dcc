"""Delivered mail that we have moved to Junk, so that such a move is never taken for its user's."""

import time

from msgspec import Struct
from msgspec.structs import astuple

from spamd.config.users import is_same_person
from spamd.model.labels import Label, Source
from spamd.store.database import Connection
from spamd.store.records import PackedLabel, Retraction

_LATE_SECONDS = 300  # Dovecot's report of the first move may come after it has been undone


class NoteRetraction(Struct, tag=True, array_like=True):
    retraction: Retraction

    def apply(self, db: Connection) -> int:
        query = "REPLACE INTO retractions VALUES (?, ?, ?, ?, ?, ?)"
        return db.execute(query, astuple(self.retraction)).rowcount


def is_our_move(db: Connection, new: PackedLabel) -> bool:
    """For a label from a mailbox. Once its user has moved the message, all moves are theirs."""
    if new.source not in (Source.MOVE, Source.FOLDER, Source.FILTER):
        return False
    rows = db.execute("SELECT user, undone FROM retractions WHERE identity = ?", (new.identity,))
    for user, undone in rows:
        if is_same_person(user, new.user):
            if new.label is Label.HAM:
                return bool(undone)
            return not undone or time.time() < undone + _LATE_SECONDS
    return False


def expire(db: Connection, before: float) -> int:
    return db.execute("DELETE FROM retractions WHERE time < ?", (before,)).rowcount
