"""Messages and their labels: the truth, from which all that the model holds can be made again."""

import time
from collections.abc import Container, Iterable

from msgspec import Struct

from spamd.config.users import is_same_person
from spamd.mail.excerpt import Excerpt
from spamd.model.labels import SITE, Basis, Label, Source, UserLabel
from spamd.store.database import Connection
from spamd.store.records import LabelOutcome, PackedLabel, unpack
from spamd.store.tables.facts import as_delivered
from spamd.store.tables.retractions import is_our_move

BY_PERSON = f"source IN {tuple(source.value for source in Source if source.by_person)}"
_USER_FLOOR = 200  # of each class: a busy user's mail never pushes out a quiet user's last
_LABEL = "message, user, label, source, time"
_IN_FORCE = (
    "SELECT labels.message, user, label, source, labels.time, score, tagged, EXISTS ("
    "   SELECT 1 FROM former_labels AS former WHERE former.message = labels.message"
    "   AND former.user = labels.user AND former.label != labels.label)"
    " FROM labels LEFT JOIN scores USING (message) WHERE NOT retired {} ORDER BY labels.id"
)


class MessageLabels(Struct, gc=False):
    """All that is said of one message."""

    message: int
    labels: list[UserLabel]
    arrival_score: float | None = None  # the site's


class _Given(Struct, gc=False):
    row: int
    message: int
    user: str
    label: Label
    source: Source
    retired: bool


def keep_message(
    db: Connection,
    identity: bytes,
    excerpt: bytes | None,
    seen: float = 0,
    facts: bytes | None = None,
) -> int:
    """The message's row. An excerpt is never replaced, as steps may rest on it."""
    [(message,)] = db.execute(
        "INSERT INTO messages (identity, seen, excerpt, facts) VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET seen = max(seen, excluded.seen),"
        " excerpt = coalesce(excerpt, excluded.excerpt), facts = coalesce(facts, excluded.facts)"
        " RETURNING id",
        (identity, seen, excerpt, facts),
    )
    return int(message)


def add_label(db: Connection, new: PackedLabel, with_room: Container[Label] = ()) -> LabelOutcome:
    """A retired label that is given again comes back if its class has room."""
    if new.label is None:
        return _forget(db, new)
    if new.bulk or not new.source.by_person:
        # The site's label outranks every user's, so it must give way to all their moves.
        for given in _given(db, new, everyone=new.user == SITE):
            if given.label != new.label and given.source.basis is Basis.ACTED:
                return LabelOutcome.OVERRULED
    earlier, outcome = _given(db, new), LabelOutcome.LEARNED
    if all(one.source is not Source.MOVE for one in earlier) and is_our_move(db, new):
        return LabelOutcome.KNOWN
    for given in earlier:
        if given.label == new.label:
            outcome = LabelOutcome.KNOWN
            firmer = new.source.basis - given.source.basis
            wider = len(new.user) < len(given.user)  # a login counts for each of its mailboxes
            if firmer > 0 or (wider and not firmer):
                continue
            if not (given.retired and given.label in with_room):
                return outcome
            keep_message(db, new.identity, as_delivered(db, new))
            db.execute("UPDATE labels SET retired = 0 WHERE id = ?", (given.row,))
            _note_changes(db, [(given.message,)])
            return LabelOutcome.LEARNED
        if new.source.strength < given.source.strength:
            return LabelOutcome.OVERRULED if given.source.by_person else LabelOutcome.KNOWN
        outcome = LabelOutcome.RELABELLED
    for given in earlier:
        _withdraw(db, given.row, new.time)
    message = keep_message(db, new.identity, as_delivered(db, new))
    db.execute(
        f"INSERT INTO labels ({_LABEL}) VALUES (?, ?, ?, ?, ?)",
        (message, new.user, new.label, new.source, new.time or time.time()),
    )
    _note_changes(db, [(message,)])
    return outcome


def undo(db: Connection, user: str | None, since: float) -> int:
    """Put the labels back as they were at that time. Returns how many that touched."""
    theirs, given = "user = coalesce(?1, user)", (user, since)
    touched = db.execute(
        f"DELETE FROM labels WHERE {theirs} AND time >= ?2 RETURNING message, user", given
    ).fetchall()
    touched += db.execute(
        f"INSERT OR IGNORE INTO labels ({_LABEL}) SELECT {_LABEL} FROM former_labels"
        f" JOIN messages ON id = message WHERE {theirs} AND time < ?2 AND until >= ?2"
        " AND excerpt NOT NULL ORDER BY time RETURNING message, user",
        given,
    ).fetchall()
    db.execute(f"DELETE FROM former_labels WHERE {theirs} AND until >= ?2", given)
    if user is None and not since:
        db.execute("DELETE FROM scores")  # they are of a model that is gone
    _note_changes(db, {(message,) for message, _ in touched})
    return len(set(touched))


