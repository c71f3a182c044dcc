"""Looking things up in the history: deliveries, and who taught what."""

import math
from typing import ClassVar

from msgspec import Struct

from spamd.model.updates import Scope
from spamd.store.database import Connection
from spamd.store.records import Delivery, unpack

_DELIVERY = ", ".join(f"deliveries.{field}" for field in Delivery.__struct_fields__)
_LABELS = """(
    SELECT message, user, label, source, labels.time, NULL AS until, retired, scope
        FROM labels LEFT JOIN steps USING (message, user)
    UNION ALL SELECT message, user, label, source, time, until, 0, NULL FROM former_labels
)"""
_EFFECTS = {Scope.SHARED: "shared", Scope.OWN: "private", None: "waiting"}


class Query(Struct, kw_only=True):
    """Text matches anywhere in its field, in any letter case. What is empty matches all."""

    TEXTS: ClassVar = ("id", "sender", "recipient", "subject")

    id: str = ""  # ours or the MTA's, in full
    sender: str = ""
    recipient: str = ""
    subject: str = ""
    user: str | None = None  # in full
    login: str | None = None  # another name of that user
    since: float = 0
    until: float = math.inf
    limit: int = -1


class LabelRecord(Struct):
    time: float
    user: str
    label: str
    source: str
    effect: str
    id: str = ""  # of the message's latest delivery
    subject: str = ""


class Entry(Struct):
    delivery: Delivery
    labels: list[LabelRecord]


def find_deliveries(db: Connection, query: Query) -> list[Entry]:
    """The latest that match, oldest first."""
    db.create_function("casefold", 1, str.casefold, deterministic=True)
    conditions, values = _period(query)
    if query.id:
        conditions.append("(id = lower(?) OR queue_id = ? COLLATE NOCASE)")
        values += query.id, query.id
    for field in ("sender", "recipient", "subject"):
        if text := getattr(query, field):
            conditions.append(f"instr(casefold({field}), ?)")
            values.append(text.casefold())
    rows = db.execute(
        f"SELECT message, {_DELIVERY} FROM deliveries WHERE {' AND '.join(conditions)}"
        " ORDER BY time DESC, rowid DESC LIMIT ?",
        (*values, query.limit),
    ).fetchall()
    labels = f"SELECT * FROM {_LABELS} WHERE message = ? ORDER BY time"
    return [
        Entry(Delivery(*fields), [_taught(*row[1:]) for row in db.execute(labels, (message,))])
        for message, *fields in reversed(rows)
    ]


def find_labels(db: Connection, query: Query) -> list[LabelRecord]:
    """The latest that match the query's user and period, oldest first."""
    conditions, values = _period(query)
    rows = db.execute(
        f"SELECT * FROM {_LABELS} WHERE {' AND '.join(conditions)} ORDER BY time DESC LIMIT ?",
        (*values, query.limit),
    ).fetchall()
    found = []
    for message, *fields in reversed(rows):
        taught = _taught(*fields)
        id, excerpt = db.execute(
            "SELECT (SELECT id FROM deliveries WHERE message = ?1 ORDER BY time DESC), excerpt"
            " FROM messages WHERE id = ?1",
            (message,),
        ).fetchone()
        taught.id = id or ""
        taught.subject = unpack(excerpt).header("subject") if excerpt else ""
        found.append(taught)
    return found


def count_labels(db: Connection, query: Query) -> int:
    conditions, values = _period(query)
    counted = db.execute(f"SELECT count(*) FROM labels WHERE {' AND '.join(conditions)}", values)
    return int(counted.fetchone()[0])


def _period(query: Query) -> tuple[list[str], list[object]]:
    conditions = ["time >= ?", "time < ?", "user IN (coalesce(?, user), ?)"]
    return conditions, [query.since, query.until, query.user, query.login]


def _taught(
    user: str, label: str, source: str, time: float, until: float, retired: bool, scope: Scope
) -> LabelRecord:
    effect = "withdrawn" if until else "retired" if retired else _EFFECTS.get(scope, "noted")
    return LabelRecord(time, user, label, source, effect)
