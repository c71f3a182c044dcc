"""Reading the ledger as labelled mail, to measure the filter on. A message counts once."""

from msgspec import Struct
from sqlite_utils import Database

from spamd.model.labels import Source

_STRENGTH = " ".join(f"WHEN '{source}' THEN {source.strength}" for source in Source)
# Where people disagree, the latest word from the strongest source stands.
_LAST_WORD = (
    "LEFT JOIN labels ON labels.id = (SELECT id FROM labels WHERE message = messages.id"
    f" ORDER BY CASE source {_STRENGTH} END DESC, id DESC)"
)
_REPLAYABLE = "excerpt NOT NULL AND messages.id IN (SELECT message FROM labels WHERE NOT retired)"


class Message(Struct, gc=False):
    identity: bytes
    excerpt: bytes
    seen: float  # when it was last delivered, or 0
    label: str
    source: str
    delivery: str | None  # its ID, while the history has it


class Delivered(Struct, gc=False):
    time: float
    log_odds: float
    verdict: str
    label: str | None


def count(db: Database) -> int:
    return db.table("messages").count_where(_REPLAYABLE)


def messages(db: Database) -> list[Message]:
    """All that the model rests on, in the order that it was labelled."""
    rows = db.execute(
        "SELECT identity, excerpt, seen, label, source,"
        " (SELECT id FROM deliveries WHERE message = messages.id)"
        f" FROM messages {_LAST_WORD} WHERE {_REPLAYABLE} ORDER BY labels.id"
    )
    return [Message(*row) for row in rows]


def delivered(db: Database, before: float) -> list[Delivered]:
    """Each message's first verdict that its recipient saw, and so could have corrected."""
    rows = db.execute(
        "SELECT first.time, log_odds, verdict, label FROM ("
        "   SELECT message, min(time) AS time, log_odds, verdict FROM deliveries"
        "   WHERE time < ? AND verdict != 'unscored' AND rival = '' AND kind != 'untagged'"
        "   GROUP BY message"
        f") AS first JOIN messages ON messages.id = first.message {_LAST_WORD} ORDER BY first.time",
        (before,),
    )
    return [Delivered(*row) for row in rows]


def share_of_delivered(db: Database) -> float:
    """How much of the mail that came through has a label. 1 if none came."""
    query = "SELECT total(id IN (SELECT message FROM labels)), count(*) FROM messages WHERE seen"
    with_label, every = db.execute(query).fetchone()
    return float(with_label / every) if every else 1.0
