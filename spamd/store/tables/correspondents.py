"""Whom each user has written to, and which messages they sent."""

import time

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
