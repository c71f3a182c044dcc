import sqlite3
from contextlib import closing

from spamd.config import Settings
from spamd.pipeline import Pipeline
from spamd.store import database, migrations
from spamd.store.files import DatabaseFiles
from spamd.store.postgres.tables import listed, shared_tables
from spamd.training.maintenance import catch_up
from spamd.training.recorder import history_record
from spamd.training.writer import Writer
from spamd.types import Envelope


class Host:
    """A database on disk, or one host of a server, with no daemon: each call is a command."""

    def __init__(self, folder, server="", **settings):
        self.settings = Settings(database=folder / "mail.db", server=server, **settings)
        self._pipeline = None

    @property
    def files(self):
        return DatabaseFiles.of(self.settings)

    @property
    def pipeline(self):
        self.finish()
        self._pipeline = Pipeline(self.settings)
        return self._pipeline

    def finish(self):
        """As a command does when it ends, so that the log is folded into the database."""
        if self._pipeline:
            self._pipeline.close()

    def writer(self):
        return closing(Writer.claim(self.files, self.settings.retention))

    def history_record(self, message, *recipients):
        pipeline, retention = self.pipeline, self.settings.retention
        result = pipeline.decide(Envelope("sender@example.net", recipients), message)
        return history_record(result, "delivered", 0, retention, pipeline.users)

    def deliver(self, message, *recipients):
        record = self.history_record(message, *recipients)
        with self.writer() as writer:
            writer.record([record] if record else [])
            writer.send_history()
        return record.deliveries[0].id if record and record.deliveries else None

    def caught_up(self):
        catch_up(self.settings)
        return self

    def rows(self, query):
        with closing(sqlite3.connect(self.files.database)) as db, db:
            db.execute("PRAGMA secure_delete = ON")
            return db.execute(query).fetchall()

    def ledger(self):
        """Every row that hosts share."""
        with closing(sqlite3.connect(self.files.database)) as db:
            return {
                one.name: set(db.execute(f"SELECT {listed(one.columns)} FROM {one.name}"))
                for one in shared_tables(db)
            }

    def bytes_on_disk(self):
        paths = self.files.database.parent.glob("mail.db*")
        return b"".join(path.read_bytes() for path in paths if path.is_file())


def become_a_later_release(patch, *statements):
    """One whose format is the next, reached by these statements."""
    later = type(migrations.migrations)("pyspamd")
    for step in migrations.migrations._migrations:
        later(name=step.name)(step.fn)
    later(name="later")(lambda db: [db.execute(statement) for statement in statements])
    patch.setattr(database, "migrations", later)
    patch.setattr(database, "FORMAT_VERSION", database.FORMAT_VERSION + 1)
