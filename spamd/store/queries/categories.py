"""Reading users' category labels and choices."""

from typing import NamedTuple

lazy from sqlite_utils import Database

from spamd.categories.user_model import Filed
from spamd.store.records import unpack


class Choice(NamedTuple):
    enabled: bool | None = None  # None is as the site has it, here and next
    precision: float | None = None
    changed: int = 0  # when these or the user's labels last did, in microseconds


def choices(db: Database) -> dict[str, Choice]:
    rows = db.execute("SELECT user, enabled, precision, changed FROM sorting")
    return {user: Choice(*rest) for user, *rest in rows}


def labels_of(db: Database, user: str) -> list[Filed]:
    """In the order that their mail came."""
    rows = db.execute(
        "SELECT identity, excerpt, folder, keywords, weak FROM category_labels"
        " WHERE user = ? ORDER BY arrived, identity",
        [user],
    )
    return [
        Filed(identity, unpack(excerpt), folder, keywords.split(), bool(weak))
        for identity, excerpt, folder, keywords, weak in rows
    ]


def folders_of(db: Database, user: str) -> dict[bytes, str]:
    """By identity."""
    return dict(db.execute("SELECT identity, folder FROM category_labels WHERE user = ?", [user]))
