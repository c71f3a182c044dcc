"""The token rows, and the steps that they are the sum of. The two only ever change together."""

import secrets
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import msgpack
from msgspec.structs import astuple

from spamd.model.labels import Basis, UserLabel
from spamd.model.learner import Learner
from spamd.model.model import RECIPE, Model
from spamd.model.updates import Revisit, Scope, Update
from spamd.store.database import Connection

_ROWS_AT_ONCE = 10_000
_ROWS_A_STATEMENT = 200  # a statement for each row takes twice as long

_CALIBRATION = "starter_weight, familiar_weight, slope, resemblance_weight, offset, noise"
_decode_revisits = msgpack.Decoder(list[Revisit]).decode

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
        Update(
            message,
            UserLabel(user, bool(is_spam), Basis(basis), corrected),
            Scope(scope),
            *rest,
            _decode_revisits(revisits),
        )  # type: ignore[call-arg]
        for message, user, is_spam, basis, corrected, scope, *rest, revisits in rows
    ]


def read_model(db: Connection, salt: int) -> Model:
    [tokens] = db.execute("SELECT count(*) FROM tokens").fetchone()
    model = Model.empty(salt, tokens)
    cursor = db.execute("SELECT key, spam, ham, z, q FROM tokens")
    while batch := cursor.fetchmany(_ROWS_AT_ONCE):
        rows = np.fromiter(chain.from_iterable(batch), np.int64).reshape(-1, 5)
        model.table.fill(rows[:, 0], rows[:, 1:].astype(np.int32))
    query = "SELECT total(NOT is_spam), total(is_spam) FROM steps WHERE scope = ? AND basis <= ?"
    for prefix, basis in ("", max(Basis)), ("presumed_", Basis.PRESUMED):
        [(ham, spam)] = db.execute(query, (Scope.SHARED, basis))
        model.figures[f"{prefix}ham"], model.figures[f"{prefix}spam"] = ham, spam
    model.figures["calibration"] = db.execute(f"SELECT {_CALIBRATION} FROM site").fetchone()
    model.figures["tokens"] = tokens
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
        (message, *astuple(update.label), *astuple(update)[2:-1], msgpack.encode(update.revisits))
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
            f"UPDATE site SET recipe = ?, edition = ?, ({_CALIBRATION}) = (?, ?, ?, ?, ?, ?)",
            (RECIPE, secrets.randbits(63) | 1, *calibration),
        )

    starts = range(0, len(keys), _ROWS_AT_ONCE)
    return [begin, *(partial(write_tokens, start) for start in starts), finish]


def behind(db: Connection) -> bool:
    """Whether the ledger has labels that the rows do not reflect."""
    return db.execute("SELECT 1 FROM changes").fetchone() is not None


def count_scored_ham(db: Connection) -> int:
    query = "SELECT DISTINCT message, basis FROM steps WHERE NOT is_spam AND first_score NOT NULL"
    return len({message for message, basis in db.execute(query) if Basis(basis).by_person})
