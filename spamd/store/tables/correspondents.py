"""Whom each user has written to, and which messages they sent."""

import time

from msgspec import Struct

from spamd.store.database import Connection
from spamd.types import Sent

MOST_CORRESPONDENTS = 10_000  # for each user; those written to longest ago make room
_SENT_SECONDS = 180 * 86400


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


def undo(db: Connection, user: str | None, since: float) -> int:
    """So that whoever took over an account does not stay its correspondent. Returns how many."""
    theirs = "user = coalesce(?, user) AND learned >= ?"
    db.execute(f"DELETE FROM sent WHERE {theirs}", (user, since))
    return db.execute(f"DELETE FROM correspondents WHERE {theirs}", (user, since)).rowcount


class ForgetCorrespondents(Struct, tag=True, array_like=True):
    user: str
    since: float

    def apply(self, db: Connection) -> int:
        return undo(db, self.user, self.since)


def expire(db: Connection) -> None:
    db.execute("DELETE FROM sent WHERE learned < ?", (time.time() - _SENT_SECONDS,))
    full = "SELECT user FROM correspondents GROUP BY user HAVING count(*) > ?"
    for (user,) in db.execute(full, (MOST_CORRESPONDENTS,)).fetchall():
        db.execute(
            "DELETE FROM correspondents WHERE user = ?1 AND address NOT IN ("
            " SELECT address FROM correspondents WHERE user = ?1 ORDER BY written DESC LIMIT ?2)",
            (user, MOST_CORRESPONDENTS),
        )
