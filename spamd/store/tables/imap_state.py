"""What has been seen in each IMAP mailbox, in a database of its own beside the site's.

It holds folder names, UIDs, digests and times, and no text from any message. Losing it loses no
label: the next run is a first run.
"""

import fcntl
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import IntEnum
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from spamd.errors import StoreError, TryLaterError
from spamd.model.labels import Label, Source
from spamd.store.database import Connection, plain_errors, transaction
from spamd.store.files import DatabaseFiles

_APPLICATION_ID = 0x70797369  # "pysi"
_FORMAT_VERSION = 1
_BUSY_SECONDS = 60
_TABLES = ("visits", "folders", "trails")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS {} (
    user TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    key BLOB NOT NULL,
    state BLOB NOT NULL,        -- a SyncState, Folder or TrackedMessage, as MessagePack
    PRIMARY KEY (user, mailbox, key)
) WITHOUT ROWID
"""


type Place = tuple[str, bool, tuple[str, ...]]  # a category, whether it was seen, and keywords


class Role(IntEnum):
    INBOX = 1  # or another folder that mail is delivered to
    ARCHIVE = 2
    OTHER = 3  # watched only to see where mail goes
    JUNK = 4
    TRASH = 5


class Mark(IntEnum):
    """What filters wrote in a message's header."""

    NONE = 0
    CLEAN = 1  # we passed it
    UNSURE = 2
    DISPUTED = 3  # we passed it, and another filter did not
    SPAM = 4


# Stored by position: add fields at the end, with a default.
class SyncState(Struct, array_like=True):
    scanned: float = 0  # 0 before the first scan
    site: bytes = b""  # tells the database that was trained from a later one in its place
    junk_had_gaps: int = 0  # at the last scan
    sent: dict[str, tuple[int, int]] = {}  # for each Sent folder, its validity and next UID
    resume: float = 0  # no run logs in before this time
    downloaded: tuple[int, int] = (0, 0)  # a day's number, and the bytes read on it
    judged: dict[str, tuple[int, bool]] = {}  # a folder's size then, and if it was mostly spam
    # What an unfinished scan has read of each folder: its validity, and the key of each UID.
    unfinished: dict[str, tuple[int, dict[int, bytes]]] = {}


class Folder(Struct, array_like=True):
    role: Role
    validity: int
    next_uid: int
    floor: int = 1  # older messages are not followed
    stamp: tuple[int, ...] = ()  # while the server gives the same, nothing has changed
    copies: dict[int, bytes] = {}  # from a UID to the key of its tracked message
    answered: set[int] = set()
    unread: set[int] = set()
    starred: set[int] = set()
    called_junk: set[int] = set()  # by a keyword
    keywords: dict[str, set[int]] = {}  # those that are categories


class TrackedMessage(Struct, array_like=True, gc=False):
    """One delivery of a message, wherever it is moved."""

    arrived: float
    size: int = 0
    mark: Mark = Mark.NONE
    delivered: float = 0  # by its last Received header; 0 if it has none
    own: bool = False  # from the user's own address
    side: Label | None = None  # SPAM if it was last in Junk, HAM if in a folder for good mail
    counts: bool = False  # it has been in a folder that ham is learned from
    label: Label | None = None
    source: Source = Source.FOLDER
    decided: float = 0
    owed: bool = False  # the filter has not been told yet
    identity: bytes = b""  # set while the filter holds a label for it
    failures: int = 0
    gone: float = 0  # when its last copy vanished
    screened: bool = False  # imap-filter leaves it alone
    filed: bool = False  # imap-filter is moving it to Junk
    sorted: bool = False  # imap-filter has looked for its category
    filed_in: Place | None = None  # as the categories last learned it


class Mailbox(Struct):
    sync: SyncState
    folders: dict[str, Folder] = {}
    tracked_messages: dict[bytes, TrackedMessage] = {}


