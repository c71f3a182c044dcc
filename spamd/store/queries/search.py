"""The one search of the history, for commands and pages, and the list of who labelled what."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace
lazy from sqlite_utils import Database

from spamd.mail.addresses import storable
from spamd.model.labels import Label, Source
from spamd.model.updates import Scope
from spamd.store.database import AMONG
from spamd.store.records import Delivery, Kind, unpack
from spamd.store.tables import search_index

Condition = tuple[str, *tuple[Any, ...]]  # in SQL, and its values

MOST_TERMS = 8

_DELIVERY = ", ".join(f"deliveries.{field}" for field in Delivery.__struct_fields__)
_LABELS = """
    SELECT message, time, user, label, source, 0 AS until, retired,
        (SELECT scope FROM steps WHERE message = labels.message AND user = labels.user)
        FROM labels WHERE {0}
    UNION ALL SELECT message, time, user, label, source, until, 0, NULL FROM former_labels WHERE {0}
"""
_EFFECTS = {Scope.SHARED: "shared", Scope.OWN: "private", None: "waiting"}
_PERIOD = "time >= :since AND time < :until AND user IN (coalesce(:user, user), :login)"
_PRIVATE = "name", "subject"
_PASTED_ID = re.compile(r"\bid=([0-9a-z]{12})\b", re.IGNORECASE)
_TERM = re.compile(r'["“”„]([^"“”]*)["“”]?|(\S+)')
_CANDIDATES = "SELECT rowid FROM search WHERE search MATCH ? UNION ALL SELECT * FROM unindexed"
# With few candidates each is fetched and sorted. With more, the history is walked back from its
# end, passing over the other rows. With very many, listing them takes longer than it saves.
_FEW, _MANY = 2000, 200_000


class Query(Struct, kw_only=True):
    """Text matches anywhere in its field, whatever its case, accents or style."""

    terms: Sequence[str] = ()  # each in any field
    id: str = ""  # ours or the MTA's, in full
    sender: str = ""  # the envelope's, or the From address or name
    recipient: str = ""  # or the user whose alias that is
    subject: str = ""
    user: str | None = None  # in full
    login: str | None = None  # another name of that user
    verdict: str = ""
    kind: Kind | None = None
    since: float = 0
    until: float = math.inf
    until_row: int = 0  # of those at that very time, the rows before this one match too
    ids: Sequence[str] | None = None
    rows: Sequence[int] | None = None
    messages: Sequence[int] | None = None
    readable: Callable[[str], bool] | None = None  # whose subjects and From names are searched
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
    row: int
    message: int
    kind: Kind
    delivery: Delivery
    labels: list[LabelRecord]  # all that its message was ever given, oldest first

    def standing(self) -> dict[str, tuple[Label, Source]]:
        """The labels that have not been withdrawn, by user."""
        held = (one for one in self.labels if one.effect != "withdrawn")
        return {one.user: (Label(one.label), Source(one.source)) for one in held}

    def label_by(self, users: Sequence[str]) -> Label | None:
        """That of the first of these users who gave one on purpose."""
        said = filter(None, map(self.standing().get, users))
        return next((label for label, source in said if source.by_person), None)


def terms_of(text: str) -> list[str]:
    """The words and quoted phrases that someone typed, or the ID in a header that they pasted."""
    if pasted := _PASTED_ID.search(text):
        return [pasted[1]]
    terms = (phrase.strip() or word.strip("<>") or word for phrase, word in _TERM.findall(text))
    return [term for term in terms if term]


def find_rows(db: Database, query: Query) -> list[int]:
    """Of the latest deliveries that match, oldest first. A single term is first tried as an ID."""
    if len(query.terms) == 1 and not query.id:
        as_id = replace(query, id=query.terms[0], terms=())
        return find_rows(db, as_id) or _find(db, query)
    if query.id and (found := _find(db, replace(query, id="", ids=[query.id.lower()]))):
        return found
    return _find(db, query)


def entries_at(db: Database, rows: Sequence[int]) -> list[Entry]:
    """Oldest first."""
    found = db.execute(
        f"SELECT rowid, message, kind, {_DELIVERY} FROM deliveries WHERE rowid {AMONG}"
        " ORDER BY +time, rowid",
        [json.dumps(rows)],
    ).fetchall()
    labels = defaultdict(list)
    given = f"{_LABELS.format(f'message {AMONG}')} ORDER BY time"
    for message, *fields in db.execute(given, [json.dumps([row[1] for row in found])] * 2):
        labels[message].append(_label_record(*fields))
    return [
        Entry(row, message, Kind(kind), Delivery(*fields), labels[message])
        for row, message, kind, *fields in found
    ]


def find_labels(db: Database, query: Query) -> list[LabelRecord]:
    """The latest that match the query's user and period, oldest first."""
    latest = f"{_LABELS.format(_PERIOD)} ORDER BY time DESC LIMIT :limit"
    found = []
    for message, *fields in reversed(db.execute(latest, asdict(query)).fetchall()):
        found.append(record := _label_record(*fields))
        for row in db.table("deliveries").rows_where("message = ?", [message], "time", "id"):
            record.id = row["id"]
        if excerpt := db.table("messages").get(message)["excerpt"]:
            record.subject = unpack(excerpt).header("subject")
    return found


