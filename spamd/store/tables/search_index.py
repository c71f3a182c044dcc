"""The history's text in plain letters, with an FTS5 index of its trigrams. Each host has its own.

Triggers take a deleted delivery out of `search`, and list a new one in `unindexed`. The writer
indexes those in batches, and until it has, a search reads them from the history itself.
"""

import re
import time
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from spamd.errors import StoreError
from spamd.mail.normalise import normalise
from spamd.store.database import Connection
from spamd.store.records import from_header, unpack
from spamd.types import DAY

# Format 1 has the From header only in the excerpt. It has no subject if no text may be kept.
_FROM = """iif(reason = '' AND deliveries.subject != '',
    (SELECT from_header(excerpt, {}) FROM messages WHERE messages.id = message), {})"""
COLUMNS = {
    "senders": f"searchable(sender, {_FROM.format(1, 'from_address')})",
    "recipients": "searchable(recipient, user)",
    "route": "searchable(queue_id, client)",
    "name": f"searchable({_FROM.format(0, 'from_name')})",
    "subject": "searchable(deliveries.subject)",
}
_BLANKS = re.compile(r"[\0-\x20]{2,}|[\0-\x1f]")
_SMALL = 20_000  # deliveries, whose index is rewritten in a moment


def plain(text: str) -> str:
    """Without case, accents or styles. Letter by letter, so that a part stays a part."""
    text = text.casefold()
    return _BLANKS.sub(" ", text if text.isascii() else "".join(map(_plain_letter, text)))


def add_functions(db: Connection) -> None:
    """Those that COLUMNS call."""
    db.create_function("searchable", -1, _searchable)
    db.create_function("from_header", 2, lambda packed, part: _from_header(packed)[part])


def match_expression(texts: Iterable[str]) -> str:
    """For the rows that may hold all of these plain texts. Empty if they are too short to tell."""
    trigrams = {
        text[start : start + 3].replace('"', '""')
        for text in texts
        if len(text) >= 3
        for start in (*range(0, len(text) - 3, 2), len(text) - 3)
    }
    return " ".join(f'"{trigram}"' for trigram in trigrams)


def is_behind(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM unindexed").fetchone() is not None


def update(db: Connection, most: int) -> None:
    """Index so many deliveries, the latest first."""
    add_functions(db)
    batch = "SELECT delivery FROM unindexed ORDER BY delivery DESC LIMIT ?"
    db.execute(
        f"INSERT INTO search (rowid, {', '.join(COLUMNS)})"
        f" SELECT rowid, {', '.join(COLUMNS.values())} FROM deliveries WHERE rowid IN ({batch})",
        (most,),
    )
    db.execute(f"DELETE FROM unindexed WHERE delivery IN ({batch})", (most,))


def is_small(db: Connection) -> bool:
    return not db.execute("SELECT 1 FROM deliveries LIMIT 1 OFFSET ?", (_SMALL,)).fetchone()


def purge(db: Connection, at_once: bool) -> bool:
    """A deleted row's trigrams stay until the whole index is rewritten. Returns whether it was."""
    [(since,)] = db.execute("SELECT unpurged_since FROM site")
    if since is None or not (at_once or since < time.time() - DAY):
        return False
    db.execute("INSERT INTO search (search) VALUES ('optimize')")
    db.execute("UPDATE site SET unpurged_since = NULL")
    return True


def _searchable(*texts: str | None) -> str:
    return "\n".join([plain(text) for text in dict.fromkeys(texts) if text])


@lru_cache(maxsize=16384)
def _plain_letter(letter: str) -> str:
    if letter.isspace():
        return " "
    # Beside a Latin letter, a look-alike from another alphabet is read as Latin too.
    parts = unicodedata.normalize("NFKD", letter)
    return "".join(normalise(f"a{part}")[1:].decode().strip() for part in parts)


def _from_header(packed: bytes | None) -> tuple[str, str]:
    try:
        return from_header(unpack(packed)) if packed else ("", "")
    except StoreError:  # one damaged message must not stop the index
        return "", ""
