"""The stored sums equal those of the ledger's steps, whatever happens."""

import os
import random

import pytest
from msgspec.structs import replace

from spamd.config import Retention
from spamd.errors import StoreError
from spamd.model import learner
from spamd.model.labels import Label, Source
from spamd.model.model import Model
from spamd.store.queries.search import Query
from spamd.store.records import LabelOutcome, Undo
from spamd.store.tables import counts, ledger
from spamd.training import model_updater
from spamd.types import LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, newsletter, prose, tagged, written


@pytest.mark.parametrize("seed", range(3))
def test_forgetting_everything_leaves_nothing(site, seed, monkeypatch):
    monkeypatch.setattr(
        model_updater, "_LARGE_BATCH", 10**9
    )  # each is taken out, none just left behind
    monkeypatch.setattr("spamd.model.counts._TOKENS_AT_HAND", 3000)
    monkeypatch.setattr(learner, "PRIVATE_MESSAGES", 4)
    rng = random.Random(seed)
    rare = " ".join(f"w{rng.getrandbits(30):x}" for _ in range(9000))  # these outgrow the table
    messages = [kind(number) for kind in (ham, spam, newsletter) for number in range(12)]
    messages += [written("a@example.com", "x", prose(rare, n, 400), n) for n in range(20)]
    site.pipeline.trainer.add_labels(founding(12))
    for _ in range(6):
        site.pipeline.trainer.add_labels(
            LabelledMessage(
                rng.choice(messages),
                rng.choice([*Label, *Label, None]),
                rng.choice(["", "ann", "bob", "cat"]),
                rng.choice(list(Source)),
            )
            for _ in range(30)
        )
    assert {scope for (scope,) in site.rows("SELECT scope FROM steps")} == {0, 1, 2}
    assert site.rows("SELECT count(*) FROM tokens") == [(site.pipeline.status().tokens,)]
    site.pipeline.trainer.add_labels(LabelledMessage(message, None) for message in messages)
    assert site.rows("SELECT * FROM tokens") == site.rows("SELECT * FROM steps") == []
    with site.writer() as writer:
        assert not writer.model.table.sums.any()
        assert writer.model.learned == (0, 0)


def test_learning_and_forgetting_restores_the_counts(site):
    site.pipeline.trainer.add_labels(founding())
    before = site.rows("SELECT key, spam, ham FROM tokens")
    site.pipeline.trainer.add_labels([LabelledMessage(newsletter(0), Label.SPAM)])
    assert site.rows("SELECT key, spam, ham FROM tokens") != before
    site.pipeline.trainer.add_labels([LabelledMessage(newsletter(0), None)])
    assert site.rows("SELECT key, spam, ham FROM tokens") == before


def test_the_mirror_is_only_a_cache(site):
    site.pipeline.trainer.add_labels(
        [*founding(), LabelledMessage(newsletter(0), Label.SPAM, "ann", Source.MOVE)]
    )
    before = [site.pipeline.check(newsletter(1), user) for user in ("", "ann", "bob")]
    os.truncate(site.files.model_file, 5000)
    assert [site.pipeline.check(newsletter(1), user) for user in ("", "ann", "bob")] == before


def test_a_label_outlives_a_writer_that_dies_before_it_has_saved(site):
    site.pipeline.trainer.add_labels(founding())
    teaching = site.pipeline.trainer.pack_label(LabelledMessage(ham(100), Label.SPAM))
    if not (child := os.fork()):
        with site.writer() as writer:
            writer.add_labels([teaching])
            writer.train()
            os._exit(0)
    os.waitpid(child, 0)
    assert tagged(site.pipeline, ham(100))
    site.pipeline.trainer.add_labels([])
    assert (site.pipeline.status().spam, site.rows("SELECT * FROM changes")) == (31, [])


def test_counts_of_another_recipe_are_learned_again(site):
    site.pipeline.trainer.add_labels(founding())
    site.rows("UPDATE site SET recipe = 'old', edition = 0")
    site.rows("UPDATE tokens SET spam = ham, ham = spam, z = -z")
    assert tagged(site.pipeline, spam(100))


def test_the_ledger_is_bounded_and_keeps_a_quiet_users_mail(site):
    site.settings = replace(site.settings, retention=Retention(learned_messages=100))
    site.pipeline.trainer.add_labels(founding(2, "quiet"))
    site.pipeline.trainer.add_labels(
        LabelledMessage(spam(number), Label.SPAM, "busy") for number in range(100, 250)
    )
    kept = "SELECT user, count(*) FROM labels WHERE NOT retired GROUP BY user ORDER BY user"
    assert site.rows(kept) == [("busy", 99), ("quiet", 4)]
    assert site.rows("SELECT count(*) FROM steps") == [(103,)]


