"""A Maildir as the next hop: one copy of each message, whoever it is for."""

import asyncio
import os
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from spamd.delivery import replies
from spamd.delivery.client import HOST_NAME
from spamd.delivery.commands import Forwarded
from spamd.delivery.replies import Reply
from spamd.disk import sync


class MaildirHop:
    def __init__(self, path: Path) -> None:
        self._path = path

    async def extensions(self) -> Collection[bytes]:
        return b"8BITMIME", b"SIZE", b"SMTPUTF8"  # not DSN: we send no notices

    def begin(self) -> MaildirTransaction:
        return MaildirTransaction(self._path)

    def close(self) -> None:
        """Nothing stays open between messages."""


def create_maildir(path: Path) -> None:
    for name in ("tmp", "new", "cur"):
        _create_folder(path / name)


def _create_folder(path: Path) -> None:
    if not path.exists():
        _create_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        _give_to_folders_owner(path)


def _give_to_folders_owner(path: Path) -> None:
    """What root makes in someone's folder would otherwise be closed to them."""
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


class MaildirTransaction:
    def __init__(self, maildir: Path) -> None:
        self._maildir = maildir
        seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
        name = f"{seconds}.M{microseconds:06}R{secrets.token_hex(8)}.{HOST_NAME}"
        self._draft = maildir / "tmp" / name
        self._file: BinaryIO | None = None
        self._recipients = 0
        self._failure: Reply | None = None

    async def mail(self, argument: bytes, forwarded: Forwarded) -> Reply:
        return replies.OK

    async def rcpt(self, argument: bytes) -> Reply:
        self._recipients += 1
        return replies.OK

    async def write(self, piece: bytes) -> None:
        if self._failure:
            return
        try:
            if not self._file:
                create_maildir(self._maildir)
                self._file = os.fdopen(
                    os.open(self._draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
                )
                _give_to_folders_owner(self._draft)
            self._file.write(piece)
            self._file.flush()
        except OSError as error:
            self._fail(error)

    async def finish(self, piece: bytes) -> list[Reply]:
        await self.write(piece)
        if not self._failure:
            try:
                await asyncio.to_thread(self._publish)
            except OSError as error:
                self._fail(error)
        return [self._failure or replies.OK] * self._recipients

    def _publish(self) -> None:
        """The client forgets the message at our 250, so it must be on the disk by then."""
        sync(self._draft)
        self._draft.rename(self._maildir / "new" / self._draft.name)
        sync(self._maildir / "new")

    def _fail(self, error: OSError) -> None:
        self._failure = replies.hop_trouble(f"Maildir {self._maildir}: {error.strerror}")

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
            with suppress(OSError):
                self._draft.unlink()
