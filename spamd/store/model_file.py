"""The model as a file that every process maps. It is only a cache of the token rows.

The writer changes it in place, so a label counts for readers at once. A header says which edition
of the rows it equals, or zero while it runs ahead of them; after a crash it is made again. When it
needs a new file, the writer marks the old one, and readers move over.
"""

import mmap
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import numpy as np

from spamd.model.model import RECIPE, Model
from spamd.store.files import DatabaseFiles

_HEADER = np.dtype(
    [("recipe", "S64"), ("size", "i8"), ("checksum", "i8"), ("edition", "i8"), ("replaced", "i8")]
)
_REPLACED = slice(_HEADER.itemsize - 8, _HEADER.itemsize)
_MODEL_START = 4096
_SALT = slice(_MODEL_START, _MODEL_START + 8)  # never zero in a sound file


class ModelFile:
    def __init__(self, file: IO[bytes], access: int) -> None:
        self._mapping = mapping = mmap.mmap(file.fileno(), 0, access=access)
        self._status = os.fstat(file.fileno())
        self._header = np.frombuffer(mapping, _HEADER, 1)[0]
        self.model = Model(np.frombuffer(mapping, np.uint8, offset=_MODEL_START))

    @classmethod
    def open(cls, path: Path, writable: bool = False) -> Self | None:
        """None if it is missing, cut short, wiped, or made by another recipe."""
        try:
            file = os.fdopen(os.open(path, os.O_NOFOLLOW | (os.O_RDWR if writable else 0)), "rb")
        except FileNotFoundError:
            return None
        with file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(_SALT.stop)
            if not (start.startswith(_stamp(size)) and any(start[_SALT])):
                return None
            access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
            return cls(file, access)

    @classmethod
    def publish(cls, files: DatabaseFiles, model: Model) -> Self:
        """Put a copy of the model in the place of the present model file."""
        draft = Path(f"{files.model_file}.new")
        draft.unlink(missing_ok=True)
        try:
            # Written out in full: a hole in a mapped file kills the process when the disk is full.
            with os.fdopen(files.create(draft), "r+b") as file:
                file.write(_stamp(_MODEL_START + model.buffer.nbytes).ljust(_MODEL_START, b"\0"))
                file.write(model.buffer)
                file.flush()
                model_file = cls(file, mmap.ACCESS_WRITE)
            cls._mark_replaced(files)
            draft.replace(files.model_file)
        finally:
            draft.unlink(missing_ok=True)
        return model_file

    @classmethod
    def withdraw(cls, files: DatabaseFiles) -> None:
        with suppress(OSError):
            cls._mark_replaced(files)
            files.model_file.unlink()

    @classmethod
    def _mark_replaced(cls, files: DatabaseFiles) -> None:
        if old := cls.open(files.model_file, writable=True):
            old.give_up()

    @property
    def replaced(self) -> bool:
        """Or wiped. This is asked for each message, so not through NumPy."""
        return any(self._mapping[_REPLACED]) or not any(self._mapping[_SALT])

    @property
    def edition(self) -> int:
        return 0 if self.replaced else int(self._header["edition"])

    def lies_at(self, path: Path) -> bool:
        try:
            return os.path.samestat(path.stat(), self._status)
        except FileNotFoundError:
            return False

    def is_intact(self, thoroughly: bool = True) -> bool:
        """By its salt, or thoroughly by its checksum, which it has while level with the rows."""
        if thoroughly and self.edition:
            return bool(zlib.crc32(self.model.buffer) == self._header["checksum"])
        return bool(self.model.figures["salt"] == self.model.salt != 0)

    def give_up(self) -> None:
        """Readers then look for another."""
        self._header["replaced"] = 1

    def wipe(self) -> None:
        """Readers then score with the starter, until there is another."""
        self.model.figures["salt"] = 0

    def run_ahead(self) -> None:
        """Call before changing the model."""
        if self.edition:
            self._header["edition"] = 0
            self._mapping.flush(0, mmap.PAGESIZE)

    def settle(self, edition: int) -> None:
        self._header["checksum"] = zlib.crc32(self.model.buffer)
        self._mapping.flush()
        self._header["edition"] = edition


def _stamp(size: int) -> bytes:
    return np.array((RECIPE, size), _HEADER.descr[:2]).tobytes()
