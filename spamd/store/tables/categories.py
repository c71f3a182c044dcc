"""Where users have filed their mail, and whether they want it sorted."""

import time

from msgspec import Struct

from spamd.store.database import Connection

MOST_LABELS = 20_000  # of one user


class CategoryLabel(Struct, array_like=True):
    identity: bytes
    excerpt: bytes  # packed; empty to forget the message
    arrived: float
    folder: str  # empty keeps the one that it had
    keywords: list[str] | None = None  # None keeps those that it had
    also: str = ""  # a keyword to add to those
    ours: bool = False  # we filed it so
    seen: bool = True


class FileMessages(Struct, tag=True, array_like=True):
    user: str
    labels: list[CategoryLabel]

    def apply(self, db: Connection) -> int:
        count = sum(self._file(db, label) for label in self.labels)
        db.execute(
            "DELETE FROM category_labels WHERE rowid IN (SELECT rowid FROM category_labels"
            " WHERE user = ? ORDER BY arrived DESC LIMIT -1 OFFSET ?)",
            (self.user, MOST_LABELS),
        )
        return _noted(db, self.user, count)

    def _file(self, db: Connection, label: CategoryLabel) -> int:
        where, key = "WHERE (user, identity) = (?, ?)", (self.user, label.identity)
        if not label.excerpt:
            return db.execute(f"DELETE FROM category_labels {where}", key).rowcount
        query = f"SELECT folder, keywords, weak, time FROM category_labels {where}"
        was_in, had, was_weak, given = db.execute(query, key).fetchone() or ("", "", False, 0)
        folder, kept = label.folder or was_in, had.split()
        keywords = {*(kept if label.keywords is None else label.keywords), label.also} - {""}
        weak = not label.seen and (label.ours or (was_weak and folder == was_in))
        now = folder, " ".join(sorted(keywords)), weak
        if now == (was_in, had, was_weak):
            return 0
        row = *key, label.arrived, *now, time.time(), was_in, had, given, label.excerpt
        return db.execute(f"REPLACE INTO category_labels VALUES (?{', ?' * 10})", row).rowcount


class KeepFolders(Struct, tag=True, array_like=True):
    """Forgets the user's other folders, which have been deleted or renamed."""

    user: str
    folders: list[str]

    def apply(self, db: Connection) -> int:
        query = "SELECT DISTINCT folder FROM category_labels WHERE user = ? AND folder != ''"
        gone = {name for (name,) in db.execute(query, (self.user,))}.difference(self.folders)
        query = "DELETE FROM category_labels WHERE (user, folder) = (?, ?)"
        return _noted(db, self.user, sum(db.execute(query, (self.user, n)).rowcount for n in gone))


class ChooseSorting(Struct, tag=True, array_like=True):
    user: str
    enabled: bool
    precision: float | None = None  # None leaves it

    def apply(self, db: Connection) -> int:
        _noted(db, self.user, 1)
        query = "UPDATE sorting SET enabled = ?, precision = coalesce(?, precision) WHERE user = ?"
        return db.execute(query, (self.enabled, self.precision, self.user)).rowcount


def undo(db: Connection, user: str | None, since: float) -> int:
    """The label that one had replaced comes back, if that is older."""
    theirs, asked = "WHERE user = coalesce(?1, user) AND time >= ?2", (user, since)
    query = f"SELECT user, count(*) FROM category_labels {theirs} GROUP BY 1"
    counts = db.execute(query, asked).fetchall()
    db.execute(
        "UPDATE category_labels SET (folder, keywords, time, earlier_time) ="
        f" (earlier_folder, earlier_keywords, earlier_time, 0) {theirs} AND earlier_time > 0",
        asked,
    )
    db.execute(f"DELETE FROM category_labels {theirs}", asked)
    return sum(_noted(db, name, count) for name, count in counts)


def _noted(db: Connection, user: str, changes: int) -> int:
    """So that each host learns this user's labels again."""
    if changes:
        db.execute(
            "INSERT INTO sorting (user, changed) VALUES (?1, ?2)"
            " ON CONFLICT DO UPDATE SET changed = max(?2, changed + 1)",
            (user, time.time_ns() // 1000),
        )
    return changes
