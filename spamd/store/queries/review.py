"""What the review page counts. A `user` of None stands for everyone.

An index answers each of these by itself, except for the few rows that have a label or are sampled.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from spamd.model.labels import Label
from spamd.store.records import SCORED, TAGGED, Kind
from spamd.store.tables.ledger import BY_PERSON

_SAMPLE = 5000  # delays are enough for a percentile


class Labelled(NamedTuple):
    """A scored delivery, and a label that a person gave its message."""

    row: int
    time: float
    kind: str
    log_odds: float
    shadow: bool
    user: str
    labeller: str
    label: str


def count_kinds(db: Database, user: str | None, edges: Sequence[float]) -> dict[Kind, list[int]]:
    """Between each of these times and the next."""
    query = f"SELECT count(*) FROM {_within(user)} AND time < :end"
    spans = [{"user": user, "start": start, "end": end} for start, end in pairwise(edges)]
    return {
        kind: [db.execute(query, span | {"kind": kind}).fetchone()[0] for span in spans]
        for kind in Kind
    }


def scores(
    db: Database, user: str | None, start: float, kind: Kind, shadow: bool
) -> NDArray[np.int64]:
    """Log odds in thousandths, as one string: Python is slow to take a million rows."""
    query = (
        f"SELECT group_concat(CAST(log_odds * 1000 AS INTEGER)) FROM {_within(user)}"
        " AND (:shadow OR rival = '')"
    )
    [(text,)] = db.execute(query, {"user": user, "start": start, "kind": kind, "shadow": shadow})
    return np.fromstring(text or "", np.int64, sep=",")


def labelled(db: Database, user: str | None, start: float) -> list[Labelled]:
    rows = db.execute(
        "SELECT deliveries.rowid, deliveries.time, kind, log_odds, rival != '', deliveries.user,"
        " labels.user, label FROM labels CROSS JOIN deliveries INDEXED BY deliveries_by_message"
        f" USING (message) WHERE {BY_PERSON} AND deliveries.time >= ? AND {_one_of(SCORED)}"
        " AND deliveries.user = coalesce(?, deliveries.user)",
        [start, user],
    )
    return list(map(Labelled._make, rows))


def delays(db: Database, user: str | None, start: float, among: int) -> list[tuple[float, float]]:
    """The time and the delay of a sample of that many deliveries."""
    query = (
        f"SELECT time, seconds FROM deliveries WHERE {_whose(user)} AND time >= :start"
        " AND rowid % :step = 0"
    )
    values = {"user": user, "start": start, "step": among // _SAMPLE | 1}
    return [row for row in db.execute(query, values) if row[1]]


def changing_sides(
    db: Database, user: str | None, start: float, present: float, tried: float, most: int
) -> list[int]:
    """The rows of the latest that would be tagged, or not, if the threshold moved."""
    kinds = [kind for kind in SCORED if (kind in TAGGED) == (tried > present)]
    query = (
        f"SELECT rowid FROM deliveries WHERE {_whose(user)} AND time >= :start AND rival = ''"
        f" AND {_one_of(kinds)} AND log_odds > :low AND log_odds <= :high"
        " ORDER BY time DESC LIMIT :most"
    )
    low, high = sorted((present, tried))
    values = {"user": user, "start": start, "low": low, "high": high, "most": most}
    return [row for (row,) in db.execute(query, values)]


def recent(
    db: Database,
    user: str | None,
    start: float,
    readable: Callable[[str], bool],
    most: int,
    near: float | None = None,
) -> list[int]:
    """The rows of deliveries that reached someone: the latest, or those that scored nearest."""
    db.conn.create_function("readable", 1, cache(readable))
    kinds = _one_of([kind for kind in Kind if kind is not Kind.UNDELIVERED])
    order = "time DESC" if near is None else "abs(log_odds - :near)"
    query = (
        f"SELECT rowid FROM deliveries WHERE {_whose(user)} AND time >= :start"
        f" AND {kinds} AND readable(user) ORDER BY {order} LIMIT :most"
    )
    values = {"user": user, "start": start, "near": near, "most": most}
    return [row for (row,) in db.execute(query, values)]


def tagged_between(db: Database, start: float, end: float) -> dict[str, list[int]]:
    """The rows of each user's mail that was tagged or refused. In shadow mode none was."""
    rows = db.execute(
        "SELECT user, json_group_array(rowid) FROM deliveries WHERE time >= ? AND time < ?"
        f" AND {_one_of(TAGGED)} AND rival = '' GROUP BY +user",
        [start, end],
    )
    return {user: json.loads(found) for user, found in rows}


def count_corrections(db: Database, since: float) -> dict[str, int]:
    """By the label given: messages that people have since called the opposite of their tagging."""
    query = (
        "SELECT label, count(DISTINCT message) FROM labels CROSS JOIN scores USING (message)"
        f" WHERE labels.time >= ? AND {BY_PERSON} AND (label = 'spam') != (tagged != 0)"
        " GROUP BY label"
    )
    return {label.value: 0 for label in Label} | dict(db.execute(query, [since]))


def latest_label_time(db: Database) -> float:
    latest = db.table("labels").rows_where(order_by="id DESC", limit=1)
    return max((float(row["time"]) for row in latest), default=0.0)


def _whose(user: str | None) -> str:
    return "true" if user is None else "user = :user"


def _within(user: str | None) -> str:
    index = "deliveries_by_kind" if user is None else "deliveries_by_user"
    return f"deliveries INDEXED BY {index} WHERE {_whose(user)} AND kind = :kind AND time >= :start"


def _one_of(kinds: Sequence[Kind]) -> str:
    return f"kind IN {tuple(map(str, kinds))}"
