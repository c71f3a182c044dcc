"""The one holder of the right to change a site's database and model file.

A label is durable once `add_labels` returns. The model follows in `train`, and the token rows in
`save`; whatever a crash cuts short is learned again from the ledger's list of changes.

Where hosts share a ledger, each has a writer of its own, and `_transaction` commits to the server.
"""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from spamd.config import Retention
from spamd.errors import DamagedError, PyspamdError, StoreError, TryLaterError
from spamd.model.labels import Label
from spamd.model.model import Model
from spamd.store.database import (
    empty_log,
    is_lack_of_room,
    open_to_write,
    plain_errors,
    transaction,
)
from spamd.store.files import DatabaseFiles
from spamd.store.model_file import ModelFile
from spamd.store.postgres import outbox
from spamd.store.records import Amendment, HistoryRecord, LabelOutcome, PackedLabel, Undo
from spamd.store.tables import (
    categories,
    correspondents,
    counts,
    history,
    imap_state,
    ledger,
    outgoing,
    search_index,
    sign_ins,
)
from spamd.training.edits import Edit
from spamd.training.model_updater import ModelUpdater
lazy from spamd.store.postgres.replica import Replica

_SLICE_SECONDS = 0.1
_INDEX_AT_ONCE = 1000
_INDEX_ON_CLOSING = 10_000  # after an upgrade there may be far more than a command should wait for
_ROOMY = 0.9  # of a class's bound: below this, retired labels may come back


