"""What happened to each message that passed through, and how long that is kept."""

import re
import time
from collections.abc import Iterable

from msgspec.structs import astuple

from spamd.config import Retention
from spamd.errors import NoInputError
from spamd.model.calibration import RECENT_SCORES, HoldoutScore, Scores
from spamd.model.refusal import SUSPENSION_DAYS
from spamd.store.database import Connection
from spamd.store.postgres.tables import shared_tables
from spamd.store.records import Delivery, HistoryRecord, unpack
from spamd.store.tables import correspondents, quarantine, retractions
from spamd.store.tables.ledger import keep_message
from spamd.types import DAY, ParsedMessage

_MEMORY_DAYS = 30  # of releases and retractions, however short the history
_HEXADECIMAL = re.compile("[0-9a-f]{12}")
_COLUMNS = ("message", *Delivery.__struct_fields__)
_INSERT = f"INSERT INTO deliveries ({', '.join(_COLUMNS)}) VALUES (?{', ?' * (len(_COLUMNS) - 1)})"
_NOT_IN_THE_MODEL = (
    "id NOT IN (SELECT message FROM steps) AND id NOT IN (SELECT message FROM changes)"
    " AND id NOT IN (SELECT message FROM labels WHERE NOT retired)"
)
_SPENT_SCORE = (
    "message NOT IN (SELECT message FROM labels)"
    f" AND message NOT IN (SELECT message FROM scores ORDER BY message DESC LIMIT {RECENT_SCORES})"
)
_UNUSED = " AND ".join(
    f"id NOT IN (SELECT message FROM {table})"
    for table in ("labels", "deliveries", "scores", "former_labels")
)


def record(db: Connection, records: Iterable[HistoryRecord]) -> None:
    """Each only once: a commit whose answer was lost is asked for again."""
    query = "SELECT 1 FROM deliveries WHERE id = ? AND time = ? AND recipient = ?"
    for entry in records:
        keys = [(one.id, one.time, one.recipient) for one in entry.deliveries[:1]]
        if not keys or not db.execute(query, keys[0]).fetchone():
            _record(db, entry)


def _record(db: Connection, entry: HistoryRecord) -> None:
    if entry.sent:
        correspondents.record(db, entry.sent)
        return
    message = keep_message(db, entry.identity, entry.excerpt, entry.time, entry.facts)
    if entry.score is not None:
        db.execute(
            "INSERT OR IGNORE INTO scores SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7"
            " WHERE NOT EXISTS (SELECT 1 FROM labels WHERE message = ?1)",
            (message, entry.time, entry.score, entry.tagged, *entry.other_scores),
        )
    db.executemany(_INSERT, [(message, *astuple(row)) for row in entry.deliveries])


def recall(db: Connection, id: str) -> ParsedMessage | None:
    found = db.execute(
        "SELECT identity, excerpt FROM deliveries JOIN messages ON messages.id = message"
        " WHERE deliveries.id = ?",
        (id,),
    ).fetchone()
    if not found and _HEXADECIMAL.fullmatch(id):  # the start of its identity, as an audit gives it
        query = "SELECT identity, excerpt FROM messages WHERE identity BETWEEN ? AND ?"
        found = db.execute(query, (bytes.fromhex(id), bytes.fromhex(id) + b"\xff" * 16)).fetchone()
    if found and found[1] is None:
        raise NoInputError(f"{id}: its text is not kept (retention.text_days); give the file")
    return ParsedMessage(found[0], unpack(found[1])) if found else None


def recent_scores(db: Connection) -> dict[int, HoldoutScore]:
    """The oldest first."""
    rows = db.execute(
        "SELECT message, starter, familiar, score, resemblance, tagged FROM scores"
        " WHERE starter NOT NULL ORDER BY message DESC LIMIT ?",
        (RECENT_SCORES,),
    )
    return {row[0]: HoldoutScore(Scores(*row[1:-1]), row[-1]) for row in rows.fetchall()[::-1]}


