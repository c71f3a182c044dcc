"""`backup` and `restore`, as commands, within an engine and from one to the other."""

import gzip
import json
import os
import socket
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import msgpack

from spamd.config import load_settings
from spamd.doctor.installation import check_database, check_settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit.daemon import Daemon
from testkit.letters import ham, spam
from testkit.post import founding, newsletter
from testkit.postgres import PASSWORD


def configured(name, database):
    Path(f"{name}.yaml").write_text(f"database: {database}\n")
    return "--config", f"{name}.yaml"


def scores(pyspamd, *config):
    checked = pyspamd(*config, "check", "--json", "good.eml", "ham.mbox", "spam.mbox")
    assert (checked.status, checked.err) == (0, "")
    return [json.loads(line) for line in checked.out.splitlines()]


def verdicts(scored):
    return [one["verdict"] for one in scored]


@pytest.fixture
def saved(trained):
    assert trained("backup", "saved.db").out.startswith("Saved 32 labels and 0 deliveries")
    return trained


def test_a_site_moves_to_postgresql_and_back_with_the_same_scores(saved, url):
    before = scores(saved)
    shared, other, back = configured("a", url), configured("b", url), configured("c", "back.db")
    restored = saved(*shared, "restore", "saved.db")
    assert restored.out.startswith("Restored 32 labels") and PASSWORD not in restored.out
    assert scores(saved, *shared) == before
    assert verdicts(scores(saved, *other)) == verdicts(before)

    saved(*other, "train", "--spam", "good.eml")
    assert saved(*shared, "backup", "saved.db").out.startswith("Saved 33 labels")
    assert saved(*back, "restore", "saved.db").status == 0
    assert scores(saved, *back) == scores(saved, *shared) != before


def test_a_backup_beside_a_running_daemon_has_its_very_scores(pyspamd, tmp_path):
    with Daemon(tmp_path, f"maildir:{tmp_path}/Maildir") as daemon:
        running, pipeline = ("--config", str(daemon.config)), Pipeline(load_settings(daemon.config))
        for lesson in founding(10):
            pipeline.trainer.add_labels([lesson])
        assert pyspamd(*running, "backup", "saved.db").status == 0
        assert pyspamd("restore", "saved.db").status == 0
        assert scores(pyspamd) == scores(pyspamd, *running)

        lessons = threading.Thread(
            target=lambda: [
                pipeline.trainer.add_labels([LabelledMessage(newsletter(n), Label.HAM)])
                for n in range(60)
            ]
        )
        lessons.start()
        assert pyspamd(*running, "backup", "busy.db").status == 0
        lessons.join()
        refused = pyspamd(*running, "restore", "--yes", "saved.db")
        assert refused.status == 75 and "Stop the daemon" in refused.err
    assert pyspamd("restore", "--yes", "busy.db").status == 0
    pipeline = Pipeline(load_settings(None))
    assert pipeline.check(spam(99)).tagged and not pipeline.check(ham(99)).tagged


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_restore_asks_before_it_replaces_anything(saved, request, engine):
    place = request.getfixturevalue("url") if engine == "postgresql" else "other.db"
    user, restorer = configured("a", place), configured("b", place)
    saved(*user, "train", "--spam", "good.eml")
    refused = saved(*restorer, "restore", "saved.db")
    assert refused.status == 64 and "--yes" in refused.err
    assert "0 ham, 1 spam" in saved(*user, "status").out
    assert saved(*restorer, "restore", "--yes", "saved.db").status == 0
    assert "16 ham, 16 spam" in saved(*user, "status").out


def test_a_new_empty_database_is_no_obstacle(saved):
    new = configured("new", "new.db")
    saved(*new, "init")
    assert saved(*new, "restore", "saved.db").status == 0


def test_a_damaged_database_is_replaced_only_when_asked(saved):
    before = scores(saved)
    Path("site/mail.db").write_bytes(b"x" * 9000)
    Path("site/mail.db-wal").write_bytes(b"x" * 9000)
    assert saved("restore", "saved.db").status == 64
    assert saved("restore", "--yes", "saved.db").status == 0
    assert scores(saved) == before


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda good: b"", "not a pyspamd backup"),
        (gzip.compress, "unpack it"),
        (lambda good: good[: len(good) // 2], "damaged or cut short"),
        (lambda good: good[:-9000] + bytes(9000), "damaged or cut short"),
        (lambda good: good[:63] + b"\x63" + good[64:], "newer pyspamd"),
    ],
)
def test_a_bad_backup_changes_nothing(saved, spoil, said):
    Path("bad.db").write_bytes(spoil(Path("saved.db").read_bytes()))
    before = {path: path.read_bytes() for path in Path("site").iterdir()}
    refused = saved("restore", "--yes", "bad.db")
    assert refused.status in (65, 74) and said in refused.err
    assert {path: path.read_bytes() for path in Path("site").iterdir()} == before


