"""The way in for all that changes what is stored: labels, sent mail and history."""

import hmac
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import islice
from typing import Self

from msgspec.structs import replace

from spamd.checks.language import language_of
from spamd.config import Settings
from spamd.config.users import Directory
from spamd.errors import PyspamdError, TryLaterError
from spamd.mail.dates import find_date
from spamd.model.model import RECIPE, Model
from spamd.senders.sender_checks import SenderChecks
from spamd.senders.sent import SentReader
from spamd.store.database import reading
from spamd.store.files import DatabaseFiles
from spamd.store.queries.correspondents import Correspondents
from spamd.store.queries.list_entries import StoredEntries
from spamd.store.queries.live import LiveReader
from spamd.store.records import HistoryRecord, LabelOutcome, PackedLabel, Undo, pack
from spamd.store.tables import counts
from spamd.training.category_models import CategoryModels
from spamd.training.model_reader import ModelReader
from spamd.training.recorder import Recorder, history_record
from spamd.training.writer import Writer
from spamd.training.writer_socket import WriterClient, reach_writer
from spamd.types import FilterResult, LabelledMessage, parsed

Progress = Callable[[int, int], None]  # how many are done, of how many

_LABELS_AT_ONCE = 200
_SENT_AT_ONCE = 5000


class Trainer:
    """For one thread. Nothing is opened until it is needed."""

    def __init__(self, settings: Settings, *, daemon: bool = False, in_memory: bool = False):
        self._settings, self._retention = settings, settings.retention
        self._files = files = DatabaseFiles.of(settings)
        self._daemon = daemon
        self._upgraded = daemon or in_memory
        self._reader = ModelReader(settings, daemon)
        self._in_memory = Writer(None, settings.retention) if in_memory else None
        self._recorder = Recorder(files, settings.retention, background=daemon)
        self._live = LiveReader(None if in_memory else files.database)
        self.categories = CategoryModels(files, settings.categories)
        self.stored_entries = StoredEntries(self._live)
        self.users = Directory(settings)
        self.sender_checks = SenderChecks(settings, Correspondents(self._live))
        self.sent_reader = SentReader(settings, self.users)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._live.close()
        self._recorder.close()
        if self._in_memory:
            self._in_memory.close()

    def model(self) -> Model:
        self.upgrade()
        return self._in_memory.model if self._in_memory else self._reader.model()

    def stand_in(self) -> Model | None:
        """An empty model, under which the starter scores mail while labels are learned again."""
        relearning = not self._in_memory and self._settings.starter and self._reader.is_relearning()
        return _empty_model() if relearning else None

    def upgrade(self) -> None:
        """After a release has changed the tokens, learn the labels again, unless a daemon does."""
        if self._upgraded:
            return
        self._upgraded = True
        with suppress(PyspamdError):  # reading the model meets the same trouble, and reports it
            with reading(self._files) as db:
                stale = db and counts.read_site(db).recipe != RECIPE
            if stale and (writer := Writer.claim(self._files, self._retention)):
                with closing(writer):
                    _train(writer, None)

    def sign(self, content: bytes) -> bytes:
        """A digest that only this site can make. Raises PyspamdError if the model is not there."""
        if self.stand_in():
            raise TryLaterError("the labels are being learned again; try again in a few minutes")
        return hmac.digest(self.model().salt.to_bytes(8), content, "sha256")

    def categories_version(self) -> list[object]:
        """It changes with any user's category labels."""
        return self._live.ask(
            "SELECT count(*), max(changed), sum(changed % 9973) FROM sorting HAVING count(*)"
        )

    def create_database(self) -> None:
        self.add_labels([])

    def add_labels(
        self, labels: Iterable[LabelledMessage | PackedLabel], progress: Progress | None = None
    ) -> Counter[LabelOutcome]:
        """On return the labels are durable, and count for the next message scored."""
        outcomes: Counter[LabelOutcome] = Counter()
        with self._writer() as writer:
            packed = (
                one if isinstance(one, PackedLabel) else self.pack_label(one) for one in labels
            )
            while batch := list(islice(packed, _LABELS_AT_ONCE)):
                outcomes.update(writer.add_labels(batch))
            _train(writer, progress)
        return outcomes

    def add_sent(self, messages: Iterable[bytes], user: str = "") -> int:
        """Learn whom a user writes to; with none, each message's author. Returns how many told."""
        user, count, reader = self.users.user_of(user), 0, self.sent_reader
        found = (reader.read(one, user, find_date(one) or time.time()) for one in messages)
        records = map(HistoryRecord.of_own, filter(None, found))
        while batch := list(islice(records, _SENT_AT_ONCE)):
            with self._writer() as writer:
                writer.record(batch)
            count += len(batch)
        return count

    def undo(self, undo: Undo, progress: Progress | None = None) -> int:
        """Returns how many labels were taken back or put back.

        Aliases are not followed: the address of one who has left often leads to a colleague.
        """
        users = self.users
        names = [None] if undo.user is None else users.names_of(users.mailbox_of(undo.user))
        with self._writer() as writer:
            count = sum(writer.undo(replace(undo, user=name)) for name in names)
            _train(writer, progress)
        if not self._in_memory:
            self.categories.refresh()
        return count

    def record(self, result: FilterResult, outcome: str, seconds: float = 0.0) -> None:
        if record := history_record(result, outcome, seconds, self._retention, self.users):
            if self._in_memory:
                self._in_memory.record([record])
            else:
                self._recorder.add(record)

    def pack_label(self, labelled: LabelledMessage) -> PackedLabel:
        message, user = parsed(labelled.message), self.users.user_of(labelled.user)
        excerpt = self.sender_checks.with_facts(message.excerpt, [self.users.names_of(user)], None)
        if excerpt.facts and not excerpt.facts.language:
            facts = replace(excerpt.facts, language=language_of(excerpt.text))
            excerpt = replace(excerpt, facts=facts)
        given = labelled.label, user, labelled.source, labelled.bulk, labelled.time
        return PackedLabel(message.identity, pack(excerpt), *given)

    @contextmanager
    def _writer(self) -> Iterator[Writer | WriterClient]:
        if self._in_memory:
            yield self._in_memory
            return
        self._recorder.flush()  # a label is weighed by what the history says of its message
        with closing(reach_writer(self._files, self._retention)) as writer:
            yield writer
        self._reader = ModelReader(self._settings, self._daemon)


def _train(writer: Writer | WriterClient, progress: Progress | None) -> None:
    total = 0
    while left := writer.train():
        total = max(total, left)
        if progress:
            progress(total - left, total)


@cache
def _empty_model() -> Model:
    return Model.empty(secrets.randbits(63))