def uncorrected(db: Connection, retention: Retention) -> set[int]:
    """The latest messages that have no label, and whose recipients saw our verdict."""
    rows = db.execute(
        "SELECT message FROM deliveries WHERE time > ? AND rival = '' AND reason = 'score'"
        " AND kind IN ('ham', 'unsure', 'spam')"
        " AND message NOT IN (SELECT message FROM labels)"
        " AND (SELECT excerpt NOT NULL FROM messages WHERE messages.id = message)"
        " ORDER BY time DESC LIMIT ?",
        (_oldest_text(retention), RECENT_SCORES),
    )
    return {message for (message,) in rows}


def presumed_has_expired(db: Connection, retention: Retention) -> bool:
    """Whether the model holds mail without a label whose text is due to go."""
    query = "SELECT 1 FROM steps JOIN messages ON id = message WHERE basis < 0 AND seen < ?"
    return db.execute(query, (_oldest_text(retention),)).fetchone() is not None


def _oldest_text(retention: Retention) -> float:
    return time.time() - min(retention.text_days, retention.history_days) * DAY


def latest_message(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM messages").fetchone()[0])


def count_verdicts(db: Connection, days: int) -> dict[str, int]:
    query = "SELECT verdict, count(*) FROM deliveries WHERE time > ? GROUP BY verdict"
    return dict(db.execute(query, (time.time() - days * DAY,)))


def recent_rescue(db: Connection) -> str | None:
    """The ID of a would-be refusal that someone has lately called good mail."""
    found = db.execute(
        "SELECT deliveries.id FROM deliveries CROSS JOIN labels USING (message)"
        " WHERE spared AND label = 'ham' AND labels.time > ?",
        (time.time() - SUSPENSION_DAYS * DAY,),
    ).fetchone()
    return found[0] if found else None


def erase(db: Connection, user: str) -> None:
    """All their rows. Text that nobody else was sent is left looking old, for `expire` to take."""
    theirs = "SELECT message FROM deliveries WHERE user = ?1"
    only = f"IN ({theirs} EXCEPT SELECT message FROM deliveries WHERE user != ?1)"
    db.execute(f"UPDATE messages SET seen = 0, facts = NULL WHERE id {only}", (user,))
    db.execute(f"DELETE FROM scores WHERE message {only}", (user,))
    for table in shared_tables(db):
        if any(column.name == "user" for column in table.values):
            db.execute(f"DELETE FROM {table.name} WHERE user = ?", (user,))
    quarantine.drop_unneeded(db)


def drop_subjects(db: Connection) -> int:
    """For a site that has come to keep no text."""
    return db.execute(
        "UPDATE deliveries SET subject = '', from_name = '' WHERE subject != '' OR from_name != ''"
    ).rowcount


def expire(db: Connection, retention: Retention, most: int = -1) -> int:
    """Drop old history, and the text that nothing rests on, up to so many rows of each kind.

    Returns how many rows that was. An index finds them, as every other writer waits meanwhile.
    """
    oldest, oldest_text = time.time() - retention.history_days * DAY, _oldest_text(retention)

    def drop(table: str, condition: str, before: float = oldest, column: str = "") -> int:
        action = f"UPDATE {table} SET {column} = NULL" if column else f"DELETE FROM {table}"
        rows = f"SELECT rowid FROM {table} WHERE {condition} LIMIT ?"
        return db.execute(f"{action} WHERE rowid IN ({rows})", (before, most)).rowcount

    old, changes = "excerpt IS NULL AND seen < ?", db.total_changes
    correspondents.expire(db)
    for table in quarantine, retractions:
        table.expire(db, min(oldest, time.time() - _MEMORY_DAYS * DAY))
    return (
        int(db.total_changes > changes)
        + drop("deliveries", "time < ?")
        + drop("former_labels", "until < ?")
        + drop("messages", "facts NOT NULL AND seen < ?", column="facts")
        + drop(
            "messages",
            f"excerpt NOT NULL AND seen < ? AND {_NOT_IN_THE_MODEL}",
            oldest_text,
            "excerpt",
        )
        + drop("scores", f"message IN (SELECT id FROM messages WHERE {old}) AND {_SPENT_SCORE}")
        + drop("messages", f"{old} AND {_UNUSED}")
    )
