"""The shared tables in this host's file: noting the rows that change, and taking in others' rows.

The triggers are temporary, so a site on one host pays nothing for them.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from spamd.store import database
from spamd.store.database import AMONG, Connection, transaction
from spamd.store.postgres.server import ROWS_AT_ONCE, Row
from spamd.store.postgres.shared import Commit
from spamd.store.postgres.tables import Table, listed, shared_tables

_TAKING_IN = "(SELECT taking_in FROM mode)"
# Another host may drop a text while this one's steps still rest on it.
_KEEP_EXCERPT = """
    INSERT INTO kept_excerpts SELECT old.id, old.excerpt WHERE old.excerpt NOT NULL
        AND old.id NOT IN (SELECT message FROM kept_excerpts)
        AND (old.id IN (SELECT message FROM steps) OR old.id IN (SELECT message FROM labels)
            OR old.id IN (SELECT message FROM changes))
"""
_ON_TAKING_IN = {
    "INSERT ON labels": "INSERT INTO changes (message) VALUES (new.message)",
    "UPDATE ON labels": "INSERT INTO changes (message) VALUES (new.message)",
    "DELETE ON labels": "INSERT INTO changes (message) VALUES (old.message)",
    "UPDATE ON messages": f"{_KEEP_EXCERPT} AND old.excerpt IS NOT new.excerpt",
    "DELETE ON messages": _KEEP_EXCERPT,
}


class Place(NamedTuple):
    """The last commit that the copy holds. 0 if the file has never been one."""

    number: int
    token: int
    format: int  # of the release that took it in


class Copy:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self.tables = shared_tables(db)
        db.execute("PRAGMA synchronous = NORMAL")  # what a power cut takes is fetched again
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("PRAGMA recursive_triggers = ON")  # or REPLACE would delete rows unnoticed
        db.execute(
            "INSERT INTO replica SELECT 0, 0, 0, '' WHERE NOT EXISTS (SELECT 1 FROM replica)"
        )
        db.execute("CREATE TEMP TABLE mode AS SELECT 0 AS taking_in")
        triggers = [(event, _TAKING_IN, action) for event, action in _ON_TAKING_IN.items()]
        for table in self.tables:
            db.execute(f"CREATE TEMP TABLE touched_{table.name} (gone, key)")
            triggers += _noting_triggers(table)
        for number, (event, condition, action) in enumerate(triggers):
            db.execute(
                f"CREATE TEMP TRIGGER copy_{number} AFTER {event} WHEN {condition}"
                f" BEGIN {action}; END"
            )

    @property
    def place(self) -> Place:
        return Place(*self._db.execute("SELECT number, token, format FROM replica").fetchone())

    def move_to(self, commit: Commit) -> None:
        self._db.execute(
            "UPDATE replica SET number = ?, token = ?, format = ?",
            (commit.number, commit.token, database.FORMAT_VERSION),
        )

    def counters(self) -> dict[str, int]:
        names = {table.name for table in self.tables}
        rows = self._db.execute("SELECT name, seq FROM sqlite_sequence")
        return {name: last for name, last in rows if name in names}

    def touched(self) -> list[Table]:
        return [
            table
            for table in self.tables
            if self._db.execute(f"SELECT 1 FROM touched_{table.name}").fetchone()
        ]

    def deleted_keys(self, table: Table) -> Iterator[list[int]]:
        for rows in self._batches(f"SELECT key FROM touched_{table.name} WHERE gone"):
            yield [key for (key,) in rows]

    def written_rows(self, table: Table) -> Iterator[list[Row]]:
        touched = f"WHERE rowid IN (SELECT key FROM touched_{table.name} WHERE NOT gone)"
        return self.rows(table, touched)

    def rows(self, table: Table, condition: str = "") -> Iterator[list[Row]]:
        return self._batches(f"SELECT {listed(table.columns)} FROM {table.name} {condition}")

    def mark_sent(self, table: Table) -> None:
        self._db.execute(f"DELETE FROM touched_{table.name}")

    @contextmanager
    def taking_in(self, commit: Commit) -> Iterator[None]:
        """A transaction that brings the copy up to this commit."""
        with transaction(self._db):
            self._db.execute("UPDATE mode SET taking_in = 1")
            yield
            self._db.execute("UPDATE mode SET taking_in = 0")
            # An ID that came and went unseen here must still not be given out again.
            for counter in commit.counters.items():
                self._db.execute("DELETE FROM sqlite_sequence WHERE name = ?", counter[:1])
                self._db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", counter)
            self.move_to(commit)

    def clear(self) -> None:
        """Leaves a model that has to be learned afresh."""
        shared = [table.name for table in self.tables if table.name != "site"]
        for name in (*reversed(shared), "changes", "steps", "tokens", "kept_excerpts"):
            self._db.execute(f"DELETE FROM {name}")
        self._db.execute("UPDATE site SET recipe = '', edition = -1")

    def delete(self, table: Table, keys: list[int]) -> None:
        """In one statement, as the search index writes a segment for each."""
        self._db.execute(f"DELETE FROM {table.name} WHERE rowid {AMONG}", (json.dumps(keys),))

    def write(self, table: Table, rows: list[Row]) -> None:
        marks = [f"coalesce(?, {one.default})" if one.default else "?" for one in table.columns]
        held, given = listed(table.values), listed(table.values, "excluded.")
        self._db.executemany(
            f"INSERT INTO {table.name} ({listed(table.columns)}) VALUES ({', '.join(marks)})"
            f" ON CONFLICT DO UPDATE SET ({held}) = ({given}) WHERE ({held}) IS NOT ({given})",
            rows,
        )

    def _batches(self, query: str) -> Iterator[list[Row]]:
        cursor = self._db.execute(query)
        while rows := cursor.fetchmany(ROWS_AT_ONCE):
            yield rows


def _noting_triggers(table: Table) -> list[tuple[str, str, str]]:
    note, own = f"INSERT INTO touched_{table.name} VALUES", f"NOT {_TAKING_IN}"
    return [
        (f"INSERT ON {table.name}", own, f"{note} (0, new.rowid)"),
        (f"UPDATE OF {listed(table.values)} ON {table.name}", own, f"{note} (0, new.rowid)"),
        (f"DELETE ON {table.name}", own, f"{note} (1, old.rowid)"),
    ]