def test_once_damage_has_shown_nothing_is_written_until_it_is_put_right(site):
    site.pipeline.trainer.add_labels(founding(2))
    [(root,)] = site.rows("SELECT rootpage FROM sqlite_master WHERE name = 'former_labels'")
    site.finish()
    sound = site.files.database.read_bytes()
    damaged = sound[: (root - 1) * 4096] + b"\xff" * 4096 + sound[root * 4096 :]
    site.files.database.write_bytes(damaged)
    with pytest.raises(StoreError, match="left as it is"), site.writer() as writer:
        writer.undo(Undo("ann", erase=True))
    with pytest.raises(StoreError, match="left as it is"):
        site.pipeline.trainer.add_labels(founding(3))
    with pytest.raises(StoreError, match="left as it is"):
        site.pipeline.status()
    assert site.files.database.read_bytes() == damaged
    assert not site.files.model_file.exists()
    site.files.database.write_bytes(sound)
    site.pipeline.trainer.add_labels(founding(3))
    assert not site.files.damage_note.exists()


def test_a_stored_message_that_has_rotted_is_named_as_the_cause(site):
    site.pipeline.trainer.add_labels(founding(2))
    site.rows("UPDATE messages SET excerpt = x'00'")
    with pytest.raises(StoreError, match="stored message is damaged"):
        site.pipeline.trainer.add_labels([LabelledMessage(ham(100), Label.HAM), *founding(12)])


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda site: site.rows("PRAGMA user_version = 99"), "newer pyspamd"),
        (lambda site: site.rows("PRAGMA application_id = 1"), "another program"),
        (lambda site: site.files.database.write_bytes(b"x" * 5000), "left as it is"),
    ],
)
def test_a_database_that_is_not_ours_to_write_is_left_alone(site, spoil, said):
    site.pipeline.trainer.add_labels(founding(2))
    site.finish()
    spoil(site)
    before = site.files.database.read_bytes()
    with pytest.raises(StoreError, match=said):
        site.pipeline.trainer.add_labels(founding(3))
    assert site.files.database.read_bytes() == before


@pytest.mark.parametrize("dies", [False, True])
def test_a_save_in_slices_allows_lessons_meanwhile_and_a_crash(site, monkeypatch, dies):
    monkeypatch.setattr(counts, "_ROWS_AT_ONCE", 100)
    monkeypatch.setattr(model_updater, "_LARGE_BATCH", 10**9)
    site.pipeline.trainer.add_labels(founding(5))
    labels = [
        site.pipeline.trainer.pack_label(LabelledMessage(newsletter(n), Label.SPAM))
        for n in range(4)
    ]
    site.finish()
    if not (child := os.fork()):
        with site.writer() as writer:
            for teaching in labels:
                writer.add_labels([teaching])
                writer.train()
                writer.save_some()
            while not dies and writer.save_some():
                pass
            os._exit(0)
    os.waitpid(child, 0)
    assert (site.rows("SELECT recipe FROM site") == [("",)]) == dies
    site.pipeline.trainer.add_labels([])
    assert site.pipeline.status().spam == 9
    site.pipeline.trainer.add_labels(
        LabelledMessage(kind(n), None) for kind in (ham, spam, newsletter) for n in range(5)
    )
    assert site.rows("SELECT * FROM tokens") == []


def test_history_expires_in_slices(site):
    arrivals = [site.history_record(ham(number), "ann@example.org") for number in range(10)]
    site.settings = replace(site.settings, retention=Retention(history_days=0))
    with site.writer() as writer:
        writer.record(arrivals)
        assert writer.expire(4) and site.rows("SELECT count(*) FROM deliveries") == [(6,)]
        while writer.expire(4):
            pass
        assert (
            site.rows(
                "SELECT id FROM deliveries UNION SELECT id FROM messages WHERE excerpt NOT NULL"
            )
            == []
        )


def test_past_its_size_the_model_lets_go_of_messages_and_the_rows_follow(site, monkeypatch):
    monkeypatch.setattr(learner, "_KEPT_ANYWAY", 10)
    site.settings = replace(site.settings, retention=Retention(model_megabytes=4))

    def wordy(kind, number):
        rng = random.Random(f"{kind.__name__}{number}")
        return kind(number) + b" ".join(b"%x" % rng.getrandbits(24) for _ in range(600))

    for start, end in ((0, 60), (60, 70)):
        site.pipeline.trainer.add_labels(
            LabelledMessage(wordy(kind, number), label)
            for number in range(start, end)
            for kind, label in ((ham, Label.HAM), (spam, Label.SPAM))
        )
        assert site.files.model_file.stat().st_size <= 4_000_000
    status = site.pipeline.status()
    assert 20 < status.ham + status.spam < 100
    assert site.rows("SELECT count(*) FROM tokens") == [(status.tokens,)]
    assert tagged(site.pipeline, spam(100)) and not tagged(site.pipeline, ham(100))


