"""The files beside a database: where they are, who owns them, and who may write."""

import fcntl
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from spamd.config import Settings


def create_private(path: Path) -> int:
    """A descriptor of a new file that only its owner can read. Raises FileExistsError."""
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)


class DatabaseFiles:
    def __init__(self, database: Path, server: str = "") -> None:
        """With the URL of a server, the database is this host's copy of the ledger there."""
        self.server = server
        self.database = database = database.resolve()
        self.model_file = Path(f"{database}.mirror")
        self.lock = Path(f"{database}.lock")
        self.damage_note = Path(f"{database}.damaged")  # the next writer checks every page first
        self.socket = Path(f"{database}.sock")

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.database, settings.server)

    def set_aside(self, name: str) -> Path:
        """Where the database is saved before a change that nobody has asked for."""
        return Path(f"{self.database}.saved-{name}")

    def all_set_aside(self) -> list[Path]:
        return sorted(self.database.parent.glob(f"{glob.escape(self.database.name)}.saved-*"))

    def create(self, path: Path) -> int:
        """As `create_private`, for the database's owner."""
        descriptor = create_private(path)
        if owner := self.owner():
            os.fchown(descriptor, *owner)
        return descriptor

    def owner(self) -> tuple[int, int] | None:
        """Whom root hands its new files to, so that the daemon's own user can write them."""
        if os.geteuid() == 0:
            for path in (self.database, self.database.parent):
                if path.exists() and (found := path.stat()).st_uid:
                    return found.st_uid, found.st_gid
        return None

    def take_lock(self) -> int | None:
        """Become the one writer, until the descriptor is closed. None if there is one already."""
        self.database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            descriptor = self.create(self.lock)
        except FileExistsError:
            descriptor = os.open(self.lock, os.O_RDWR | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def has_writer(self) -> bool:
        try:
            with self.lock.open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """A name for the writer's socket that fits the kernel's 108 bytes in any folder."""
        if len(os.fsencode(self.socket)) < 100:
            yield str(self.socket)
            return
        folder = os.open(self.socket.parent, os.O_PATH)
        try:
            yield f"/proc/self/fd/{folder}/{self.socket.name}"
        finally:
            os.close(folder)
