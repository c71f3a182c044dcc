"""Hosts that share a ledger in a real PostgreSQL, each driven by commands."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from spamd.config import Retention
from spamd.errors import StoreError, TryLaterError
from spamd.model.labels import Label, Source
from spamd.store.backup import back_up
from spamd.store.postgres import server
from spamd.store.queries.search import Query
from spamd.store.records import Undo, pack
from spamd.training import model_updater
from spamd.types import LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, newsletter, tagged, written
from testkit.sites import Host, become_a_later_release

LATER = (
    "ALTER TABLE labels ADD COLUMN weight INTEGER NOT NULL DEFAULT 7",
    "CREATE TABLE notes (name TEXT, kind INTEGER, text TEXT, PRIMARY KEY (name, kind))",
)


def add_labels(writer, site, *lessons):
    return writer.add_labels([site.pipeline.trainer.pack_label(lesson) for lesson in lessons])


def test_what_one_host_learns_and_delivers_the_others_know(hosts, postgres, url):
    a, b, c = hosts
    a.pipeline.trainer.add_labels(founding(10))
    assert tagged(b.caught_up().pipeline, spam(100)) and not tagged(b.pipeline, ham(100))
    assert a.pipeline.trainer.sign(b"seal") == b.pipeline.trainer.sign(b"seal")
    id = b.deliver(ham(100), "ann@example.org")
    c.pipeline.trainer.add_labels(
        [LabelledMessage(c.caught_up().pipeline.queries.recall(id), Label.SPAM)]
    )
    assert tagged(a.caught_up().pipeline, ham(100))
    assert postgres.ask(url, "SELECT id, recipient FROM pyspamd_deliveries") == [
        (id, "ann@example.org")
    ]


@pytest.mark.parametrize("seed", range(2))
def test_copies_agree_and_sums_stay_exact_whatever_the_others_do(hosts, seed, monkeypatch):
    monkeypatch.setattr(
        model_updater, "_LARGE_BATCH", 10**9
    )  # each is taken out, none just left behind
    rng, users = random.Random(seed), ["ann@example.org", "bob@example.org"]
    messages = [kind(number) for kind in (ham, spam, newsletter) for number in range(5)]
    for _ in range(30):
        host, user, choice = rng.choice(hosts), rng.choice(users), rng.random()
        if choice < 0.3:
            host.deliver(rng.choice(messages), user)
        elif choice < 0.45:
            host.pipeline.trainer.undo(Undo(user, erase=True))
        else:
            host.pipeline.trainer.add_labels(
                LabelledMessage(
                    one, rng.choice([*Label, None]), rng.choice([user, ""]), Source.MOVE
                )
                for one in rng.sample(messages, 4)
            )
    a, b, c = (host.caught_up().ledger() for host in hosts)
    assert a == b == c and a["labels"]
    hosts[0].pipeline.trainer.add_labels(LabelledMessage(message, None) for message in messages)
    for host in hosts:
        assert (
            host.caught_up().rows("SELECT * FROM tokens") == host.rows("SELECT * FROM steps") == []
        )


def test_hosts_that_start_and_teach_at_once_lose_nothing(hosts):
    def lessons(number):
        with hosts[number].writer() as writer:
            for one in range(20):
                add_labels(
                    writer, hosts[number], LabelledMessage(spam(one), Label.SPAM, f"user{number}")
                )

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lessons, range(3)))
    a, b, c = (host.caught_up().ledger() for host in hosts)
    assert a == b == c
    assert (len(a["messages"]), len(a["labels"])) == (20, 60)


def test_any_text_crosses_unchanged(hosts):
    a, b, _ = hosts
    names = ["nul\0@example.org", "\uffff0\uffff1\0\uffff@example.org", "%s'\\{ü}" + "x" * 9000]
    a.deliver(ham(), *names)
    found = b.caught_up().pipeline.queries.history(Query())
    assert [entry.delivery.recipient for entry in found] == names


def test_erasing_reaches_the_files_of_the_other_hosts(hosts, postgres, url):
    a, b, _ = hosts
    message = written("doctor@example.net", "Results", "strictly private matters")
    a.pipeline.trainer.add_labels(
        [*founding(10), LabelledMessage(message, Label.HAM, "ann@example.org")]
    )
    text = pack(a.pipeline.queries.recall(a.deliver(message, "ann@example.org")).excerpt)[:60]
    a.pipeline.trainer.add_sent([ham()], "ann@example.org")
    with b.caught_up().writer() as running:
        assert b.rows("SELECT user FROM correspondents") == [("ann@example.org",)]
        assert text in b.bytes_on_disk()
        a.pipeline.trainer.undo(Undo("ann@example.org", erase=True))
        assert running.follow() and not running.train()
        assert text not in b.bytes_on_disk() and b"ann@" not in b.bytes_on_disk()
    names = postgres.ask(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    left = repr([postgres.ask(url, f"TABLE {name}") for (name,) in names])
    assert "ann@" not in left and repr(text)[2:-1] not in left
    assert postgres.ask(url, "SELECT count(*) FROM pyspamd_messages") == [(20,)]


def test_a_new_host_can_start_from_a_backup_and_score_the_same(hosts):
    a, b, _ = hosts
    for lesson in founding(5):
        a.pipeline.trainer.add_labels([lesson])
    for user in ("ann@example.org", "bob@example.org", "cat@example.org"):
        a.deliver(ham(), user)
    a.pipeline.trainer.undo(Undo("ann@example.org", erase=True))  # leaves a gap in the rowids
    b.files.database.parent.mkdir()
    back_up(a.files, b.files.database)
    assert b.caught_up().pipeline.check(newsletter(0)) == a.pipeline.check(newsletter(0))
    assert b.ledger() == a.ledger()


def test_the_bound_on_the_ledger_is_the_same_everywhere(hosts):
    a, b, _ = hosts
    a.settings = replace(a.settings, retention=Retention(learned_messages=100))
    a.pipeline.trainer.add_labels(
        LabelledMessage(spam(number), Label.SPAM) for number in range(100)
    )
    assert b.caught_up().pipeline.status().spam == 100
    a.pipeline.trainer.add_labels([LabelledMessage(spam(100), Label.SPAM)])
    assert b.caught_up().pipeline.status().spam == 99


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_connection_lost_at_the_commit_neither_drops_nor_doubles(hosts, monkeypatch, when):
    a, b, _ = hosts
    run = server.Server.run

    def failing(self, statement, values=None):
        if statement != "COMMIT" or when == "after":
            rows = run(self, statement, values)
        if statement == "COMMIT":
            raise TryLaterError("lost")
        return rows

    with a.caught_up().writer() as writer:
        writer.record([a.history_record(ham(), "ann@example.org")])
        with monkeypatch.context() as patch, pytest.raises(TryLaterError):
            patch.setattr(server.Server, "run", failing)
            writer.send_history()
        assert not a.pipeline.queries.history(Query())
        writer.send_history()
    assert len(b.caught_up().pipeline.queries.history(Query())) == 1
    assert a.ledger() == b.ledger()


def test_a_connection_that_is_stuck_is_replaced(hosts, postgres, url):
    a, *_ = hosts
    with a.writer() as writer:
        writer.follow()
        writer._replica._server._patience = 0.3
        with postgres.stuck(url):
            assert add_labels(writer, a, LabelledMessage(ham(), Label.HAM)) == ["learned"]


def test_a_host_that_was_away_too_long_copies_afresh(hosts, postgres, url):
    a, b, c = hosts
    a.pipeline.trainer.add_labels(founding(5))
    b.caught_up()
    a.pipeline.trainer.add_labels([LabelledMessage(spam(0), None)])
    c.caught_up()
    postgres.ask(url, "UPDATE pyspamd_log SET time = time - interval '8 days'")
    a.pipeline.trainer.add_labels([LabelledMessage(spam(1), None)])
    old = "SELECT count(*) FROM pyspamd_log WHERE time < now() - interval '1 day'"
    assert postgres.ask(url, old) == [(1,)]
    assert a.ledger() == b.caught_up().ledger() == c.caught_up().ledger()
    assert (b.pipeline.status().spam, b.files.all_set_aside()) == (3, [])


def test_labels_that_a_failover_lost_are_set_aside(hosts, postgres, url, caplog):
    a, b, _ = hosts
    a.pipeline.trainer.add_labels(founding(5))
    standby = postgres.create(copy_of=url)
    a.pipeline.trainer.add_labels([LabelledMessage(newsletter(0), Label.SPAM)])
    a.settings, b.settings = (replace(one.settings, server=standby) for one in (a, b))
    for number in (1, 2):
        b.pipeline.trainer.add_labels([LabelledMessage(newsletter(number), Label.HAM)])
    assert a.caught_up().ledger() == b.ledger()
    assert (a.pipeline.status().ham, a.pipeline.status().spam) == (7, 5)
    [saved] = a.files.all_set_aside()
    assert str(saved) in caplog.text
    a.settings = replace(a.settings, database=saved, server="")
    assert a.pipeline.status().spam == 6


def test_an_empty_server_does_not_empty_the_copy(hosts, postgres):
    a, *_ = hosts
    a.pipeline.trainer.add_labels(founding(5))
    before = a.ledger()
    a.settings = replace(a.settings, server=postgres.create())
    with pytest.raises(StoreError, match="holds no ledger"):
        a.pipeline.trainer.add_labels(founding(6))
    assert a.ledger() == before and tagged(a.pipeline, spam(100))


def test_a_copy_can_stand_alone_with_the_history_that_it_held_back(hosts, postgres):
    a, *_ = hosts
    a.pipeline.trainer.add_labels(founding(5))
    with postgres.down(), a.writer() as writer:
        writer.record([a.history_record(ham(100), "ann@example.org")])
    assert a.pipeline.status().unsent == 1
    a.settings = replace(a.settings, server="")
    a.pipeline.trainer.add_labels([LabelledMessage(ham(100), Label.HAM)])
    assert (a.pipeline.status().ham, len(a.pipeline.queries.history(Query()))) == (6, 1)


def test_adjacent_releases_share_the_ledger(hosts, postgres, url, monkeypatch):
    old, new, _ = hosts
    old.pipeline.trainer.add_labels(founding(5))
    new.caught_up()
    with monkeypatch.context() as patch:
        become_a_later_release(patch, *LATER)
        new.pipeline.trainer.add_labels([LabelledMessage(newsletter(0), Label.SPAM)])
        with new.writer() as writer, writer._transaction():
            writer._db.execute("UPDATE labels SET weight = 9")
            writer._db.execute("INSERT INTO notes VALUES ('a', 1, 'x'), ('a', 2, NULL)")
            writer._db.execute("UPDATE notes SET kind = 3 WHERE kind = 2")
    assert tagged(old.caught_up().pipeline, newsletter(0))
    old.pipeline.trainer.add_labels([LabelledMessage(newsletter(1), Label.HAM)])
    with old.writer() as writer, writer._transaction():
        writer._db.execute("UPDATE labels SET time = time + 1")
    become_a_later_release(monkeypatch, *LATER)
    assert old.caught_up().ledger() == new.caught_up().ledger()
    assert old.rows("SELECT weight, count(*) FROM labels GROUP BY 1") == [(7, 1), (9, 11)]
    assert old.rows("SELECT * FROM notes") == [("a", 1, "x"), ("a", 3, None)]


def test_a_ledger_two_formats_on_is_refused_untouched(hosts, postgres, url):
    a, *_ = hosts
    a.pipeline.trainer.add_labels(founding(5))
    postgres.ask(url, "UPDATE pyspamd_log SET format = format + 2; DROP TABLE pyspamd_scores")
    before = postgres.ask(url, "TABLE pyspamd_log")
    with pytest.raises(StoreError, match="upgrade this one"):
        a.pipeline.trainer.add_labels(founding(6))
    assert postgres.ask(url, "TABLE pyspamd_log") == before
    assert postgres.ask(url, "SELECT to_regclass('pyspamd_scores')") == [(None,)]
    assert tagged(a.pipeline, spam(100))


def test_a_database_that_cannot_hold_all_text_is_refused(postgres, tmp_path):
    host = Host(tmp_path, postgres.create("ENCODING LATIN1 TEMPLATE template0"))
    with pytest.raises(StoreError, match="is in LATIN1"):
        host.pipeline.trainer.add_labels(founding(1))


def test_sqlite_never_loads_psycopg(trained):
    command = [sys.executable, "-X", "importtime", "-m", "spamd", "train", "--ham", "good.eml"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "spamd.training.writer" in loaded and "psycopg" not in loaded
