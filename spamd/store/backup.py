"""A backup is one SQLite file, whichever engine the site uses, so it can be restored to either."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from spamd.errors import NoInputError, StoreError, TryLaterError, UnusableFileError
from spamd.store import database
from spamd.store.database import (
    Connection,
    holds_mail,
    open_to_write,
    plain_errors,
    put_in_place,
    reading,
    write_snapshot,
)
from spamd.store.files import DatabaseFiles
from spamd.store.model_file import ModelFile
from spamd.store.postgres import outbox
from spamd.store.queries.status import server_trouble
from spamd.store.tables import imap_state, quarantine
lazy from spamd.store.postgres.replica import Replica

log = logging.getLogger(__name__)

_MAGIC = b"SQLite format 3\0"
_LOGS = "-wal", "-shm", "-journal"


class Contents(Struct):
    labels: int
    deliveries: int
    size: int


def back_up(files: DatabaseFiles, target: Path) -> Contents:
    """Holds up neither mail nor labels. Replaces no file but an earlier backup."""
    if os.path.lexists(target) and not _is_backup(_header(target)):
        raise UnusableFileError(f"{target} exists, and is not a backup to replace. Name a new file")
    with reading(files, any_format=True) as db:
        if not db:
            raise NoInputError(f"{files.database} does not exist, so there is nothing to back up")
        if files.server and (trouble := server_trouble(db)):
            if not holds_mail(db):  # an empty copy must not take a good backup's place
                raise TryLaterError(trouble)
            log.warning("this is a backup of a copy that may be out of date: %s", trouble)
        db.rollback()  # the snapshot is a transaction of its own
        write_snapshot(db, target.resolve())
    with plain_errors(target), closing(sqlite3.connect(target)) as saved:
        return _contents(saved, target)


def restore(files: DatabaseFiles, source: Path, confirm: Callable[[], None]) -> Contents:
    """Nothing changes until the backup has proved sound. `confirm` raises to keep what is there."""
    _check_header(source, files)
    with plain_errors(files.database), _as_the_writer(files), _draft(files) as draft:
        with source.open("rb") as original, os.fdopen(files.create(draft), "wb") as copy:
            shutil.copyfileobj(original, copy)
        with ExitStack() as held:
            with plain_errors(source):
                db = held.enter_context(closing(sqlite3.connect(draft, isolation_level=None)))
                _make_ready(db, source)
            _keep_held_mail(files, db)
            contents = _contents(db, source)
            if files.server:
                replica = held.enter_context(closing(Replica(db, files)))
                if replica.server_holds_mail() or _has_something_to_lose(files):
                    confirm()
                replica.replace_ledger()
            elif _has_something_to_lose(files):
                confirm()
        ModelFile.withdraw(files)
        _remove_logs(files.database)
        put_in_place(draft, files.database)
        open_to_write(files).close()  # which turns the log on, and so tells it from a backup
        with suppress(StoreError):  # notes that are damaged say so when they are next used
            imap_state.erase_all(files)  # they speak of labels that the backup may lack
    return contents


def _header(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with plain_errors(path), path.open("rb") as file:
        return file.read(100)


def _is_ours(header: bytes) -> bool:
    return header.startswith(_MAGIC) and int.from_bytes(header[68:72]) == database.APPLICATION_ID


def _is_backup(header: bytes) -> bool:
    """A database in use has a write-ahead log, which its header shows."""
    return _is_ours(header) and header[18] == 1


def _check_header(source: Path, files: DatabaseFiles) -> None:
    if not source.is_file():
        raise NoInputError(f"{source}: there is no such file")
    if source.resolve() == files.database:
        raise UnusableFileError(f"{source} is the database itself. Name a backup")
    if not _is_ours(header := _header(source)):
        raise UnusableFileError(f"{source} is not a pyspamd backup. If it is compressed, unpack it")
    if int.from_bytes(header[60:64]) > database.FORMAT_VERSION:
        raise StoreError(f"{source} was written by a newer pyspamd; upgrade this one to restore it")
    if (wal := Path(f"{source.resolve()}-wal")).exists() and wal.stat().st_size:
        raise UnusableFileError(
            f"{source} is a database in use, and incomplete without {wal.name}. "
            "Make a backup of it with `pyspamd backup`"
        )


def _make_ready(db: Connection, source: Path) -> None:
    try:
        [verdict] = db.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise UnusableFileError(f"{source} is damaged or cut short: {verdict.splitlines()[-1]}")
    db.execute("PRAGMA secure_delete = ON")
    database.migrate(db)  # its commit also brings the whole file to the disk
    with database.transaction(db):
        outbox.stand_alone(db)


def _keep_held_mail(files: DatabaseFiles, restored: Connection) -> None:
    """The database has its only copy. A damaged one may still give it up."""
    with suppress(StoreError), reading(files, any_format=True) as db:
        if db:
            with database.transaction(restored):
                quarantine.carry_over(db, restored)


def _has_something_to_lose(files: DatabaseFiles) -> bool:
    try:
        with reading(files, any_format=True) as db:
            return db is not None and holds_mail(db)
    except StoreError:
        return True


def _contents(db: Connection, path: Path) -> Contents:
    [(labels, deliveries)] = db.execute(
        "SELECT (SELECT count(*) FROM labels), (SELECT count(*) FROM deliveries)"
    )
    return Contents(labels, deliveries, path.stat().st_size)


@contextmanager
def _as_the_writer(files: DatabaseFiles) -> Iterator[None]:
    if (lock := files.take_lock()) is None:
        raise TryLaterError(f"{files.database} is in use. Stop the daemon, and restore again")
    try:
        yield
    finally:
        os.close(lock)


@contextmanager
def _draft(files: DatabaseFiles) -> Iterator[Path]:
    draft = Path(f"{files.database}.restoring")
    draft.unlink(missing_ok=True)
    _remove_logs(draft)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _remove_logs(path: Path) -> None:
    """SQLite would apply them to the next file of that name."""
    for suffix in _LOGS:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