class Writer:
    def __init__(self, files: DatabaseFiles | None, retention: Retention) -> None:
        """With no files, everything stays in memory. Otherwise the caller holds the lock."""
        self.damage: DamagedError | None = None  # once it is found, all work raises this
        self._files = files
        self._retention = retention
        self._held = ExitStack()
        self._model_file: ModelFile | None = None
        self._saved_change = 0
        self._untrained: Counter[Label | None] = Counter()
        self._parts: list[counts.Part] = []  # of a save that is under way
        self._erasing = False
        self._retire_above = dict.fromkeys(Label, retention.learned_messages)
        self._replica: Replica | None = None
        self._erased_elsewhere = self._has_written = False
        self._labels_from_elsewhere = 0
        with self._plain_errors(), ExitStack() as held:
            self._db = open_to_write(files)
            held.callback(self._db.close)
            self._status = files.database.stat() if files else None
            if files and files.server:
                self._replica = Replica(self._db, files)
                held.callback(self._replica.close)
            elif files:
                with transaction(self._db):
                    outbox.stand_alone(self._db)
            model_file = ModelFile.open(files.model_file, writable=True) if files else None
            if (
                model_file
                and model_file.edition
                and model_file.edition == counts.read_site(self._db).edition
                and model_file.is_intact()
            ):
                self._model_file = model_file
            model = self._model_file.model if self._model_file else None
            self._updater = ModelUpdater(self._db, retention, model)
            self._held = held.pop_all()

    @classmethod
    def claim(cls, files: DatabaseFiles, retention: Retention) -> Self | None:
        """None if another process is the writer."""
        with plain_errors(files.database):
            lock = files.take_lock()
        if lock is None:
            return None
        try:
            writer = cls(files, retention)
        except BaseException as error:
            if isinstance(error, StoreError) and not is_lack_of_room(error):
                ModelFile.withdraw(files)  # nothing vouches for it now
            os.close(lock)
            raise
        writer._held.callback(os.close, lock)
        return writer

    @property
    def model(self) -> Model:
        return self._updater.learner.model

    @property
    def unsaved(self) -> bool:
        updater = self._updater
        changed = updater.change != self._saved_change or bool(updater.learner.updates.changed)
        return updater.afresh or changed

    def add_labels(self, labels: list[PackedLabel]) -> list[LabelOutcome]:
        roomy = _ROOMY * self._retention.learned_messages - self._updater.left
        with_room = [label for label in Label if self._labels_held(label) < roomy]
        with self._transaction():
            outcomes = [ledger.add_label(self._db, packed, with_room) for packed in labels]
        new = zip(labels, outcomes, strict=True)
        self._untrained.update(one.label for one, outcome in new if outcome is LabelOutcome.LEARNED)
        return outcomes

    def undo(self, undo: Undo) -> int:
        """Returns how many labels were taken back or put back."""
        self._send_all_history()  # so that it is erased too
        with self._transaction(erases=undo.erase, long=True):
            count = ledger.undo(self._db, undo.user, undo.since)
            count += categories.undo(self._db, undo.user, undo.since)
            correspondents.undo(self._db, undo.user, undo.since)
            if undo.erase and undo.user:
                history.erase(self._db, undo.user)
        self._erasing |= undo.erase
        self._retire_above = dict.fromkeys(Label, self._retention.learned_messages)
        if self._files and undo.erase and undo.user:
            imap_state.erase_user(self._files, undo.user)
            outgoing.erase_user(self._files, undo.user)
        elif self._files and undo == Undo():
            imap_state.erase_all(self._files)  # so that the folders are learned again
        return count

    def record(self, records: list[HistoryRecord]) -> None:
        """Never waits on a server: the history goes there in `send_history`."""
        with self._own_transaction():
            if self._replica:
                outbox.add(self._db, records)
                self._has_written = True
                return
            history.record(self._db, records)

    def send_history(self) -> bool:
        """Commit some of it to the shared ledger. Returns whether more is waiting."""
        with self._plain_errors():
            if not self._replica or outbox.is_empty(self._db):
                return False
        with self._transaction():
            outbox.record_oldest(self._db)
            return not outbox.is_empty(self._db)

    def index(self, most: int = _INDEX_AT_ONCE) -> bool:
        """Add some deliveries to the search index. Returns whether there were any."""
        with self._plain_errors():
            if behind := search_index.is_behind(self._db):
                with transaction(self._db):
                    search_index.update(self._db, most)
        return behind

    def follow(self) -> int:
        """Take in other hosts' commits. Returns how many changes came for `train` to learn."""
        if self._replica:
            with self._hearing_news(self._replica):
                self._replica.follow()
        labels, self._labels_from_elsewhere = self._labels_from_elsewhere, 0
        return labels

    def amend(self, amendment: Amendment) -> bool:
        with self._transaction():
            return sign_ins.amend(self._db, amendment)

    def edit(self, edits: list[Edit]) -> int:
        with self._transaction():
            return sum(edit.apply(self._db) for edit in edits)

    def train(self) -> int:
        """Work for a moment on the labels that the model lacks. Returns how many are left."""
        try:
            return self._train()
        except ValueError, ArithmeticError:
            if not self._model_file or self._model_file.is_intact():
                raise
            return self._train()  # it was damaged in that very moment, and is now made again

    def _train(self) -> int:
        with self._plain_errors():
            self._run_ahead()
            if self._untrained:  # so that a flood is not learned only to be taken out again
                self._retire_oldest()
                self._untrained.clear()
            self._updater.advance(_SLICE_SECONDS)
            if not self._updater.left and self._retire_oldest():
                self._updater.advance(_SLICE_SECONDS)
            if not self._updater.left and (self._erasing or self._erased_elsewhere):
                self._scrub()
            if not self._updater.left:
                self._publish()
        return self._updater.left

    def save(self) -> None:
        """Bring the token rows level with the model, unless it is in the middle of a batch."""
        self._write_parts(len(self._parts))
        self._take_parts()
        self._write_parts(len(self._parts))

    def save_some(self) -> bool:
        """A moment's work of `save`. Returns whether there is more."""
        if not self._parts:
            self._take_parts()
        self._write_parts(1)
        return bool(self._parts)

    def expire(self, most: int = -1) -> bool:
        """Up to so many rows of each kind. Returns whether there may be more."""
        erased, more = 0, False
        with self._plain_errors():
            overdue = history.presumed_has_expired(self._db, self._retention)
        if overdue:
            self._drop_presumed()
        try:
            with self._transaction(erases=self._erasing, long=most < 0):
                erased = history.expire(self._db, self._retention, most)
                more = 0 <= most <= erased
                if not (more or self._retention.text_days):
                    erased += history.drop_subjects(self._db)
                if self._replica and not more:
                    self._replica.prune()
        finally:
            if not more:
                self._sweep(erased > 0)
        return more

    def check_files(self, thoroughly: bool) -> None:
        """Mend a model file that has been deleted or damaged. Raises if the database has gone."""
        with self._plain_errors():
            self._insist_on_database()
            self._drop_damaged_model(thoroughly)
            model_file = self._model_file
            if not self._files or (model_file and model_file.lies_at(self._files.model_file)):
                return
            self._saved_change = 0
        while self.train():
            pass

    def close(self) -> None:
        with self._held:
            self.save()
            if not self._replica:
                self.expire()
            elif self._has_written:  # a command that only reads takes no turn from the others
                with suppress(PyspamdError):  # the next writer catches up on both
                    self._send_all_history()
                    self.expire()
            self.index(_INDEX_ON_CLOSING)

    def _drop_presumed(self) -> None:
        """Mail without a label leaves the model when it is erased, or its text expires."""
        with self._plain_errors():
            self._run_ahead()
            self._updater.advance(math.inf)
            self._updater.review_arrivals()
            self._updater.advance(math.inf)
            self._publish()
        self.save()

    def _drop_damaged_model(self, thoroughly: bool = True) -> None:
        """The sums are read from the rows again, so that no damage is built on or saved."""
        if (model_file := self._model_file) and not model_file.is_intact(thoroughly):
            model_file.wipe()
            self._write_parts(len(self._parts))
            self._model_file, self._saved_change = None, 0
            self._updater = ModelUpdater(self._db, self._retention)

    def _run_ahead(self) -> None:
        self._drop_damaged_model()
        if self._model_file:
            self._model_file.run_ahead()

    def _take_parts(self) -> None:
        with self._plain_errors():
            self._drop_damaged_model(thoroughly=False)
        if self.unsaved and not (updater := self._updater).left:
            self._parts = counts.parts_to_save(updater.learner, updater.change, updater.afresh)
            updater.mark_saved()
            self._saved_change = updater.change

    def _write_parts(self, count: int) -> None:
        if self._parts:
            with self._own_transaction():
                for part in self._parts[:count]:
                    part(self._db)
            del self._parts[:count]
        level = not (self._parts or self.unsaved or self._updater.left)
        if (
            level
            and self._model_file
            and self._model_file.model is self.model
            and not self._model_file.edition
        ):
            with self._plain_errors():
                self._model_file.settle(counts.read_site(self._db).edition)

    def _send_all_history(self) -> None:
        while self.send_history():
            pass

    def _sweep(self, erased: bool = False) -> None:
        """Clear this host's file of text that the ledger no longer holds."""
        urgent = self._erasing or self._erased_elsewhere
        with self._own_transaction():
            erased |= search_index.purge(self._db, urgent or search_index.is_small(self._db))
            erased |= ledger.release_excerpts(self._db) > 0
            erased |= outbox.expire(self._db, self._retention.text_days) > 0
        if urgent or erased:
            with self._plain_errors():
                empty_log(self._db, wait=urgent)

    def _scrub(self) -> None:
        """Leave nothing of what was erased in the rows, the log or the model file's unused keys."""
        self._drop_presumed()
        if self._erasing:
            self.expire()
        else:
            self._sweep()
        self._updater.learner.counts.repack()
        self._erasing = self._erased_elsewhere = False

    def _retire_oldest(self) -> bool:
        most = self._retention.learned_messages
        full = [label for label in Label if self._labels_held(label) > self._retire_above[label]]
        for label in full:
            # It can wait for a server that is away; the labels in hand must not.
            with suppress(TryLaterError), self._transaction():
                # A little more than is needed, so that the next label does not bring us back.
                retired = ledger.retire_oldest(self._db, label, most - most // 100)
                # The users' floors together may exceed the bound, and the search reads every label.
                kept = self._labels_held(label) - retired
                self._retire_above[label] = max(most, kept + most // 100)
        return bool(full)

    def _labels_held(self, label: Label) -> int:
        return self._updater.learner.updates.labels[label is Label.SPAM] + self._untrained[label]

    def _insist_on_database(self) -> None:
        """SQLite would go on writing to a file that has been moved away, and to its old log."""
        if not (self._files and self._status):
            return
        path = self._files.database
        if not (path.exists() and os.path.samestat(path.stat(), self._status)):
            empty_log(self._db, wait=False)  # so that the file is whole, wherever it is
            raise StoreError(f"{path} was moved or replaced. Put it back, or restart the daemon")

    def _publish(self) -> None:
        old = self._model_file
        if self._files and not (
            old and old.model is self.model and old.lies_at(self._files.model_file)
        ):
            self._model_file = ModelFile.publish(self._files, self.model)
            if old:
                old.give_up()  # it may have been deleted, and so not found by its name
            self._updater.learner.counts.model = self._model_file.model

    @contextmanager
    def _transaction(self, erases: bool = False, long: bool = False) -> Iterator[None]:
        """For every change to what hosts share."""
        with self._plain_errors():
            self._insist_on_database()
        if not self._replica:
            with self._own_transaction():
                yield
            return
        with self._hearing_news(self._replica), self._replica.transaction(erases, long):
            yield
        self._has_written = True

    @contextmanager
    def _own_transaction(self) -> Iterator[None]:
        with self._plain_errors(), transaction(self._db):
            yield

    @contextmanager
    def _hearing_news(self, replica: Replica) -> Iterator[None]:
        """Other hosts' commits stay in the copy even if the work in hand fails."""
        with self._plain_errors():
            try:
                yield
            finally:
                news = replica.take_news()
                self._labels_from_elsewhere += max(news.labels, news.erases)
                self._erased_elsewhere |= news.erases
                if news.copied_afresh:
                    self._parts = []
                    self._updater = ModelUpdater(self._db, self._retention)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        if self.damage:
            raise self.damage
        try:
            with plain_errors(self._files.database if self._files else Path(":memory:")):
                yield
        except DamagedError as error:
            self.damage = error
            if self._files:
                ModelFile.withdraw(self._files)
                with suppress(OSError):
                    os.close(self._files.create(self._files.damage_note))
            raise