def test_a_database_in_use_is_no_backup(saved):
    assert "the database itself" in saved("restore", "--yes", "site/mail.db").err
    with closing(sqlite3.connect("site/mail.db", isolation_level=None)) as db:
        db.execute("UPDATE labels SET time = 1")
        assert "in use" in saved(*configured("b", "b.db"), "restore", "site/mail.db").err


@pytest.mark.parametrize("name", ["site/mail.db", "site.yaml", "site/mail.db.mirror"])
def test_backup_replaces_no_other_file(saved, name):
    before = Path(name).read_bytes()
    assert saved("backup", name).status == 65
    assert Path(name).read_bytes() == before


def test_a_backup_is_one_private_file(saved):
    assert [(one.name, one.stat().st_mode & 0o777) for one in Path().glob("saved.db*")] == [
        ("saved.db", 0o600)
    ]


def test_nothing_takes_the_place_of_a_good_backup(saved):
    before = Path("saved.db").read_bytes()
    assert saved(*configured("a", "missing.db"), "backup", "saved.db").status == 66
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = configured("b", f"postgresql://127.0.0.1:{deaf.getsockname()[1]}/site")
        assert saved(*away, "backup", "saved.db").status == 75
    assert Path("saved.db").read_bytes() == before


def test_commands_with_the_server_down(saved, postgres, url):
    host = configured("a", url)
    saved(*host, "restore", "saved.db")
    settings = load_settings(Path(host[1]))

    def doctor():
        return repr(list(check_database(settings, Pipeline(settings).status())))

    assert "copy follows postgresql://pyspamd@" in doctor()
    with postgres.down():
        assert "Nothing can be learned" in doctor()
        results = {
            words.split()[0]: saved(*host, *words.split())
            for words in ("check good.eml", "train --ham good.eml", "status", "backup b")
        }
    assert results["check"].out.startswith("ham") and "out of date" in results["check"].err
    assert results["train"].status == 75
    assert "Connection refused" in results["status"].out
    assert results["backup"].out.startswith("Saved 32 labels")
    assert PASSWORD not in repr(results)


@pytest.mark.parametrize(
    ("database", "said"),
    [
        ("mysql://u:sesame@127.0.0.1/x", "postgresql://USER@HOST/NAME"),
        ("postgresql://u:sesame%@127.0.0.1/x", "%25"),
        ("postgresql://u@127.0.0.1/x?password=sesame&colour=red", "after the ?"),
    ],
)
def test_a_wrong_url_is_named_without_its_password(pyspamd, database, said):
    refused = pyspamd(*configured("a", database), "status")
    assert refused.status == 78 and said in refused.err and "sesame" not in refused.err


def test_erase_reaches_moves_that_wait_and_names_older_copies(saved):
    (moves := Path("site/mail.db.moves")).mkdir()
    waiting = {"1.move": b"Ann+lists@example.org", "2.move": b"bob@example.org"}
    for name, user in (waiting | {"7.draft": b"ann@example.org"}).items():
        (moves / name).write_bytes(msgpack.encode((ham(), Label.SPAM, user)))
    (moves / "8.draft").write_bytes((moves / "7.draft").read_bytes()[:-9])
    os.utime(moves / "8.draft", (0, 0))
    Path("saved.db").rename("site/mail.db.saved-format-1")
    assert "mail.db.saved-format-1" in saved("erase", "--yes", "ann@example.org").err
    assert [path.name for path in moves.iterdir()] == ["2.move"]


def test_the_password_can_stay_out_of_the_configuration(pyspamd, url, tmp_path):
    def findings(config):
        Path(config[1]).chmod(0o644)
        return repr(list(check_settings(load_settings(Path(config[1])), Path(config[1]))))

    assert "database's password" in findings(configured("a", url))
    Path("pgpass").touch(0o600)
    host = configured("a", f"{url.replace(f':{PASSWORD}', '')}?passfile={tmp_path}/pgpass")
    assert pyspamd(*host, "init").status == 75
    Path("pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    assert "copy of postgresql://" in pyspamd(*host, "init").out
    assert "database's password" not in findings(host) and Path("a-copy.db").exists()