class UndoMoment(Struct, tag=True, array_like=True):
    """Takes back the labels that were given together, and puts back those that they replaced."""

    time: float

    def apply(self, db: Connection) -> int:
        touched = db.execute(
            "DELETE FROM labels WHERE time = ? RETURNING message", [self.time]
        ).fetchall()
        touched += db.execute(
            f"INSERT OR IGNORE INTO labels ({_LABEL}) SELECT {_LABEL} FROM former_labels AS former"
            " WHERE until = ?1 AND (SELECT excerpt NOT NULL FROM messages WHERE id = message)"
            # Not where that label has been changed again since.
            " AND NOT EXISTS ("
            "   SELECT 1 FROM former_labels WHERE message = former.message AND time = ?1)"
            " RETURNING message",
            [self.time],
        ).fetchall()
        db.execute("DELETE FROM former_labels WHERE until = ?", [self.time])
        _note_changes(db, set(touched))
        return len(set(touched))


def label_of(db: Connection, identity: bytes, users: list[str]) -> Label | None:
    """The label that one of these users gave, or else the site's."""
    labels = dict(
        db.execute(
            "SELECT user, label FROM labels JOIN messages ON messages.id = message"
            " WHERE identity = ?",
            (identity,),
        )
    )
    return next((Label(labels[user]) for user in (*users, SITE) if user in labels), None)


def excerpt_of(db: Connection, message: int) -> Excerpt:
    [(excerpt,)] = db.execute(
        "SELECT coalesce((SELECT excerpt FROM kept_excerpts WHERE message = ?1),"
        " (SELECT excerpt FROM messages WHERE id = ?1))",
        (message,),
    )
    return unpack(excerpt)


def release_excerpts(db: Connection) -> int:
    """Drop those that were kept only until this host's model had let go of them."""
    return db.execute(
        "DELETE FROM kept_excerpts WHERE message NOT IN (SELECT message FROM steps)"
        " AND message NOT IN (SELECT message FROM changes)"
    ).rowcount


def changes_after(db: Connection, change: int) -> tuple[int, list[MessageLabels]]:
    """The latest change, and what is now said of each message that has changed since that one."""
    rows = db.execute("SELECT id, message FROM changes WHERE id > ? ORDER BY id", (change,))
    changes = dict(rows)
    if not changes:
        return change, []
    found = {message: MessageLabels(message, []) for message in changes.values()}
    changed = "AND message IN (SELECT message FROM changes WHERE id > ?)"
    return max(changes), _gather(db.execute(_IN_FORCE.format(changed), (change,)), found)


def all_labelled(db: Connection) -> list[MessageLabels]:
    return _gather(db.execute(_IN_FORCE.format("")), {})


def retire_oldest(db: Connection, label: Label, most: int) -> int:
    """Keep a class within its bound. Age alone retires nothing: a quiet site needs its ham."""
    order = f"ORDER BY source IN ('{Source.MOVE}', '{Source.REPORT}') DESC, id DESC"
    retired = db.execute(
        "UPDATE labels SET retired = 1 WHERE id IN (SELECT id FROM ("
        "   SELECT id, row_number() OVER (ORDER BY id DESC) AS on_site,"
        f"      row_number() OVER (PARTITION BY user {order}) AS for_user"
        "   FROM labels WHERE label = ? AND NOT retired"
        " ) WHERE on_site > ? AND for_user > ?) RETURNING message",
        (label, most, min(most, _USER_FLOOR)),
    ).fetchall()
    _note_changes(db, retired)
    return len(retired)


def _gather(
    rows: Iterable[tuple[int, str, str, str, float, float | None, bool, bool]],
    found: dict[int, MessageLabels],
) -> list[MessageLabels]:
    for message, user, label, source, given, score, tagged, reverses in rows:
        labelled = found.setdefault(message, MessageLabels(message, []))
        is_spam, basis, contrary = label == Label.SPAM, Source(source).basis, False
        if score is not None:
            labelled.arrival_score, contrary = score, tagged != is_spam
            if not basis.by_person and not contrary:
                basis = Basis.ECHO
        corrects = basis is Basis.ACTED or (
            basis is Basis.TOLD and (contrary or reverses or user != SITE)
        )
        labelled.labels.append(UserLabel(user, is_spam, basis, given * corrects))
    return list(found.values())


def _forget(db: Connection, new: PackedLabel) -> LabelOutcome:
    """A user withdraws their own label; a command with no user, everyone's."""
    everyone = new.user == SITE and new.source is Source.COMMAND
    outcome = LabelOutcome.UNKNOWN
    for given in _given(db, new, everyone):
        if given.source.strength <= new.source.strength:
            _withdraw(db, given.row, new.time)
            _note_changes(db, [(given.message,)])
            outcome = LabelOutcome.FORGOTTEN
    return outcome


def _given(db: Connection, new: PackedLabel, everyone: bool = False) -> list[_Given]:
    """The labels that this person has given this message, under any of their names."""
    rows = db.execute(
        "SELECT labels.id, message, user, label, source, retired FROM labels"
        " JOIN messages ON messages.id = message WHERE identity = ?",
        (new.identity,),
    )
    return [
        _Given(row, message, user, Label(label), Source(source), retired)
        for row, message, user, label, source, retired in rows
        if everyone or is_same_person(user, new.user)
    ]


def _withdraw(db: Connection, row: int, when: float) -> None:
    db.execute(
        f"INSERT INTO former_labels SELECT {_LABEL}, ? FROM labels WHERE id = ?",
        (when or time.time(), row),
    )
    db.execute("DELETE FROM labels WHERE id = ?", (row,))


def _note_changes(db: Connection, messages: Iterable[tuple[int]]) -> None:
    db.executemany("INSERT INTO changes (message) VALUES (?)", messages)
