"""Recent mail whose text is kept, for whatever has to look through all of it."""

from collections.abc import Iterator

lazy from sqlite_utils import Database

from spamd.store.records import Retraction, unpack
from spamd.store.tables.ledger import BY_PERSON
from spamd.types import ParsedMessage


def messages_since(
    db: Database, since: float, most: int = -1
) -> Iterator[tuple[int, ParsedMessage]]:
    """Each with its row, the latest first."""
    query = "SELECT id, identity, excerpt FROM messages WHERE excerpt NOT NULL AND seen > ?"
    for row, identity, excerpt in db.execute(f"{query} ORDER BY seen DESC LIMIT ?", [since, most]):
        yield row, ParsedMessage(identity, unpack(excerpt))


def reported_since(db: Database, since: float, most: int) -> list[str]:
    """The IDs of the latest messages that got through, and that a user has called spam."""
    rows = db.execute(
        "SELECT min(deliveries.id) FROM labels CROSS JOIN deliveries USING (message)"
        f" WHERE labels.time > ? AND label = 'spam' AND {BY_PERSON} AND labels.user != ''"
        " AND (SELECT excerpt NOT NULL FROM messages WHERE messages.id = message)"
        " AND kind IN ('ham', 'unsure') GROUP BY message ORDER BY max(labels.time) DESC LIMIT ?",
        [since, most],
    )
    return [id for (id,) in rows]


def retractions(db: Database) -> list[Retraction]:
    """Those that have not been undone."""
    return [Retraction(**row) for row in db.table("retractions").rows_where("NOT undone")]


def rule_hits(db: Database) -> dict[str, tuple[int, float]]:
    """For each rule's name, the messages in the history that it decided, and when it last did."""
    query = "SELECT matched, count(DISTINCT id), max(time) FROM deliveries WHERE reason = 'rule'"
    return {name: (count, last) for name, count, last in db.execute(f"{query} GROUP BY 1")}
