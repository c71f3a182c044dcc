"""Held mail, whole. A recipient's row outlives its release, so that none is released twice."""

import time

from msgspec import Struct
from msgspec.structs import astuple

from spamd.errors import TryLaterError
from spamd.store.database import Connection
from spamd.store.records import Held, HeldMail

CLAIM_SECONDS = 1800  # whoever has not finished a release by then has crashed

_ROW = "id = ? AND recipient = ?"


class Hold(Struct, tag=True, array_like=True):
    mail: HeldMail
    recipients: list[Held]
    deadline: float  # after it, the listener may have delivered the message instead

    def apply(self, db: Connection) -> int:
        if time.time() > self.deadline:
            raise TryLaterError("the writer came to it too late")
        db.execute("INSERT OR IGNORE INTO held_mail VALUES (?, ?, ?, ?)", astuple(self.mail))
        marks = ", ".join("?" * len(Held.__struct_fields__))
        rows = map(astuple, self.recipients)
        return db.executemany(f"INSERT OR IGNORE INTO held VALUES ({marks})", rows).rowcount


class Claim(Struct, tag=True, array_like=True):
    """Gives one caller, on one host, the right to deliver a copy."""

    id: str
    recipient: str

    def apply(self, db: Connection) -> int:
        query = f"UPDATE held SET claimed = ?, trouble = '' WHERE {_ROW} AND NOT left_at"
        query += " AND (claimed < ? OR trouble != '')"
        now = time.time()
        return db.execute(query, (now, self.id, self.recipient, now - CLAIM_SECONDS)).rowcount


class Settle(Struct, tag=True, array_like=True):
    """The copy has been delivered or deleted, unless there was trouble."""

    id: str
    recipient: str
    trouble: str = ""

    def apply(self, db: Connection) -> int:
        if self.trouble:
            query = f"UPDATE held SET trouble = ? WHERE {_ROW}"
            return db.execute(query, (self.trouble, self.id, self.recipient)).rowcount
        query = f"UPDATE held SET left_at = ?, subject = '', sender = '' WHERE {_ROW}"
        count = db.execute(query, (time.time(), self.id, self.recipient)).rowcount
        drop_unneeded(db)
        return count


def drop_unneeded(db: Connection) -> int:
    return db.execute(
        "DELETE FROM held_mail WHERE id NOT IN (SELECT id FROM held WHERE NOT left_at)"
    ).rowcount


def expire(db: Connection, before: float) -> int:
    return db.execute("DELETE FROM held WHERE left_at AND left_at < ?", (before,)).rowcount


def carry_over(source: Connection, target: Connection) -> None:
    """Into a backup that is being restored, which knows nothing of later holds and releases."""
    for table in ("held_mail", "held"):
        for row in source.execute(f"SELECT * FROM {table}"):
            target.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    drop_unneeded(target)
