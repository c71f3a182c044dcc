"""The token rows, and the steps that they are the sum of. The two only ever change together."""

import secrets
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from spamd.model.learner import Learner
from spamd.model.model import RECIPE, Model
from spamd.model.updates import Basis, Scope, Update, UserLabel
from spamd.store.database import Connection

_ROWS_AT_ONCE = 10_000
_ROWS_A_STATEMENT = 200  # a statement for each row takes twice as long

Part = Callable[[Connection], None]


class ModelInfo(NamedTuple):
    salt: int
    recipe: str
    edition: int


def read_site(db: Connection) -> ModelInfo:
    return ModelInfo(*db.execute("SELECT salt, recipe, edition FROM site").fetchone())


def read_updates(db: Connection) -> list[Update]:
    rows = db.execute("SELECT * FROM steps ORDER BY time, scope DESC")
    return [
        Update(message, UserLabel(user, bool(is_spam), Basis(basis), period), Scope(scope), *rest)
        for message, user, is_spam, basis, period, scope, *rest in rows
    ]


def read_model(db: Connection, salt: int) -> Model:
    [tokens] = db.execute("SELECT count(*) FROM tokens").fetchone()
    model = Model.empty(salt, tokens)
    cursor = db.execute("SELECT key, spam, ham, z, q FROM tokens")
    while batch := cursor.fetchmany(_ROWS_AT_ONCE):
        rows = np.fromiter(chain.from_iterable(batch), np.int64).reshape(-1, 5)
        model.table.fill(rows[:, 0], rows[:, 1:].astype(np.int32))
    ham, spam = db.execute(
        "SELECT total(NOT is_spam), total(is_spam) FROM steps WHERE scope = ?", (Scope.SHARED,)
    ).fetchone()
    model.figures["calibration"] = db.execute("SELECT slope, offset, noise FROM site").fetchone()
    model.figures["ham"], model.figures["spam"], model.figures["tokens"] = ham, spam, tokens
    return model


def parts_to_save(learner: Learner, change: int, afresh: bool) -> list[Part]:
    """What the learner has changed by now, which reflects the ledger up to that change.

    The learner may go on meanwhile. Between the first part and the last the rows belong to no
    recipe, so if only some parts are committed, the next start learns afresh.
    """
    keys, sums = learner.counts.changed_rows()
    order = keys.argsort()  # so that each page of the table is written once
    calibration, changed = learner.model.calibration, list(learner.updates.changed)
    updates = [
        (message, *astuple(update.label), *astuple(update)[2:])
        for message in changed
        for update in learner.updates.by_message.get(message, ())
    ]

    def begin(db: Connection) -> None:
        db.execute("UPDATE site SET recipe = ''")
        if afresh:
            db.execute("DELETE FROM tokens")

    def write_tokens(start: int, db: Connection) -> None:
        batch = order[start : start + _ROWS_AT_ONCE]
        rows = np.column_stack([keys.take(batch), sums.take(batch, axis=0)])
        held = (rows[:, 1] | rows[:, 2]) != 0
        values = rows.compress(held, axis=0).ravel().tolist()
        for first in range(0, len(values), 5 * _ROWS_A_STATEMENT):
            some = values[first : first + 5 * _ROWS_A_STATEMENT]
            marks = ", ".join(["(?, ?, ?, ?, ?)"] * (len(some) // 5))
            db.execute(f"REPLACE INTO tokens VALUES {marks}", some)
        db.executemany("DELETE FROM tokens WHERE key = ?", rows[~held, :1].tolist())

    def finish(db: Connection) -> None:
        if afresh:
            db.execute("DELETE FROM steps")
        db.executemany("DELETE FROM steps WHERE message = ?", zip(changed))
        if updates:
            db.executemany(f"INSERT INTO steps VALUES (?{', ?' * (len(updates[0]) - 1)})", updates)
        db.execute("DELETE FROM changes WHERE id <= ?", (change,))
        db.execute(
            "UPDATE site SET recipe = ?, edition = ?, slope = ?, offset = ?, noise = ?",
            (RECIPE, secrets.randbits(63) | 1, *calibration),
        )

    starts = range(0, len(keys), _ROWS_AT_ONCE)
    return [begin, *(partial(write_tokens, start) for start in starts), finish]


def behind(db: Connection) -> bool:
    """Whether the ledger has labels that the rows do not reflect."""
    return db.execute("SELECT 1 FROM changes").fetchone() is not None


def count_scored_ham(db: Connection) -> int:
    query = "SELECT count(DISTINCT message) FROM steps WHERE NOT is_spam AND first_score NOT NULL"
    return int(db.execute(query).fetchone()[0])
