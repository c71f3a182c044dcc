"""Opening a site's database, and saying plainly why that failed."""

import errno
import mmap
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

lazy from sqlite_utils import Database

from spamd.disk import sync
from spamd.errors import DamagedError, StoreError, TryLaterError
from spamd.store.files import DatabaseFiles, create_private
lazy from spamd.store.migrations import migrations

FORMAT_VERSION = 2
KEPT_IN = "messages", "labels", "held_mail"  # a database with none has nothing to lose

APPLICATION_ID = 0x70797370  # "pysp", in the file's header
_BUSY_SECONDS = 10
_ROOM_FOR_AN_INDEX = 1 << 16
_LEAST_SQLITE = 3, 37  # for pragma_table_list
AMONG = "IN (SELECT value FROM json_each(?))"  # takes any number of values, as a JSON list

Connection = sqlite3.Connection


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise TryLaterError(f"{path}: another program has it locked; try again") from error
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise _damaged(path, str(error)) from error
        raise StoreError(f"{path}: {error}") from error
    except PermissionError as error:
        raise StoreError(
            f"{error.filename or path}: permission denied; run this as its owner, or with sudo"
        ) from error
    except OSError as error:
        raise StoreError(f"{error.filename or path}: {error.strerror or error}") from error


def is_lack_of_room(error: StoreError) -> bool:
    """On a full disk, SQLite fails to make its log and index in several ways."""
    name = getattr(error.__cause__, "sqlite_errorname", "")
    full = getattr(error.__cause__, "errno", 0) in (errno.ENOSPC, errno.EDQUOT)
    return full or name.startswith(("SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE"))


def _insist_on_sqlite() -> None:
    if sqlite3.sqlite_version_info < _LEAST_SQLITE:
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and pyspamd needs 3.37 or later. "
            "Use a Python that brings its own, such as conda-forge's"
        )


def insist_on_room(path: Path) -> None:
    """Where blocks are small, SQLite leaves holes in the index of its log, which it maps.

    To touch a hole on a full disk kills the process, and would kill each worker after it.
    """
    disk = os.statvfs(path.parent)
    if disk.f_frsize < mmap.PAGESIZE and disk.f_bavail * disk.f_frsize < _ROOM_FOR_AN_INDEX:
        with suppress(FileNotFoundError):
            index = Path(f"{path}-shm").stat()
            if 0 < index.st_size <= 512 * index.st_blocks:
                return
        full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        raise StoreError(f"{path}: {full.strerror}") from full


def _damaged(path: Path, cause: str) -> DamagedError:
    return DamagedError(
        f"{path}: {cause}. It was left as it is: restore a backup, or move it away and train again"
    )


def check_every_page(db: Connection, files: DatabaseFiles) -> None:
    [verdict] = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise _damaged(files.database, verdict.splitlines()[-1])


def open_to_write(files: DatabaseFiles | None) -> Connection:
    """Create or migrate as needed. With no files, the database lives in memory."""
    _insist_on_sqlite()
    if files:
        with suppress(FileExistsError):
            os.close(files.create(files.database))
        insist_on_room(files.database)
    db = sqlite3.connect(files.database if files else ":memory:", timeout=_BUSY_SECONDS)
    db.isolation_level = None
    try:
        version = _format_version(db, files.database) if files else 0
        if files and files.damage_note.exists():
            check_every_page(db, files)
            files.damage_note.unlink()
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA journal_size_limit = 8000000")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")  # forgotten text must not linger in free pages
        if version < FORMAT_VERSION:
            if files and version:
                write_snapshot(db, files.set_aside(f"format-{version}"), files)
            migrate(db)
    except BaseException:
        db.close()
        raise
    return db


def open_existing(path: Path, busy_seconds: float = _BUSY_SECONDS) -> Connection:
    insist_on_room(path)
    uri = f"file://{quote(bytes(path))}?mode=rw"  # `Path.as_uri` imports all of HTTP and TLS
    return sqlite3.connect(uri, timeout=busy_seconds, uri=True)


@contextmanager
def reading(files: DatabaseFiles, any_format: bool = False) -> Iterator[Connection | None]:
    """One consistent view of the database, or None if there is none yet."""
    _insist_on_sqlite()
    with plain_errors(files.database):
        if not files.database.exists():
            yield None
            return
        # SQLite's own error would not name the cause. Opening the file to find out, and closing
        # it, would drop the locks of this process's other connections.
        if not os.access(files.database, os.R_OK, effective_ids=True):
            raise PermissionError
        with closing(open_existing(files.database)) as db:
            db.execute("BEGIN")
            version = _format_version(db, files.database)
            if 0 < version < FORMAT_VERSION and not any_format:
                db.rollback()
                _upgrade(files)
                db.execute("BEGIN")
            yield db if version else None


def _upgrade(files: DatabaseFiles) -> None:
    if (lock := files.take_lock()) is None:
        raise TryLaterError(
            f"{files.database} is in an older format, and in use. Restart the daemon to upgrade it"
        )
    try:
        open_to_write(files).close()
    finally:
        os.close(lock)


def find_damage(files: DatabaseFiles) -> str:
    """Reads the whole database. Empty if it is sound."""
    try:
        with reading(files, any_format=True) as db:
            [verdict] = db.execute("PRAGMA quick_check(1)").fetchone() if db else ["it has gone"]
    except StoreError as error:
        verdict = str(error.__cause__ or error)
    return "" if verdict == "ok" else str(verdict).splitlines()[-1]


def empty_log(db: Connection, wait: bool) -> None:
    """Deleted text lingers in the log. A reader, such as a backup, keeps it from being emptied."""
    db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS if wait else 100}")
    try:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")


def holds_mail(db: Connection) -> bool:
    tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master") if name in KEPT_IN]
    return any(db.execute(f"SELECT 1 FROM {table}").fetchone() for table in tables)


def write_snapshot(db: Connection, target: Path, beside: DatabaseFiles | None = None) -> None:
    """One private file without free pages, which appears whole or not at all.

    Beside a database it gets the same owner.
    """
    draft = Path(f"{target}.{os.getpid()}.part")
    try:
        with plain_errors(target):
            with os.fdopen(beside.create(draft) if beside else create_private(draft)) as file:
                db.execute("PRAGMA secure_delete = ON")  # leaves no stray copies of rows
                db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(draft),))
                os.fsync(file.fileno())
            put_in_place(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def put_in_place(draft: Path, target: Path) -> None:
    draft.replace(target)
    sync(target.parent)


@contextmanager
def transaction(db: Connection) -> Iterator[None]:
    # A deferred transaction that reads first fails at once if someone else wrote meanwhile.
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _format_version(db: Connection, path: Path) -> int:
    [application] = db.execute("PRAGMA application_id").fetchone()
    if application != APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise StoreError(f"{path} belongs to another program; set `database` to a new file")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise StoreError(f"{path} was written by a newer pyspamd; upgrade this one to open it")
    return version


def migrate(db: Connection) -> None:
    with transaction(db):
        migrations.apply(Database(db, execute_plugins=False))
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
