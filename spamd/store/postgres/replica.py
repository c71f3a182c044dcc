"""Keeps this host's copy level with the shared ledger, and commits its changes there first."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from spamd.errors import PyspamdError, StoreError, TryLaterError
from spamd.store import database
from spamd.store.database import KEPT_IN, Connection, holds_mail, transaction, write_snapshot
from spamd.store.files import DatabaseFiles
from spamd.store.postgres.copy import Copy
from spamd.store.postgres.server import PATIENCE_SECONDS, Server
from spamd.store.postgres.shared import Commit, SharedLedger

log = logging.getLogger(__name__)

_LONG_PATIENCE_SECONDS = 600.0  # for statements that go through whole tables


class News(Struct):
    """What has come from other hosts."""

    labels: int = 0  # that were given or taken back
    erases: bool = False
    copied_afresh: bool = False  # so nothing that was learned from the old copy holds


class Replica:
    def __init__(self, db: Connection, files: DatabaseFiles) -> None:
        self._db, self._files = db, files
        self._server = Server(files.server)
        self._shared = SharedLedger(self._server)
        self._copy = Copy(db)
        self._news = News()

    def close(self) -> None:
        self._server.close()

    def take_news(self) -> News:
        news, self._news = self._news, News()
        return news

    def follow(self) -> None:
        """Take in what the other hosts have committed."""
        with self._noting_trouble():
            known = self._server.connected
            try:
                self._follow()
            except TryLaterError:
                if not known:
                    raise
                self._follow()  # the server may only have been restarted since the last time

    @contextmanager
    def transaction(self, erases: bool = False, long: bool = False) -> Iterator[None]:
        """If only the server's commit is made, the copy gets the rows from there later."""
        self.follow()  # most of the way, without holding up the others
        try:
            with self._server.turn(_LONG_PATIENCE_SECONDS if long else PATIENCE_SECONDS):
                latest = self._take_in()
                self._db.execute("BEGIN IMMEDIATE")
                yield
                self._send(latest, erases)
            self._db.commit()
        finally:
            self._db.rollback()

    def prune(self) -> None:
        """Within a transaction."""
        self._shared.prune()

    def server_holds_mail(self) -> bool:
        self._connect()
        return any(map(self._shared.holds, KEPT_IN))

    def replace_ledger(self) -> None:
        """Make the shared ledger equal this file, at one stroke."""
        self._connect()
        with transaction(self._db), self._server.turn(_LONG_PATIENCE_SECONDS):
            latest = self._shared.latest()
            if latest.format > database.FORMAT_VERSION:
                raise StoreError(
                    f"{self._server.name} is used by a newer pyspamd; restore with that"
                )
            self._send_all(latest)

    def _connect(self) -> None:
        if self._server.connected:
            return
        self._server.connect()
        try:
            if self._shared.missing_schema(self._copy.tables):
                with self._server.turn():
                    for statement in self._shared.missing_schema(self._copy.tables):
                        self._server.run(statement)
        except BaseException:
            self._server.close()
            raise

    def _follow(self) -> None:
        self._connect()
        latest = self._shared.latest()
        if not latest.number:
            self._found()
        elif self._level_with(latest):
            return
        with self._server.snapshot():
            self._take_in()

    def _level_with(self, commit: Commit) -> bool:
        return self._copy.place == (commit.number, commit.token, database.FORMAT_VERSION)

    def _found(self) -> None:
        """Whichever host comes first gives the site its salt."""
        with transaction(self._db), self._server.turn():
            if (latest := self._shared.latest()).number:
                return
            if holds_mail(self._db):
                raise StoreError(
                    f"{self._server.name} holds no ledger, but {self._files.database} does. "
                    "Correct the URL, or fill it from that file: `pyspamd backup FILE`, "
                    "then `pyspamd restore FILE`"
                )
            self._send_all(latest)

    def _take_in(self) -> Commit:
        latest, place = self._shared.latest(), self._copy.place
        if self._level_with(latest):
            return latest
        gap = self._shared.gap(place.number)
        afresh = gap.token != place.token
        if afresh and not 0 < place.number < gap.first and holds_mail(self._db):
            self._set_aside()
        since = 0 if afresh else place.number
        if upgraded := place.format != database.FORMAT_VERSION:
            # This host has passed over the tables and columns that it did not know.
            since = min(since, self._shared.last_known_to(place.format))
        whole = afresh or upgraded
        tables = {one.name: one for one in self._copy.tables if whole or one.name in gap.tables}
        labels = 0
        with self._copy.taking_in(latest):
            if afresh:
                self._copy.clear()
            for name, keys in () if afresh else self._shared.deletions(place.number):
                if name in tables:
                    self._copy.delete(tables[name], keys)
                    labels += len(keys) * (name == "labels")
            for name, table in tables.items():
                for rows in self._shared.rows(table, since):
                    self._copy.write(table, rows)
                    labels += len(rows) * (name == "labels")
        self._news.labels += labels
        self._news.erases |= gap.erases or afresh
        self._news.copied_afresh |= afresh
        return latest

    def _set_aside(self) -> None:
        """The file may hold labels that the server has lost, or never had."""
        aside = self._files.set_aside(f"commit-{self._copy.place.number}")
        write_snapshot(self._db, aside, self._files)
        log.warning(
            "%s lacks commits that this host has, so it is copied afresh. The old copy is in %s",
            self._server.name,
            aside,
        )

    def _send(self, latest: Commit, erases: bool) -> None:
        if not (tables := self._copy.touched()):
            return
        commit = latest.next(self._copy.counters())
        for table in tables:
            for keys in self._copy.deleted_keys(table):
                self._shared.delete(table, keys, commit)
            for rows in self._copy.written_rows(table):
                self._shared.write(table, rows, commit)
            self._copy.mark_sent(table)
        self._shared.log(commit, [table.name for table in tables], erases)
        self._copy.move_to(commit)

    def _send_all(self, latest: Commit) -> None:
        """The log then begins after every host's place in it, so each copies afresh."""
        commit = latest._replace(counters={}).next(self._copy.counters())
        self._shared.clear(self._copy.tables)
        for table in self._copy.tables:
            for rows in self._copy.rows(table):
                self._shared.write(table, rows, commit)
        self._shared.log(commit, [])
        self._copy.move_to(commit)

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        """Leaves it where `status` and `doctor` can read it."""
        note = "UPDATE replica SET trouble = ?1 WHERE trouble != ?1"
        try:
            yield
        except PyspamdError as error:
            self._db.execute(note, (str(error),))
            raise
        self._db.execute(note, ("",))
