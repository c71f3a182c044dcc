"""Stored mail and labels, asked for by the names that people type."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import batched

from msgspec.structs import replace
lazy from sqlite_utils import Database

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.mail.facts import Facts
from spamd.model.labels import Label
from spamd.store.database import AMONG, find_damage, reading
from spamd.store.files import DatabaseFiles
from spamd.store.queries import opened, search
from spamd.store.queries.search import Entry, LabelRecord, Query
from spamd.store.queries.status import server_trouble
from spamd.store.records import SignIn, unpack
from spamd.store.tables import history, ledger
from spamd.store.tables.facts import delivered_facts
from spamd.types import DAY, Envelope, ParsedMessage

_ENTRIES_AT_ONCE = 2000


class Queries:
    def __init__(self, settings: Settings, users: Directory | None = None) -> None:
        self.files, self._users = DatabaseFiles.of(settings), users or Directory(settings)

    def opened(self) -> AbstractContextManager[Database]:
        return opened(self.files.database)

    def recall(self, id: str) -> ParsedMessage | None:
        """The message that was given this ID, if history has it."""
        with reading(self.files) as db:
            return history.recall(db, id.lower()) if db else None

    def texts(self, messages: Sequence[int]) -> dict[int, ParsedMessage]:
        """Of those whose text is still kept."""
        kept = f"excerpt NOT NULL AND id {AMONG}", [json.dumps(messages)]
        with self.opened() as db:
            rows = list(db.table("messages").rows_where(*kept))
        return {row["id"]: ParsedMessage(row["identity"], unpack(row["excerpt"])) for row in rows}

    def history(self, query: Query) -> list[Entry]:
        with self.opened() as db:
            return self._entries_at(db, search.find_rows(db, self._resolved(query)))

    def rows_of_history(self, query: Query) -> list[int]:
        with self.opened() as db:
            return search.find_rows(db, self._resolved(query))

    def each_entry(self, rows: Sequence[int]) -> Iterator[Entry]:
        """A few at a time, and with the database left free between, however slow the reader is."""
        for batch in batched(rows, _ENTRIES_AT_ONCE, strict=False):
            with self.opened() as db:
                entries = self._entries_at(db, batch)
            yield from entries

    def _entries_at(self, db: Database, rows: Sequence[int]) -> list[Entry]:
        entries = search.entries_at(db, rows)
        for one in (entry.delivery for entry in entries):
            one.user = self._users.owner_of(one.recipient, one.user)
        return entries

    def labels(self, query: Query) -> list[LabelRecord]:
        with self.opened() as db:
            return search.find_labels(db, self._resolved(query))

    def count_labels(self, query: Query) -> int:
        """Those that `undo` would take back."""
        with self.opened() as db:
            return search.count_labels(db, self._resolved(query, self._users.mailbox_of))

    def allow_entries(self) -> list[str]:
        """Those made by command or on the page."""
        with self.opened() as db:
            return [row["entry"] for row in db.table("list_entries").rows_where("NOT denies")]

    def unproven_allows(self, days: float) -> list[str]:
        """The allow entries that were passed over lately."""
        query = (
            "SELECT DISTINCT unproven_allow FROM deliveries WHERE time > ? AND unproven_allow != ''"
        )
        with self.opened() as db:
            return [entry for (entry,) in db.execute(query, [time.time() - days * DAY])]

    def sign_in(self, user: str) -> SignIn | None:
        query = "SELECT secret, signed_out, digested FROM sign_ins WHERE user = ?"
        with reading(self.files) as db:
            found = db.execute(query, (user,)).fetchone() if db else None
        return SignIn(*found) if found else None

    def server_trouble(self) -> str:
        with reading(self.files) as db:
            return server_trouble(db) if db else ""

    def find_damage(self) -> str:
        return find_damage(self.files)

    def label_and_facts(
        self, identity: bytes, names: list[str]
    ) -> tuple[Label | None, Facts | None]:
        """What this person or the site calls a message, and what was found out when it came."""
        with reading(self.files) as db:
            if not db:
                return None, None
            return ledger.label_of(db, identity, names), delivered_facts(db, identity)

    def envelope_of(self, identity: bytes, user: str) -> Envelope | None:
        """The sender and client of a message's latest delivery, to this user if there was one."""
        query = (
            "SELECT sender, client FROM deliveries JOIN messages ON messages.id = message"
            " WHERE identity = ? ORDER BY user = ? DESC, time DESC"
        )
        with reading(self.files) as db:
            found = db.execute(query, (identity, user)).fetchone() if db else None
        return Envelope(found[0], client=found[1]) if found else None

    def _resolved(self, query: Query, name_of: Callable[[str], str] | None = None) -> Query:
        user = query.user and (name_of or self._users.user_of)(query.user)
        return replace(query, user=user, login=user and self._users.names_of(user)[-1])
