"""What the review page reads. The large tables are read only by ranges of an indexed column."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from spamd.model.labels import Label, Source
from spamd.store.database import Connection
from spamd.store.records import Delivery

Row = tuple[Any, ...]

_DELIVERY = ", ".join(Delivery.__struct_fields__)
_AT_ONCE = 500
# A deferred message comes again, and a failed one reached nobody.
UNDELIVERED = ("deferred", "failed")
ECHOES = (Source.FILTER.value, Source.KEPT.value)  # labels that only say that nobody objected
_BY_PEOPLE = f"source NOT IN {ECHOES}"


class Ranged(Struct, frozen=True):
    """A table in the order of its key. A range includes its start, and not its end."""

    table: str
    key: str
    columns: str
    condition: str = "1 = 1"

    def rows(self, db: Connection, start: float, end: float) -> list[Row]:
        return self._select(db, self.columns, f"ORDER BY {self.key}", start, end)

    def count(self, db: Connection, start: float, end: float) -> int:
        return int(self._select(db, "count(*)", "", start, end)[0][0])

    def key_at(self, db: Connection, start: float, end: float, place: int) -> float | None:
        """A negative place counts from the end. None if the range has too few rows."""
        order, offset = ("DESC", -place - 1) if place < 0 else ("ASC", place)
        rest = f"ORDER BY {self.key} {order} LIMIT 1 OFFSET {offset}"
        found = self._select(db, self.key, rest, start, end)
        return found[0][0] if found else None

    def _select(self, db: Connection, what: str, rest: str, *bounds: float) -> list[Row]:
        where = f"{self.key} >= ? AND {self.key} < ? AND {self.condition}"
        return db.execute(
            f"SELECT {what} FROM {self.table} WHERE {where} {rest}", bounds
        ).fetchall()


DELIVERIES = Ranged(
    "deliveries",
    "time",
    "time, message, user, log_odds, seconds, rival != '',"
    f" CASE WHEN outcome IN {UNDELIVERED} THEN 'undelivered' ELSE verdict END,"
    " sender || ' ' || recipient || ' ' || queue_id || ' ' || client, subject",
)
LABELS = Ranged("labels", "id", "message, user, label = 'spam'", _BY_PEOPLE)


def deliveries_at(db: Connection, times: Sequence[float]) -> list[tuple[int, Delivery]]:
    """Each with the number of its message."""
    return _deliveries(db, "time", times)


def deliveries_with(db: Connection, ids: Sequence[str]) -> list[tuple[int, Delivery]]:
    return _deliveries(db, "id", ids)


def labels_on(
    db: Connection, messages: Sequence[int]
) -> dict[tuple[int, str], tuple[Label, Source]]:
    """By message and user."""
    rows = _among(db, "SELECT message, user, label, source FROM labels WHERE message", messages)
    return {
        (message, user): (Label(label), Source(source)) for message, user, label, source in rows
    }


def texts_of(db: Connection, messages: Sequence[int]) -> dict[int, tuple[bytes, bytes]]:
    """The identity and packed excerpt of those whose text is still kept."""
    query = "SELECT id, identity, excerpt FROM messages WHERE excerpt IS NOT NULL AND id"
    return {message: (identity, text) for message, identity, text in _among(db, query, messages)}


def tagged_between(db: Connection, start: float, end: float) -> Iterator[tuple[int, Delivery]]:
    """Mail that was tagged or refused. In shadow mode none was."""
    rows = db.execute(
        f"SELECT message, {_DELIVERY} FROM deliveries WHERE time >= ? AND time < ?"
        f" AND verdict IN ('spam', 'reject') AND rival = '' AND outcome NOT IN {UNDELIVERED}",
        (start, end),
    )
    return ((message, Delivery(*fields)) for message, *fields in rows)


def count_corrections(db: Connection, since: float) -> dict[str, int]:
    """By the label given: messages that people have since called the opposite of their verdict."""
    query = (
        "SELECT label, count(DISTINCT message) FROM labels CROSS JOIN scores USING (message)"
        f" WHERE labels.time >= ? AND {_BY_PEOPLE} AND (label = 'spam') != (tagged != 0)"
        " GROUP BY label"
    )
    return {label.value: 0 for label in Label} | dict(db.execute(query, (since,)))


def latest_label_time(db: Connection) -> float:
    found = db.execute("SELECT time FROM labels ORDER BY id DESC LIMIT 1").fetchone()
    return float(found[0]) if found else 0.0


def _deliveries(db: Connection, key: str, values: Sequence[object]) -> list[tuple[int, Delivery]]:
    rows = _among(db, f"SELECT message, {_DELIVERY} FROM deliveries WHERE {key}", values)
    return [(message, Delivery(*fields)) for message, *fields in rows]


def _among(db: Connection, query: str, values: Sequence[object]) -> Iterator[Row]:
    distinct = list(dict.fromkeys(values))
    for start in range(0, len(distinct), _AT_ONCE):
        some = distinct[start : start + _AT_ONCE]
        yield from db.execute(f"{query} IN (?{', ?' * (len(some) - 1)})", some)
