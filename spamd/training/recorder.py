"""Carries history to the database in batches. In the daemon, mail never waits for that."""

import logging
import threading
import time
from collections import deque
from contextlib import closing

from msgspec import msgpack

from spamd.config import Retention
from spamd.config.users import Directory
from spamd.errors import PyspamdError
from spamd.mail.addresses import storable
from spamd.store.database import open_to_write, plain_errors, reading, transaction
from spamd.store.files import DatabaseFiles
from spamd.store.postgres import outbox
from spamd.store.records import Delivery, HistoryRecord, from_header, pack
from spamd.store.tables import history, search_index
from spamd.training.writer import Writer
from spamd.training.writer_socket import WriterClient, reach_writer
from spamd.types import FilterResult

log = logging.getLogger(__name__)

_PASSED_ON = ("accepted", "answered", "delivered")
_WAITING = 5000  # while the writer is away; beyond that the oldest history is dropped
_BATCH = 500
_BACKLOG_AT_ONCE = 100
_PAUSE_SECONDS = 0.1
_CLOSING_SECONDS = 15


def history_record(
    result: FilterResult, outcome: str, seconds: float, retention: Retention, users: Directory
) -> HistoryRecord | None:
    """All that is kept of one copy of a message. Of those who have opted out, that is nothing."""
    message, envelope = result.message, result.envelope
    if not message:
        return HistoryRecord.of_own(result.sent) if result.sent and outcome in _PASSED_ON else None
    filtered = [
        (recipient, user, decision)
        for recipient, decision in zip(envelope.recipients or [""], result.decisions, strict=True)
        if not users.opted_out(user := users.user_of(recipient))
    ]
    if not filtered:
        return None
    now, excerpt = time.time(), message.excerpt
    from_name, from_address = from_header(excerpt)
    deliveries = [
        Delivery.of(
            decision,
            id=result.id,
            time=now,
            queue_id=storable(envelope.queue_id),
            client=storable(envelope.client),
            sender=storable(envelope.sender),
            recipient=storable(recipient),
            user=user,
            subject=excerpt.header("subject")[:200] if retention.text_days else "",
            rival=result.other_verdict or "",
            outcome=outcome,
            seconds=seconds,
            from_address=from_address,
            from_name=from_name if retention.text_days else "",
        )
        for recipient, user, decision in (filtered if retention.history_days else ())
    ]
    text = pack(excerpt) if deliveries and retention.text_days else None
    tagged = any(decision.tagged for *_, decision in filtered)
    facts = msgpack.encode(excerpt.facts) if deliveries and excerpt.facts else None
    record = HistoryRecord(message.identity, text, now, None, tagged, deliveries, facts)
    if scores := result.scores:
        record.score = scores.site
        if result.starter:
            record.other_scores = scores.starter, scores.familiar, scores.resemblance
    return record


class Recorder:
    def __init__(self, files: DatabaseFiles, retention: Retention, background: bool) -> None:
        self._files, self._retention = files, retention
        self._waiting: deque[HistoryRecord] = deque(maxlen=_WAITING)
        self._batch: list[HistoryRecord] = []
        self._wanted, self._closing = threading.Event(), threading.Event()
        self._failing = False
        self._thread = threading.Thread(target=self._run, daemon=True) if background else None

    def add(self, record: HistoryRecord) -> None:
        self._waiting.append(record)
        if not self._thread:
            if len(self._waiting) >= _BATCH:
                self.flush()
        elif not self._wanted.is_set():
            self._wanted.set()
            if not self._thread.ident:
                self._thread.start()

    def flush(self) -> None:
        """Store all that waits, unless a thread sees to that."""
        while not self._thread and self._send_batch(alone=True):
            pass

    def close(self) -> None:
        self.flush()
        if self._thread and self._thread.ident:
            self._closing.set()
            self._wanted.set()
            self._thread.join(_CLOSING_SECONDS)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wanted.wait()
            self._wanted.clear()
            while (self._batch or self._waiting) and not self._closing.is_set():
                self._send_batch(alone=False)
                self._closing.wait(_PAUSE_SECONDS)  # one commit for all that comes in meanwhile
        # A reload may have stopped the writer first. It may also go in the middle of an answer.
        failures = 0
        while (self._batch or self._waiting) and failures < 3:
            failures += not self._send_batch(alone=True)

    def _send_batch(self, alone: bool) -> bool:
        """Whether one was stored. With `alone`, this process does that if no writer answers."""
        count = 0 if self._batch else min(_BATCH, len(self._waiting))
        self._batch += [self._waiting.popleft() for _ in range(count)]
        if not self._batch:
            return False
        try:
            if writer := WriterClient.connect(self._files):
                with closing(writer):
                    writer.record(self._batch)
            elif alone:
                self._write_batch()
            else:
                return False
        except PyspamdError as error:
            if not self._failing:
                log.warning("history is held up: %s", error)
            self._failing = True
            return False
        self._batch, self._failing = [], False
        return True

    def _write_batch(self) -> None:
        """History is no part of the model, so mail need not wait for a `train` to end.

        Only the holder of the writer's lock makes or upgrades a database.
        """
        files = self._files
        with reading(files) as db:
            exists = db is not None
            overdue = db and history.presumed_has_expired(db, self._retention)
        if overdue and (own := Writer.claim(files, self._retention)):
            own.close()
        if not exists:
            with closing(reach_writer(files, self._retention)) as writer:
                return writer.record(self._batch)
        with plain_errors(files.database), closing(open_to_write(files)) as db, transaction(db):
            if files.server:
                return outbox.add(db, self._batch)
            history.record(db, self._batch)
            # There may never be a daemon to do these.
            history.expire(db, self._retention, _BATCH)
            search_index.update(db, len(self._batch) + _BACKLOG_AT_ONCE)
            search_index.purge(db, at_once=False)
        return None
