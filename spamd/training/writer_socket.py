"""Reaching the daemon's writer: its requests and replies, and the calling side.

The socket lies beside the database and has the same owner and mode, so whoever may use the one may
use the other. A frame is a four-byte length and that much MessagePack.
"""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from msgspec import Struct, msgpack

from spamd.config import Retention
from spamd.errors import StoreError, TryLaterError
from spamd.store.database import plain_errors
from spamd.store.files import DatabaseFiles
from spamd.store.records import Amendment, HistoryRecord, LabelOutcome, PackedLabel, Undo
from spamd.training.edits import Edit
from spamd.training.writer import Writer

LENGTH_BYTES = 4
_PATIENCE_SECONDS = 600  # the writer may be saving millions of rows, or be another long `train`


class AddLabels(Struct, tag=True, array_like=True):
    labels: list[PackedLabel]


class Record(Struct, tag=True, array_like=True):
    records: list[HistoryRecord]


class TakeBack(Struct, tag=True, array_like=True):
    undo: Undo


class Amend(Struct, tag=True, array_like=True):
    amendment: Amendment


class MakeEdits(Struct, tag=True, array_like=True):
    edits: list[Edit]


class Save(Struct, tag=True, array_like=True):
    pass


class Advance(Struct, tag=True, array_like=True):
    pass


Request = AddLabels | Record | TakeBack | Amend | MakeEdits | Save | Advance


class Reply(Struct):
    outcomes: list[LabelOutcome] = []
    left: int = 0
    undone: int = 0
    edited: int = 0
    amended: bool = False
    error: str = ""
    temporary: bool = False


def frame(content: Request | Reply) -> bytes:
    encoded = msgpack.encode(content)
    return len(encoded).to_bytes(LENGTH_BYTES) + encoded


class WriterClient:
    """Stands in for the `Writer` of another process."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._replies = connection.makefile("rb")

    @classmethod
    def connect(cls, files: DatabaseFiles, seconds: float = _PATIENCE_SECONDS) -> Self | None:
        """None if no daemon is running."""
        connection = socket.socket(socket.AF_UNIX)
        with plain_errors(files.socket):
            try:
                with files.socket_address() as address:
                    connection.connect(address)
            except OSError as error:
                connection.close()
                if isinstance(error, FileNotFoundError | ConnectionRefusedError):
                    return None
                raise
        connection.settimeout(seconds)
        return cls(connection)

    def add_labels(self, labels: list[PackedLabel]) -> list[LabelOutcome]:
        return self._ask(AddLabels(labels)).outcomes

    def record(self, records: list[HistoryRecord]) -> None:
        self._ask(Record(records))

    def undo(self, undo: Undo) -> int:
        return self._ask(TakeBack(undo)).undone

    def amend(self, amendment: Amendment) -> bool:
        return self._ask(Amend(amendment)).amended

    def edit(self, edits: list[Edit]) -> int:
        return self._ask(MakeEdits(edits)).edited

    def train(self) -> int:
        return self._ask(Advance()).left

    def save(self) -> None:
        self._ask(Save())

    def close(self) -> None:
        self._replies.close()
        self._connection.close()

    def _ask(self, request: Request) -> Reply:
        try:
            self._connection.sendall(frame(request))
            length = int.from_bytes(self._replies.read(LENGTH_BYTES))
            encoded = self._replies.read(length)
            if not length or len(encoded) < length:
                raise ConnectionResetError
        except OSError as error:
            raise TryLaterError("the daemon stopped answering; run the command again") from error
        reply = msgpack.decode(encoded, type=Reply)
        if reply.error:
            raise (TryLaterError if reply.temporary else StoreError)(reply.error)
        return reply


def reach_writer(files: DatabaseFiles, retention: Retention) -> Writer | WriterClient:
    """The daemon's writer if one runs; otherwise this process becomes the writer."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (writer := WriterClient.connect(files) or Writer.claim(files, retention)):
        if time.monotonic() > deadline:
            raise TryLaterError(f"another command is still writing to {files.database}")
        time.sleep(0.05)
    return writer


@contextmanager
def listening(files: DatabaseFiles) -> Iterator[socket.socket]:
    """The daemon's end."""
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            with plain_errors(files.socket), files.socket_address() as address:
                files.socket.unlink(missing_ok=True)
                os.fchmod(listener.fileno(), 0o600)  # the file takes this mode as it is made
                listener.bind(address)
                if owner := files.owner():
                    os.chown(files.socket, *owner, follow_symlinks=False)
            yield listener
    finally:
        files.socket.unlink(missing_ok=True)
