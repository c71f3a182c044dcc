"""Whom a user has written to, asked for each message that is scored."""

from collections.abc import Iterable, Sequence
from functools import cache

from spamd.checks.context import Relationship
from spamd.store.queries.live import LiveReader
from spamd.store.tables.correspondents import MOST_CORRESPONDENTS as MOST_CORRESPONDENTS


class Correspondents:
    def __init__(self, reader: LiveReader) -> None:
        self._ask = reader.ask

    def relationship(
        self, names: list[str], address: str, name: str, references: Sequence[bytes]
    ) -> Relationship:
        """`names` are the user's: an address, and perhaps a login."""
        values = names[0], names[-1], address, name or None, *references
        [found] = self._ask(_relationship_query(len(references)), values) or [()]
        return Relationship(*map(bool, found))

    def count(self, user: str) -> int:
        rows = self._ask("SELECT count(*) FROM correspondents WHERE user = ?", (user,))
        return int(rows[0][0]) if rows else 0

    def domains(self, user: str) -> list[str]:
        rows = self._ask("SELECT DISTINCT domain FROM correspondents WHERE user = ?", (user,))
        return [domain for (domain,) in rows]


@cache
def _relationship_query(references: int) -> str:
    """Without IN, for which SQLite would build a table each time."""

    def theirs(table: str, column: str, numbers: Iterable[int]) -> str:
        tests = [f"user = ?{user} AND {column} = ?{number}" for number in numbers for user in "12"]
        return " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {test})" for test in tests) or "0"

    address, name = theirs("correspondents", "address", [3]), theirs("correspondents", "name", [4])
    return f"SELECT {address}, {name}, {theirs('sent', 'digest', range(5, 5 + references))}"
