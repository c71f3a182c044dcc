"""Stored mail and labels, asked for by the names that people type."""

from collections.abc import Callable

from msgspec.structs import replace

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.mail.addresses import storable
from spamd.mail.facts import Facts
from spamd.model.labels import Label
from spamd.store.database import reading
from spamd.store.files import DatabaseFiles
from spamd.store.queries import search
from spamd.store.queries.search import Entry, LabelRecord, Query
from spamd.store.tables import history, ledger
from spamd.store.tables.facts import delivered_facts
from spamd.types import Envelope, ParsedMessage


class Queries:
    def __init__(self, settings: Settings, users: Directory) -> None:
        self.files, self._users = DatabaseFiles.of(settings), users

    def recall(self, id: str) -> ParsedMessage | None:
        """The message that was given this ID, if history has it."""
        with reading(self.files) as db:
            return history.recall(db, id.lower()) if db else None

    def history(self, query: Query) -> list[Entry]:
        with reading(self.files) as db:
            return search.find_deliveries(db, self._resolved(query)) if db else []

    def labels(self, query: Query) -> list[LabelRecord]:
        with reading(self.files) as db:
            return search.find_labels(db, self._resolved(query)) if db else []

    def count_labels(self, query: Query) -> int:
        """Those that `undo` would take back."""
        with reading(self.files) as db:
            query = self._resolved(query, self._users.mailbox_of)
            return search.count_labels(db, query) if db else 0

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
        texts = {name: storable(getattr(query, name)) for name in Query.TEXTS}
        user = query.user and (name_of or self._users.user_of)(query.user)
        return replace(query, **texts, user=user, login=user and self._users.names_of(user)[-1])
