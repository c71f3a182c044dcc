"""What commands and pages read. Nothing here writes.

What mail in transit needs is plain SQL. The rest takes the `Database` that `opened` gives.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

lazy from sqlite_utils import Database

from spamd.store.database import migrate, reading
from spamd.store.files import DatabaseFiles


@contextmanager
def opened(database: Path) -> Iterator[Database]:
    """One consistent view. Where there is no database yet, it is of an empty one."""
    with reading(DatabaseFiles(database)) as db:
        if db:
            yield Database(db, execute_plugins=False)
            return
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        yield Database(db, execute_plugins=False)
