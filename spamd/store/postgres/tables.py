"""Which tables and columns the hosts share. SQLite's schema is the only one; it is read here."""

from collections.abc import Iterable
from typing import NamedTuple

from spamd.store.database import Connection

# What each host works out for itself. Every other table is shared.
_OWN = {"changes", "steps", "tokens", "replica", "outbox", "kept_excerpts", "unindexed"}
_SHARED_COLUMNS = {"site": {"salt"}}


class Column(NamedTuple):
    name: str
    kind: str  # INTEGER, REAL, TEXT or BLOB
    default: str | None  # in SQL, for rows from a release that lacks the column


class Table(NamedTuple):
    name: str
    key: str  # the rowid, which unlike an address says nothing once the row is erased
    values: list[Column]

    @property
    def columns(self) -> list[Column]:
        return [Column(self.key, "INTEGER", None), *self.values]


def listed(columns: Iterable[Column], prefix: str = "") -> str:
    return ", ".join(f'{prefix}"{column.name}"' for column in columns)


def shared_tables(db: Connection) -> list[Table]:
    """In the order of their making, so each comes after those that it refers to."""
    rows = db.execute(
        "SELECT name FROM pragma_table_list JOIN sqlite_master USING (name)"
        " WHERE schema = 'main' AND pragma_table_list.type = 'table'"
        " AND name NOT GLOB '*sqlite_*' ORDER BY sqlite_master.rowid"
    ).fetchall()
    return [_describe(db, name) for (name,) in rows if name not in _OWN]


def _describe(db: Connection, table: str) -> Table:
    columns, key = [], []
    for _, name, kind, required, default, in_key in db.execute(f"PRAGMA table_info({table})"):
        if name in _SHARED_COLUMNS.get(table, {name}):
            columns.append(Column(name, kind, default if required else None))
            key += columns[-1:] if in_key else []
    rowid = key[0].name if [column.kind for column in key] == ["INTEGER"] else "rowid"
    return Table(table, rowid, [column for column in columns if column.name != rowid])
