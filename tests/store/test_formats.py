"""A database of every format that there has been still opens, and is saved before it is changed."""

import gzip
import os

import pytest

from spamd.errors import StoreError, TryLaterError
from spamd.store import database
from spamd.store.backup import back_up, restore
from spamd.store.queries.search import Query
from testkit.letters import ham, spam
from testkit.post import newsletter, tagged
from testkit.sites import Host, become_a_later_release
from tests.store.make_stored import ANN, FOLDER

PRESENT = database.FORMAT_VERSION
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"
every_format = pytest.mark.parametrize("version", range(1, PRESENT + 1))


def unpack(version, path):
    path.write_bytes(gzip.decompress((FOLDER / f"{version}.db.gz").read_bytes()))
    return path


def assert_whole(site):
    pipeline = site.pipeline
    assert tagged(pipeline, spam(100)) and not tagged(pipeline, ham(100))
    assert tagged(pipeline, newsletter(0), ANN) and pipeline.explain(spam(50)).label == "spam"
    assert pipeline.queries.count_labels(Query()) == 10
    first, _ = pipeline.queries.history(Query(user=ANN))
    assert [(one.label, one.source) for one in first.labels] == [
        ("ham", "report"),
        ("spam", "move"),
    ]
    assert pipeline.queries.recall(first.delivery.id).excerpt.header("from").startswith("Hill Club")


@every_format
def test_it_opens_and_comes_to_the_present_schema(site, tmp_path, version):
    unpack(version, site.files.database)
    site.pipeline.trainer.create_database()
    (new := Host(tmp_path / "new")).pipeline.trainer.create_database()
    assert site.rows(SCHEMA) == new.rows(SCHEMA), "add a migration; see make_stored.py"
    assert_whole(site)
    assert len(site.files.all_set_aside()) == (version < PRESENT)


@every_format
def test_it_restores_to_a_server(hosts, tmp_path, version):
    restore(hosts[0].files, unpack(version, tmp_path / "backup"), pytest.fail)
    assert_whole(hosts[1].caught_up())


def test_a_migration_backs_up_first(site, tmp_path, monkeypatch):
    unpack(PRESENT, site.files.database)
    with monkeypatch.context() as patch:
        become_a_later_release(patch, "DELETE FROM deliveries")
        assert back_up(site.files, tmp_path / "by-hand").deliveries == 3
        lock = site.files.take_lock()  # as the daemon of the older release holds it
        with pytest.raises(TryLaterError, match="older format"):
            site.pipeline.queries.history(Query())
        os.close(lock)
        assert site.pipeline.queries.history(Query()) == []
    [saved] = site.files.all_set_aside()
    assert (saved.name, saved.stat().st_mode & 0o777) == (f"mail.db.saved-format-{PRESENT}", 0o600)
    restore(site.files, saved, lambda: None)  # going back, with the older release
    assert_whole(site)


def test_a_migration_that_fails_changes_nothing(site, monkeypatch):
    unpack(PRESENT, site.files.database)
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="nowhere"):
        become_a_later_release(patch, "DELETE FROM labels", "DROP TABLE nowhere")
        site.pipeline.trainer.create_database()
    assert_whole(site)


def test_without_a_backup_there_is_no_migration(site, monkeypatch):
    unpack(PRESENT, site.files.database)
    site.files.set_aside(f"format-{PRESENT}").mkdir()
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="saved-format"):
        become_a_later_release(patch, "DELETE FROM labels")
        site.pipeline.trainer.create_database()
    assert_whole(site)


def test_a_newer_database_is_refused_untouched(site, tmp_path, monkeypatch):
    unpack(PRESENT, site.files.database)
    with monkeypatch.context() as patch:
        become_a_later_release(patch)
        site.pipeline.trainer.create_database()
    before = site.files.database.read_bytes()
    for use in (
        site.pipeline.trainer.create_database,
        site.pipeline.status,
        lambda: back_up(site.files, tmp_path / "b"),
    ):
        with pytest.raises(StoreError, match="newer pyspamd"):
            use()
    assert site.files.database.read_bytes() == before
