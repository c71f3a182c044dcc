"""Adding allow and deny entries, and removing them, for commands and the page."""

import os

from spamd.config.senders import parse_entry
from spamd.errors import PyspamdError
from spamd.mail.addresses import storable
from spamd.pipeline import Pipeline
from spamd.store.queries.list_entries import StoredEntry
from spamd.training.edits import SetEntry
from spamd.training.maintenance import edit

MOST_FOR_A_USER = 2000


class BadEntryError(PyspamdError):
    exit_status = os.EX_DATAERR


def entries_of(pipeline: Pipeline, owner: str | None) -> list[StoredEntry]:
    """Of a user, an @domain or the site; with None, everyone's."""
    with pipeline.queries.opened() as db:
        rows = db.table("list_entries").rows_where("user = coalesce(?, user)", [owner], "1, 2")
        return [StoredEntry(row["user"], row["entry"], bool(row["denies"])) for row in rows]


def set_entries(
    pipeline: Pipeline, owner: str, texts: list[str], denies: bool, removed: bool
) -> int:
    """All or none. Returns how many were added or removed."""
    try:
        entries = [str(parse_entry(storable(text))).removeprefix("@") for text in texts]
    except ValueError as error:
        raise BadEntryError(str(error)) from None
    if owner and not removed and len(entries_of(pipeline, owner)) + len(entries) > MOST_FOR_A_USER:
        raise BadEntryError(f"one person's lists hold at most {MOST_FOR_A_USER:,} entries")
    return edit(pipeline.settings, *(SetEntry(owner, one, denies, removed) for one in entries))