class ImapState:
    """One mailbox's state. `save` writes the rows that have changed, all or none."""

    def __init__(self, db: Connection | None, path: Path, user: str, name: str, keep: bool) -> None:
        self._db, self._path, self._whose, self._keep = db, path, (user, name), keep
        self._stored: dict[str, dict[bytes, bytes]] = {table: {} for table in _TABLES}
        # In this order, an erasure in between leaves no folder without its messages.
        sync = self._read("visits", SyncState).get(b"", SyncState())
        tracked_messages = self._read("trails", TrackedMessage)
        folders = {key.decode(): one for key, one in self._read("folders", Folder).items()}
        self.mailbox = Mailbox(sync, folders, tracked_messages)

    def mailboxes_of_user(self) -> int:
        query = "SELECT count(*) FROM visits WHERE user = ?"
        with plain_errors(self._path):
            return int(self._db.execute(query, self._whose[:1]).fetchone()[0]) if self._db else 0

    def save(self) -> None:
        if not (self._db and self._keep):
            return
        mailbox = self.mailbox
        tables: dict[str, Mapping[bytes, Struct]] = {
            "visits": {b"": mailbox.sync},
            "folders": {name.encode(): folder for name, folder in mailbox.folders.items()},
            "trails": mailbox.tracked_messages,
        }
        encode = msgpack.Encoder().encode
        wanted = {name: {k: encode(v) for k, v in rows.items()} for name, rows in tables.items()}
        with plain_errors(self._path), transaction(self._db):
            if self._rows("visits") != self._stored["visits"]:
                raise TryLaterError("this user was erased just now; the next run starts afresh")
            for table, rows in wanted.items():
                stored = self._stored[table]
                self._db.executemany(
                    f"DELETE FROM {table} WHERE user = ? AND mailbox = ? AND key = ?",
                    ((*self._whose, key) for key in stored.keys() - rows.keys()),
                )
                self._db.executemany(
                    f"REPLACE INTO {table} VALUES (?, ?, ?, ?)",
                    ((*self._whose, *row) for row in rows.items() - stored.items()),
                )
        self._stored = wanted

    def _rows(self, table: str) -> dict[bytes, bytes]:
        query = f"SELECT key, state FROM {table} WHERE user = ? AND mailbox = ?"
        return dict(self._db.execute(query, self._whose)) if self._db else {}

    def _read[State](self, table: str, kind: type[State]) -> dict[bytes, State]:
        self._stored[table] = self._rows(table)
        decode = msgpack.Decoder(kind).decode
        try:
            return {key: decode(state) for key, state in self._stored[table].items()}
        except DecodeError as error:
            raise StoreError(f"{self._path} is damaged; move it away, and run again") from error


@contextmanager
def open_imap_state(
    files: DatabaseFiles, user: str, mailbox: str, *, keep: bool = True
) -> Iterator[ImapState]:
    """Waits for any other run on this user's mail. Without `keep`, no file is made or changed."""
    path = _path(files)
    with ExitStack() as held:
        with plain_errors(path):
            if keep:
                held.enter_context(_turn(files, user))
            db = held.enter_context(_opened(files, create=keep))
            notes = ImapState(db, path, user, mailbox, keep)
        yield notes


def erase_user(files: DatabaseFiles, user: str) -> None:
    _erase(files, user)


def erase_all(files: DatabaseFiles) -> None:
    _erase(files, None)


def _erase(files: DatabaseFiles, user: str | None) -> None:
    """Never waits for a run, which may be waiting for the writer that calls this."""
    with plain_errors(_path(files)), _opened(files, create=False) as db:
        if db:
            with transaction(db):
                for table in _TABLES:
                    db.execute(f"DELETE FROM {table} WHERE user = coalesce(?, user)", (user,))


def _path(files: DatabaseFiles) -> Path:
    return Path(f"{files.database}-imap")


def _ensure(files: DatabaseFiles, path: Path) -> Path:
    with suppress(FileExistsError):
        os.close(files.create(path))
    return path


@contextmanager
def _turn(files: DatabaseFiles, user: str) -> Iterator[None]:
    """Each user has a byte of the lock file."""
    lock = os.open(_ensure(files, Path(f"{_path(files)}.lock")), os.O_RDWR | os.O_NOFOLLOW)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, zlib.crc32(user.encode()) >> 1)
        yield
    finally:
        os.close(lock)


@contextmanager
def _opened(files: DatabaseFiles, *, create: bool) -> Iterator[Connection | None]:
    path = _ensure(files, _path(files)) if create else _path(files)
    if not path.exists():
        yield None
        return
    with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
        # With the rollback journal, which is deleted at each commit, erased rows linger nowhere.
        db.execute("PRAGMA secure_delete = ON")
        [(application, version, tables)] = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{path} belongs to another program; move it away")
        if version > _FORMAT_VERSION:
            raise StoreError(f"{path} was written by a newer pyspamd; upgrade this one to open it")
        if create and not version:
            with transaction(db):
                for table in _TABLES:
                    db.execute(_SCHEMA.format(table))
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {_FORMAT_VERSION}")
        yield db if create or version else None
