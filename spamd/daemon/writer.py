"""The writer process: it takes labels and history over its socket, and keeps the store tidy."""

import asyncio
import logging
import math
import signal
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress

from msgspec import DecodeError, msgpack

from spamd.config import Settings
from spamd.config.server_urls import without_secrets
from spamd.errors import PyspamdError, TryLaterError
from spamd.priority import yield_to_mail
from spamd.training.maintenance import files_of
from spamd.training.writer import Writer
from spamd.training.writer_socket import (
    LENGTH_BYTES,
    AddLabels,
    Amend,
    MakeEdits,
    Record,
    Reply,
    Request,
    Save,
    TakeBack,
    frame,
    listening,
)

log = logging.getLogger(__name__)

_decode_request: Callable[[bytes], Request] = msgpack.Decoder(Request).decode
_QUIET_SECONDS = 5  # without a label, before the writer finishes what a command left
_SAVE_SECONDS = 60
_INDEX_SECONDS = 3  # at a stretch, before the other chores have their turn
_EXPIRE_SECONDS = 3600
EXPIRE_AT_ONCE = 3000
_BREATH_SECONDS = 0.005  # between the slices of a long job, for whatever else is waiting
_FOLLOW_SECONDS = 0.2
_RETRY_SECONDS = 1
# So many labels at once are part of a longer training, which is best learned as a whole.
_BULK, _BULK_QUIET_SECONDS = 50, 0.8


def run_writer(settings: Settings, ready: Callable[[], None]) -> None:
    """Serve until SIGTERM. Raises PyspamdError if the database cannot be used."""
    files = files_of(settings)
    for _ in range(20):  # a command that asks whether there is a writer holds the lock an instant
        if writer := Writer.claim(files, settings.retention):
            break
        time.sleep(0.05)
    else:
        raise TryLaterError(f"another pyspamd is writing to {files.database}")
    with closing(writer):
        if files.server:
            log.info("it is this host's copy of %s", without_secrets(files.server))
        with suppress(PyspamdError):  # mail is scored from the copy; the cause is logged later
            writer.follow()
        while writer.train():
            pass
        yield_to_mail()
        with listening(files) as listener:
            asyncio.run(_WriterServer(writer, bool(files.server)).serve(listener, ready))


class _WriterServer:
    def __init__(self, writer: Writer, shared: bool) -> None:
        self._writer = writer
        self._shared = shared
        self._last_label = 0.0
        self._untrained = False
        self._callers: set[asyncio.StreamWriter] = set()

    async def serve(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        chores = asyncio.gather(self._do_chores(), *([self._follow()] if self._shared else []))
        # Not by the loop's own handlers: our timer's signals would fill their pipe in a long save.
        loop = asyncio.get_running_loop()
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(chores.cancel))
        server = await asyncio.start_unix_server(self._converse, sock=listener)
        ready()
        with suppress(asyncio.CancelledError):
            await chores
        server.close()
        for caller in self._callers:
            caller.close()
        await asyncio.sleep(0.01)  # lets each conversation see its end

    async def _converse(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        self._callers.add(sink)
        with closing(sink), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = int.from_bytes(await source.readexactly(LENGTH_BYTES))
                sink.write(frame(self._answer(await source.readexactly(length))))
                await sink.drain()
        self._callers.discard(sink)

    def _answer(self, encoded: bytes) -> Reply:
        try:
            request = _decode_request(encoded)
            if isinstance(request, Record):
                self._writer.record(request.records)
                return Reply()
            if isinstance(request, Amend):
                return Reply(amended=self._writer.amend(request.amendment))
            if isinstance(request, MakeEdits):
                return Reply(edited=self._writer.edit(request.edits))
            if isinstance(request, Save):
                self._writer.save()
                return Reply()
            self._last_label, self._untrained = time.monotonic(), True
            if isinstance(request, AddLabels):
                return Reply(outcomes=self._writer.add_labels(request.labels))
            if isinstance(request, TakeBack):
                return Reply(undone=self._writer.undo(request.undo))
            return Reply(left=self._train())
        except DecodeError:
            return Reply(error="the running daemon is another version of pyspamd; restart it")
        except PyspamdError as error:
            return Reply(error=str(error), temporary=isinstance(error, TryLaterError))

    def _train(self) -> int:
        left = self._writer.train()
        self._untrained = left > 0
        return left

    async def _follow(self) -> None:
        """Learn what the other hosts were taught, and pass this one's history on."""
        trouble, train_at = "", math.inf
        while True:
            busy = False
            try:
                if time.monotonic() >= train_at:
                    busy = self._train() > 0
                    train_at = 0 if busy else math.inf
                if labels := self._writer.follow():
                    train_at = time.monotonic() + (_BULK_QUIET_SECONDS if labels >= _BULK else 0)
                busy |= self._writer.send_history()
            except PyspamdError as error:
                if trouble != (trouble := str(error)):
                    log.error("nothing can be learned, and history is held back: %s", trouble)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if trouble:
                log.warning("the shared ledger is in reach again")
            trouble = ""
            busy |= time.monotonic() >= train_at
            await asyncio.sleep(0 if busy else _FOLLOW_SECONDS)

    async def _save(self) -> None:
        """Other hosts' corrections must not wait for a long save. One host keeps it atomic."""
        if not self._shared:
            self._writer.save()
        while self._shared and self._writer.save_some():
            await asyncio.sleep(_BREATH_SECONDS)

    async def _do_chores(self) -> None:
        saved, expired = time.monotonic(), -float(_EXPIRE_SECONDS)
        while True:
            await asyncio.sleep(1)
            if self._writer.damage:
                raise self._writer.damage  # the next writer sees whether it has been put right
            now = time.monotonic()
            try:
                self._writer.check_files(thoroughly=now - saved > _SAVE_SECONDS)
                while self._untrained and now - self._last_label > _QUIET_SECONDS:
                    self._train()
                    await asyncio.sleep(0)
                while time.monotonic() < now + _INDEX_SECONDS and self._writer.index():
                    await asyncio.sleep(_BREATH_SECONDS)
                if now - saved > _SAVE_SECONDS:
                    saved = now
                    await self._save()
                if now - expired > _EXPIRE_SECONDS:
                    expired = now
                    while self._writer.expire(EXPIRE_AT_ONCE):
                        await asyncio.sleep(_BREATH_SECONDS)
                    self._untrained = True  # a suspension of refusals may have run out
            except PyspamdError as error:
                log.error("%s", error)
                await asyncio.sleep(_QUIET_SECONDS)