def test_private_lessons_do_not_push_out_what_everyone_shares(site, monkeypatch):
    monkeypatch.setattr(learner, "_KEPT_ANYWAY", 10)
    site.settings = replace(site.settings, retention=Retention(model_megabytes=4))
    rng = random.Random(0)
    site.pipeline.trainer.add_labels(
        [*founding(), LabelledMessage(spam(99), Label.HAM, "ann", Source.MOVE)]
    )
    wordy = (
        ham(number) + b" ".join(b"%x" % rng.getrandbits(24) for _ in range(600))
        for number in range(100, 150)
    )
    site.pipeline.trainer.add_labels(
        LabelledMessage(message, Label.SPAM, "mal", Source.MOVE) for message in wordy
    )
    assert site.files.model_file.stat().st_size <= 4_000_000
    status = site.pipeline.status()
    assert status.ham >= 30 and status.spam >= 30
    assert site.rows("SELECT scope FROM steps WHERE user = 'ann'") == [(1,)]


def test_a_retired_label_is_learned_again_once_there_is_room(site):
    site.settings = replace(site.settings, retention=Retention(learned_messages=100))
    good = [LabelledMessage(ham(number), Label.HAM) for number in range(10)]
    site.pipeline.trainer.add_labels(good)
    site.pipeline.trainer.add_labels(
        LabelledMessage(spam(number), Label.HAM) for number in range(100)
    )
    assert site.pipeline.trainer.add_labels(good) == {LabelOutcome.KNOWN: 10}
    site.pipeline.trainer.add_labels(LabelledMessage(spam(number), None) for number in range(100))
    assert site.pipeline.trainer.add_labels(good) == {LabelOutcome.LEARNED: 10}
    assert site.pipeline.status().ham == 10


def test_where_floors_exceed_the_bound_not_every_lesson_searches_the_ledger(site, monkeypatch):
    site.settings = replace(site.settings, retention=Retention(learned_messages=100))
    site.pipeline.trainer.add_labels(
        LabelledMessage(ham(number), Label.HAM, f"user{number % 2}") for number in range(110)
    )
    searches, retire = [], ledger.retire_oldest
    monkeypatch.setattr(ledger, "retire_oldest", lambda *all: searches.append(1) or retire(*all))
    labels = [
        site.pipeline.trainer.pack_label(LabelledMessage(spam(number), Label.SPAM))
        for number in range(5)
    ]
    with site.writer() as writer:
        for teaching in labels:
            writer.add_labels([teaching])
            writer.train()
    assert len(searches) == 1


@pytest.mark.parametrize("count", [1, 30])
def test_labels_are_still_learned_after_an_interrupt_while_they_are_read(site, monkeypatch, count):
    def interrupt(cases):
        raise KeyboardInterrupt

    site.pipeline.trainer.add_labels(founding(5))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_updater, "_mixed", interrupt)
        site.pipeline.trainer.add_labels(
            LabelledMessage(spam(100 + number), Label.SPAM) for number in range(count)
        )
    site.pipeline.trainer.add_labels([])
    assert site.pipeline.status().spam == 5 + count


def test_precedents_do_not_push_out_what_everyone_shares(site, monkeypatch):
    monkeypatch.setattr(learner, "_KEPT_ANYWAY", 10)
    monkeypatch.setattr(model_updater, "_LARGE_BATCH", 10**9)
    monkeypatch.setattr(Model, "tokens_in", lambda size: 10_000)
    rng = random.Random(0)
    reports = [
        written(
            "a@example.com", "win", " ".join(f"{rng.getrandbits(24):x}" for _ in range(40)), number
        )
        for number in range(200)
    ]
    site.pipeline.trainer.add_labels(founding(10))
    site.pipeline.trainer.add_labels(
        LabelledMessage(report, Label.SPAM, "ann") for report in reports
    )
    status = site.pipeline.status()
    assert status.tokens <= 10_000 and status.ham + status.spam > 15
    assert tagged(site.pipeline, reports[0], "ann")
    assert {taught.effect for taught in site.pipeline.queries.labels(Query())} >= {"noted"}
    site.pipeline.trainer.undo(Undo())
    assert site.rows("SELECT * FROM tokens") == []


def test_labels_past_the_bound_are_never_learned(site, monkeypatch):
    site.settings = replace(site.settings, retention=Retention(learned_messages=100))
    placed = []
    monkeypatch.setattr(learner.Learner, "hold", lambda _, message, *rest: placed.append(message))
    site.pipeline.trainer.add_labels(
        LabelledMessage(spam(number), Label.SPAM) for number in range(300)
    )
    assert sorted(placed) == list(range(202, 301))
