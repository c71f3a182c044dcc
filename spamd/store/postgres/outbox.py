"""History on its way to the shared ledger. It waits in the host's file, through any restart.

That may be an upgrade, so a released `HistoryRecord` gains fields only at its end, with a default.
"""

import time

from msgspec import msgpack

from spamd.store.database import Connection
from spamd.store.records import HistoryRecord
from spamd.store.tables import history
from spamd.types import DAY

_AT_ONCE = 1000  # records: the other hosts wait meanwhile

_decode = msgpack.Decoder(list[HistoryRecord]).decode


def add(db: Connection, records: list[HistoryRecord]) -> None:
    db.execute(
        "INSERT INTO outbox (time, count, arrivals) VALUES (?, ?, ?)",
        (time.time(), len(records), msgpack.encode(records)),
    )


def is_empty(db: Connection) -> bool:
    return not db.execute("SELECT 1 FROM outbox").fetchone()


def count(db: Connection) -> int:
    return int(db.execute("SELECT total(count) FROM outbox").fetchone()[0])


def record_oldest(db: Connection) -> None:
    records: list[HistoryRecord] = []
    while len(records) < _AT_ONCE and not is_empty(db):
        [(encoded,)] = db.execute(
            "DELETE FROM outbox WHERE id = (SELECT min(id) FROM outbox) RETURNING arrivals"
        )
        records += _decode(encoded)
    history.record(db, records)


def stand_alone(db: Connection) -> None:
    """Turn a host's copy into a database in its own right."""
    db.execute("DELETE FROM replica WHERE true")  # without a condition, it always writes
    while not is_empty(db):
        record_oldest(db)


def expire(db: Connection, days: int) -> int:
    oldest = time.time() - max(days, 1) * DAY
    return db.execute("DELETE FROM outbox WHERE time < ?", (oldest,)).rowcount
