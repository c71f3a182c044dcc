"""Messages that users have moved, saved at once and learned when the move is over.

Dovecot hands them over one by one while the user waits. They go into a folder that all workers
share, so that a move and its undoing are learned in that order, and a restart loses neither.
"""

import asyncio
import fcntl
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.disk import sync
from spamd.errors import PyspamdError
from spamd.feedback.filing import add_category_labels, category_label, category_of, keywords_in
from spamd.feedback.reports import unwrap_forward
from spamd.mail.folder_names import GOOD_MAIL, FolderKind, kind_of, split_name
from spamd.model.labels import Label, Source
from spamd.training.background import add_labels
from spamd.training.category_models import CategoryModels
from spamd.training.edits import CategoryLabel
from spamd.training.maintenance import files_of
from spamd.types import LabelledMessage

log = logging.getLogger(__name__)

_QUIET_SECONDS = 0.2  # learning would slow a move that is still going on
_PATIENCE_SECONDS = 30.0
_RETRY_SECONDS = 10.0
_AT_ONCE = 1000
_COUNTER = "last-number"


class Move(Struct, array_like=True):
    message: bytes
    label: Label | None  # None for one that only says how the message is filed
    user: bytes
    folder: bytes = b""
    flags: bytes = b""


_decode = msgpack.Decoder(Move).decode
_moves: dict[Path, Moves] = {}


def moves_for(settings: Settings) -> Moves:
    """This worker's, in its event loop. It starts with whatever an earlier daemon left."""
    if settings.database not in _moves:
        _moves[settings.database] = Moves(settings)
    return _moves[settings.database]


def erase_moves(settings: Settings, is_theirs: Callable[[str], bool]) -> None:
    """Drop one user's messages that are not learned yet. Waits for those that are being learned."""
    if not (folder := _folder_of(settings)).exists():
        return
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for path in folder.glob("*.*"):
            with suppress(FileNotFoundError):  # a draft that has just been renamed
                try:
                    unwanted = is_theirs(os.fsdecode(_decode(path.read_bytes()).user))
                except DecodeError:  # cut short by a crash, unless it is still being written
                    unwanted = time.time() - path.stat().st_mtime > _PATIENCE_SECONDS
                if unwanted:
                    path.unlink()
    finally:
        os.close(lock)


def _kind_of(move: Move) -> FolderKind:
    return kind_of(split_name(os.fsdecode(move.folder)))


def _folder_of(settings: Settings) -> Path:
    return Path(f"{settings.database}.moves")


class Moves:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = _folder_of(settings)
        self._users = Directory(settings)
        self._counter_checked = False
        self._learning = asyncio.create_task(self._learn_all())

    async def add(self, move: Move) -> None:
        """On return the move is on the disk. Raises OSError."""
        if move.label is Label.HAM and _kind_of(move) not in GOOD_MAIL:
            return  # deleting spam, or filing it as spam elsewhere, does not make it good mail
        await asyncio.to_thread(self._save, msgpack.encode(move))
        if self._learning.done():
            self._learning = asyncio.create_task(self._learn_all())

    def _save(self, move: bytes) -> None:
        with suppress(FileExistsError):
            self._folder.mkdir(mode=0o700)
            sync(self._folder.parent)
        draft = self._folder / f"{self._next_number():020}.draft"
        draft.touch(0o600)
        draft.write_bytes(move)
        sync(draft)
        draft.rename(draft.with_suffix(".move"))
        sync(self._folder)

    def _next_number(self) -> int:
        """One count for all workers. The clock would not do, as it can be set back."""
        counter = os.open(self._folder / _COUNTER, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(counter, fcntl.LOCK_EX)
            last = int.from_bytes(os.read(counter, 8))
            if not self._counter_checked:  # it is not synced, so a power cut may have set it back
                last = max([last, *(int(path.stem) for path in self._folder.glob("[0-9]*.move"))])
                self._counter_checked = True
            os.pwrite(counter, (last + 1).to_bytes(8), 0)
            return last + 1
        finally:
            os.close(counter)

    async def _learn_all(self) -> None:
        while True:
            try:
                if not any(self._folder.glob("*.move")):
                    return
                await self._wait_for_quiet()
                await self._learn_oldest()
            except (PyspamdError, OSError) as error:
                log.warning("moved messages are not learned yet: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _wait_for_quiet(self) -> None:
        give_up, seen = time.monotonic() + _PATIENCE_SECONDS, 0
        while seen != (seen := self._folder.stat().st_mtime_ns) and time.monotonic() < give_up:
            await asyncio.sleep(_QUIET_SECONDS)

    async def _learn_oldest(self) -> None:
        lock = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return  # another worker is at it
        else:
            if paths := sorted(self._folder.glob("*.move"))[:_AT_ONCE]:
                await self._learn(paths)
        finally:
            os.close(lock)

    async def _learn(self, paths: list[Path]) -> None:
        try:
            outcomes = await add_labels(self._settings, self._labels(paths))
            await asyncio.to_thread(self._learn_categories, paths)
        except PyspamdError, OSError:
            raise
        except Exception as error:  # such as a file that a power cut emptied
            if len(paths) > 1:
                half = len(paths) // 2
                await self._learn(paths[:half])
                await self._learn(paths[half:])
                return
            log.error("a moved message cannot be learned, and is passed over: %r", error)
        else:
            counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
            log.info("moved messages: %s", counts or "only filed")
        for path in paths:
            path.unlink()
        # A move that came back after a power cut would undo later corrections.
        await asyncio.to_thread(sync, self._folder)

    def _labels(self, paths: list[Path]) -> Iterator[LabelledMessage]:
        for path in paths:
            move = _decode(path.read_bytes())
            message, label, user = move.message, move.label, os.fsdecode(move.user)
            if not label:
                continue
            attached = unwrap_forward(message, self._users, user)
            # Taking a forward out of Junk takes the report back, and vouches for nothing in it.
            meant = None if attached and label is Label.HAM else label
            for one in attached or [message]:
                yield LabelledMessage(one, meant, user, Source.MOVE)

    def _learn_categories(self, paths: list[Path]) -> None:
        settings, labels = self._settings, defaultdict[str, list[CategoryLabel]](list)
        for move in (_decode(path.read_bytes()) for path in paths):
            kind, flags = _kind_of(move), os.fsdecode(move.flags).split()
            folder = category_of(os.fsdecode(move.folder), kind)
            if not move.label and (folder or kind is FolderKind.JUNK):
                keywords = keywords_in(flags, settings)
                label = category_label(move.message, folder, keywords, "\\Seen" in flags)
                label.excerpt = label.excerpt if folder else b""
                labels[self._users.user_of(os.fsdecode(move.user))].append(label)
        models = CategoryModels(files_of(settings), settings.categories)
        for user, theirs in labels.items():
            if models.choice_of(user).enabled and not self._users.opted_out(user):
                add_category_labels(settings, user, theirs)