def count_labels(db: Database, query: Query) -> int:
    return db.table("labels").count_where(_PERIOD, asdict(query))


def _find(db: Database, query: Query) -> list[int]:
    search_index.add_functions(db.conn)
    if query.readable:
        db.conn.create_function("readable", 1, cache(query.readable))
    conditions = [*_on_columns(query), *_on_text(db, query)]
    rows: list[Any] = []
    # A name at a time: given two, SQLite would sort all of their mail to find the latest.
    for of_user in _on_user(query):
        wanted = [*of_user, *conditions]
        rows += db.execute(
            "SELECT time, deliveries.rowid FROM deliveries"
            f" WHERE {' AND '.join(condition for condition, *_ in wanted) or True}"
            " ORDER BY time DESC, deliveries.rowid DESC LIMIT ?",
            [*(value for _, *values in wanted for value in values), query.limit],
        )
    latest = sorted(rows, reverse=True)[: query.limit if query.limit >= 0 else None]
    return [row for _, row in reversed(latest)]


def _hint(query: Query) -> str:
    """Given IDs, SQLite would still walk an index to save the sorting. A + keeps it off that."""
    return "+" * any(given is not None for given in (query.ids, query.rows, query.messages))


def _on_user(query: Query) -> list[list[Condition]]:
    if query.user is None:
        return [[]]
    return [[(f"{_hint(query)}user = ?", name)] for name in {query.user, query.login or query.user}]


def _on_columns(query: Query) -> Iterator[Condition]:
    hint = _hint(query)
    if query.since:
        yield f"{hint}time >= ?", query.since
    if query.until < math.inf:
        condition = f"{hint}time <= ? AND (time < ? OR deliveries.rowid < ?)"
        yield condition, query.until, query.until, query.until_row
    if query.verdict:
        yield "verdict = ?", query.verdict
    if query.kind:
        yield f"{hint}kind = ?", query.kind
    if query.ids is not None:
        yield f"id {AMONG}", json.dumps(list(map(storable, query.ids)))
    if query.rows is not None:
        yield f"deliveries.rowid {AMONG}", json.dumps(query.rows)
    if query.messages is not None:
        yield f"message {AMONG}", json.dumps(query.messages)
    if query.id:
        yield "queue_id = ? COLLATE NOCASE", storable(query.id)


def _on_text(db: Database, query: Query) -> Iterator[Condition]:
    """The index only narrows the search: it knows neither the order of trigrams nor the column."""
    wanted = [
        (search_index.plain(storable(text)), columns)
        for text, columns in (
            (query.id, ()),
            (query.sender, ("senders", "name")),
            (query.recipient, ("recipients",)),
            (query.subject, ("subject",)),
            *((term, tuple(search_index.COLUMNS)) for term in query.terms),
        )
        if text
    ]
    match = search_index.match_expression(text for text, _ in wanted)
    if match and query.ids is None:
        [(count,)] = db.execute(f"SELECT count(*) FROM ({_CANDIDATES} LIMIT {_MANY})", [match])
        if count < _MANY:
            yield f"{'+' * (count > _FEW)}deliveries.rowid IN ({_CANDIDATES})", match
    yield from ((_holds(columns, query), text) for text, columns in wanted if columns)


def _holds(columns: Sequence[str], query: Query) -> str:
    """The test for a text in these columns. What may not be read may not be guessed at either."""

    def text(value: Callable[[str], str]) -> str:
        return " || char(10) || ".join(
            f"iif(readable(user), {value(column)}, '')"
            if query.readable and column in _PRIVATE
            else value(column)
            for column in columns
        )

    indexed = f"SELECT {text(str)} FROM search WHERE search.rowid = deliveries.rowid"
    return f"instr(coalesce(({indexed}), {text(search_index.COLUMNS.__getitem__)}), ?)"


def _label_record(
    time: float, user: str, label: str, source: str, until: float, retired: bool, scope: Scope
) -> LabelRecord:
    effect = "withdrawn" if until else "retired" if retired else _EFFECTS.get(scope, "noted")
    return LabelRecord(time, user, label, source, effect)
