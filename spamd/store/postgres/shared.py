"""The ledger as PostgreSQL holds it: the shared tables, and a gapless log of the commits to them.

Each row carries the number of the commit that last wrote it, and the keys of deleted rows are kept
for a week. So a host that knows its place in the log can ask for exactly what it lacks.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import msgpack

from spamd.errors import StoreError
from spamd.store import database
from spamd.store.postgres.server import Row, Server
from spamd.store.postgres.tables import Column, Table, listed

LOG_DAYS = 7

_TYPES = {"INTEGER": "bigint", "REAL": "double precision", "TEXT": "text", "BLOB": "bytea"}
_LOG_SCHEMA = """
CREATE TABLE IF NOT EXISTS pyspamd_log (
    number bigint PRIMARY KEY,
    token bigint NOT NULL,      -- tells this commit from one that a failover lost
    format integer NOT NULL,    -- of the newest release that has written
    counters bytea NOT NULL,    -- the last ID that each table gave out
    tables text[] NOT NULL,     -- that it changed
    erases boolean NOT NULL,    -- so each host must scrub its own files
    time timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS pyspamd_log_by_time ON pyspamd_log (time);
CREATE TABLE IF NOT EXISTS pyspamd_deletions (
    number bigint NOT NULL,
    name text NOT NULL,
    keys bigint[] NOT NULL
);
CREATE INDEX IF NOT EXISTS pyspamd_deletions_by_number ON pyspamd_deletions (number)
"""
_ESCAPE = "\uffff"  # not a character. PostgreSQL's text cannot hold NUL, and mail can


class Commit(NamedTuple):
    number: int
    token: int
    format: int
    counters: dict[str, int]

    def next(self, counters: dict[str, int]) -> Commit:
        format = max(self.format, database.FORMAT_VERSION)
        return Commit(self.number + 1, secrets.randbits(63), format, self.counters | counters)


NO_COMMIT = Commit(0, 0, 0, {})


class Gap(NamedTuple):
    """What the log says of the time since one commit."""

    token: int | None  # of that commit, if the log has it
    first: int  # the oldest that the log has
    tables: list[str]
    erases: bool


class SharedLedger:
    """The caller holds the server's turn to write, and a snapshot or the turn to read rows."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def latest(self) -> Commit:
        found = self._server.run(
            "SELECT number, token, format, counters FROM pyspamd_log ORDER BY number DESC LIMIT 1"
        )
        if not found:
            return NO_COMMIT
        [(number, token, format, counters)] = found
        if format > database.FORMAT_VERSION + 1:
            raise StoreError(
                f"{self._server.name} is used by a pyspamd that is over one format newer; "
                "upgrade this one"
            )
        return Commit(number, token, format, msgpack.decode(counters))

    def gap(self, number: int) -> Gap:
        [row] = self._server.run(
            "SELECT (SELECT token FROM pyspamd_log WHERE number = %s),"
            " (SELECT min(number) FROM pyspamd_log),"
            " ARRAY(SELECT DISTINCT unnest(tables) FROM pyspamd_log WHERE number > %s),"
            " EXISTS (SELECT FROM pyspamd_log WHERE number > %s AND erases)",
            [number] * 3,
        )
        return Gap(*row)

    def last_known_to(self, format: int) -> int:
        """The last commit before a release of a later format wrote. 0 if the log has lost it."""
        query = "SELECT coalesce(max(number), 0) FROM pyspamd_log WHERE format <= %s"
        return int(self._server.run(query, [format])[0][0])

    def deletions(self, since: int) -> Iterator[Row]:
        """The names of tables, each with some keys."""
        query = "SELECT name, keys FROM pyspamd_deletions WHERE number > %s"
        for batch in self._server.batches(query, [since]):
            yield from batch

    def rows(self, table: Table, since: int) -> Iterator[list[Row]]:
        query = f"SELECT {listed(table.columns)} FROM pyspamd_{table.name} WHERE _commit > %s"
        for batch in self._server.batches(query, [since]):
            yield list(zip(*_by_column(table.columns, batch, _unescape), strict=True))

    def write(self, table: Table, rows: list[Row], commit: Commit) -> None:
        """Columns that only a newer release knows are left as they are."""
        updates = "".join(f'"{name}" = excluded."{name}", ' for name, *_ in table.values)
        self._server.run(
            f"INSERT INTO pyspamd_{table.name} (_commit, {listed(table.columns)})"
            f" SELECT %s, * FROM {_unnested(table.columns)}"
            f" ON CONFLICT ({table.key}) DO UPDATE SET {updates}_commit = excluded._commit",
            [commit.number, *_by_column(table.columns, rows, _escape)],
        )

    def delete(self, table: Table, keys: list[int], commit: Commit) -> None:
        self._server.run(
            "WITH noted AS (INSERT INTO pyspamd_deletions VALUES (%s, %s, %b) RETURNING keys)"
            f" DELETE FROM pyspamd_{table.name}"
            f" WHERE {table.key} = ANY ((SELECT keys FROM noted)::bigint[])",
            [commit.number, table.name, keys],
        )

    def log(self, commit: Commit, tables: list[str], erases: bool = False) -> None:
        self._server.run(
            "INSERT INTO pyspamd_log VALUES (%s, %s, %s, %s, %s, %s)",
            [*commit[:3], msgpack.encode(commit.counters), tables, erases],
        )

    def prune(self) -> None:
        """The last of the old commits stays: on a quiet site, every host's place is there."""
        self._server.run(
            "WITH last AS (SELECT number AS kept FROM pyspamd_log"
            "   WHERE time < now() - %s * interval '1 day' ORDER BY time DESC, 1 DESC LIMIT 1),"
            " pruned AS (DELETE FROM pyspamd_log USING last WHERE number < kept)"
            " DELETE FROM pyspamd_deletions USING last WHERE number <= kept",
            [LOG_DAYS],
        )

    def clear(self, tables: list[Table]) -> None:
        """Not TRUNCATE, which would empty the snapshot of a host that is reading."""
        for name in ("log", "deletions", *(table.name for table in tables)):
            self._server.run(f"DELETE FROM pyspamd_{name}")

    def holds(self, table: str) -> bool:
        return bool(self._server.run(f"SELECT 1 FROM pyspamd_{table} LIMIT 1"))

    def missing_schema(self, tables: list[Table]) -> list[str]:
        """The statements that add what this release needs. Nothing is ever taken away."""
        held: dict[str, list[str]] = dict(
            self._server.run(
                "SELECT relname::text, array_agg(attname::text) FROM pg_class"
                " JOIN pg_attribute ON attrelid = pg_class.oid"
                " WHERE starts_with(relname, 'pyspamd_') AND pg_table_is_visible(pg_class.oid)"
                " GROUP BY 1"
            )
        )
        if "pyspamd_log" in held:
            self.latest()  # which refuses a ledger that is too new
        statements = [] if "pyspamd_log" in held else [_LOG_SCHEMA]
        for table in tables:
            name = f"pyspamd_{table.name}"
            if name not in held:
                statements.append(
                    f"CREATE TABLE {name} ({', '.join(map(_declared, table.columns))},"
                    f" _commit bigint NOT NULL, PRIMARY KEY ({table.key}));"
                    f" CREATE INDEX ON {name} (_commit)"
                )
                continue
            new = [column for column in table.values if column.name not in held[name]]
            statements += [f"ALTER TABLE {name} ADD {_declared(column)}" for column in new]
        return statements


def _declared(column: Column) -> str:
    return f'"{column.name}" {_TYPES[column.kind]}'


def _unnested(columns: list[Column]) -> str:
    """Takes many rows in one statement, as an array for each column."""
    return f"unnest({', '.join(f'%b::{_TYPES[column.kind]}[]' for column in columns)})"


def _by_column(
    columns: list[Column], rows: Sequence[Row], recode: Callable[[str], str]
) -> list[list[object]]:
    return [
        [value and recode(value) for value in values] if column.kind == "TEXT" else list(values)
        for column, values in zip(columns, zip(*rows, strict=True), strict=True)
    ]


def _escape(text: str) -> str:
    return text.replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0")


def _unescape(text: str) -> str:
    return text.replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
