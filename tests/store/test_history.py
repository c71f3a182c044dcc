import json
import re
import time

import numpy as np
import pytest
from msgspec.structs import replace

from spamd.cli.app import run
from spamd.config import Retention
from spamd.config.settings import Users
from spamd.errors import NoInputError
from spamd.mail.read import read_message
from spamd.model.labels import Label, Source
from spamd.model.overrides import owner_key
from spamd.policy.order import GTUBE
from spamd.store.queries.search import Query, terms_of
from spamd.store.records import Undo, pack
from spamd.tokens.tokeniser import tokenise
from spamd.types import LabelledMessage
from testkit.letters import ham, spam
from testkit.post import founding, newsletter, tagged, written
from testkit.sites import Host

SECRET = written("clinic@example.com", "Größe of the results", "your xylograph came back clear")


@pytest.fixture
def pyspamd(site, capsys, tmp_path):
    (config := tmp_path / "site.yaml").write_text("database: mail.db\n")
    site.pipeline.trainer.add_labels(founding())
    return lambda *words: (run(["--config", str(config), *words]), capsys.readouterr().out)


def on_disk(site):
    return b"".join(path.read_bytes() for path in site.files.database.parent.glob("mail.db*"))


def later(monkeypatch, days):
    then = time.time() + days * 86400
    monkeypatch.setattr(time, "time", lambda: then)


def test_a_message_is_found_by_each_thing_known_of_it(site, pyspamd):
    site.deliver(spam(100), "ann@example.org")
    id = site.deliver(SECRET, "Bob+x@example.org")
    assert pyspamd("train", "--user", "bob@example.org", "--spam", id)[0] == 0
    for search in (
        [id.upper()],
        ["--subject", "GRÖSSE"],
        ["--recipient", "bob+"],
        ["--user", "BOB+y@example.org"],
        ["--sender", "sender@", "--since", "1h", "--limit", "1"],
    ):
        [line] = pyspamd("history", "--json", *search)[1].splitlines()
        found = json.loads(line)
        assert (found["id"], found["labels"][0]["user"]) == (id, "bob@example.org")
    for search in (["--until", "2020-01-01"], ["--subject", "%"], ["--sender", "\udcff' OR 1"]):
        assert pyspamd("history", *search) == (0, "")
    assert "spam by bob@example.org (command, private)" in pyspamd("history", id)[1]
    assert pyspamd("history", "--labels", "--user", "bob@example.org")[1].endswith("results\n")
    assert pyspamd("history", "zzzzzzzzzzzz")[0] == 66
    assert pyspamd("history", "--since", "last tuesday")[0] == 64


def test_a_long_history_is_listed_whole_and_in_order(site, pyspamd, monkeypatch):
    monkeypatch.setattr("spamd.store.queries.stored._ENTRIES_AT_ONCE", 2)
    ids = [site.deliver(spam(100 + number), "ann@example.org") for number in range(5)]
    for limit, expected in (("0", ids), ("3", ids[2:])):
        lines = pyspamd("history", "--json", "--limit", limit)[1].splitlines()
        assert [json.loads(line)["id"] for line in lines] == expected


def test_a_subject_cannot_drive_the_terminal(site, pyspamd):
    site.deliver(written("a@example.com", "=?utf-8?q?hi=1B[2J?=", "x"), "a\x1b@example.org")
    assert "\x1b" not in pyspamd("history")[1]


def test_text_expires_and_then_the_record(site, monkeypatch):
    id = site.deliver(SECRET, "bob@example.org")
    assert site.pipeline.queries.recall(id).excerpt.text.startswith("your xylograph")
    later(monkeypatch, 15)
    site.pipeline.trainer.add_labels([])
    with pytest.raises(NoInputError, match="text is not kept"):
        site.pipeline.queries.recall(id)
    assert pack(read_message(SECRET)[1]) not in on_disk(site)
    later(monkeypatch, 76)
    site.pipeline.trainer.add_labels([])
    assert site.pipeline.queries.history(Query()) == []


@pytest.mark.parametrize(
    "settings",
    [
        {"retention": Retention(text_days=0)},
        {"retention": Retention(history_days=0)},
        {"users": Users(opt_out=("bob@example.org",))},
    ],
)
def test_a_site_or_a_user_can_have_no_text_kept(site, settings):
    site.settings = replace(site.settings, **settings)
    site.deliver(SECRET, "bob@example.org", *["ann@example.org"] * ("users" in settings))
    if "users" in settings:
        assert b"bob@" not in on_disk(site)
    else:
        assert b"results" not in on_disk(site)
        assert pack(read_message(SECRET)[1]) not in on_disk(site)


def test_undo_since_a_time_brings_back_what_was_replaced(site, monkeypatch):
    site.pipeline.trainer.add_labels(founding())
    for message in (ham(0), spam(0)):  # or their text would go with their labels
        site.deliver(message, "bob@example.org")
    later(monkeypatch, 1)
    site.pipeline.trainer.add_labels(
        [
            LabelledMessage(ham(0), Label.SPAM),
            LabelledMessage(spam(0), None),
            LabelledMessage(newsletter(0), Label.SPAM),
        ]
    )
    site.pipeline.trainer.add_labels([LabelledMessage(ham(0), None)])
    assert site.pipeline.trainer.undo(Undo(since=time.time() - 60)) == 3
    labels = [site.pipeline.explain(one).label for one in (ham(0), spam(0), newsletter(0))]
    assert labels == [Label.HAM, Label.SPAM, None]
    assert (site.pipeline.status().ham, site.pipeline.status().spam) == (30, 30)


def test_undo_takes_one_user_or_everything_and_asks_first(site, pyspamd):
    site.pipeline.trainer.add_labels(
        LabelledMessage(ham(n), Label.SPAM, user, Source.MOVE) for n, user in ((100, "ann"),)
    )
    site.pipeline.trainer.add_labels([LabelledMessage(spam(100), Label.HAM, "bob", Source.MOVE)])
    assert pyspamd("undo", "--user", "ann")[0] == pyspamd("undo", "--yes")[0] == 64
    assert tagged(site.pipeline, ham(100), "ann")
    assert pyspamd("undo", "--user", "Ann", "--yes") == (0, "Undid 1 labels.\n")
    assert not tagged(site.pipeline, ham(100), "ann")
    assert not tagged(site.pipeline, spam(100), "bob")
    assert pyspamd("undo", "--all", "--yes") == (0, "Undid 61 labels.\n")
    assert site.pipeline.status().tokens == 0


def test_erasing_a_user_reaches_every_file(site, pyspamd):
    secret = site.deliver(SECRET, "zelda@example.org")
    both = site.deliver(newsletter(0), "zelda@example.org", "ann@example.org")
    for label in (Label.SPAM, Label.HAM):
        site.pipeline.trainer.add_labels(
            [LabelledMessage(SECRET, label, "zelda"), LabelledMessage(ham(99), label, "zelda")]
        )
    site.pipeline.trainer.add_labels([LabelledMessage(SECRET, Label.HAM, "zelda@example.org")])
    identity, excerpt = read_message(SECRET)[0], site.pipeline.queries.recall(secret).excerpt
    with site.writer() as writer:
        model = writer.model
        keys = tokenise(excerpt, model.salt).keys
        keys = np.concatenate([keys, keys ^ owner_key(model.salt, "zelda")])
        only_here = keys[model.table.look_up(keys)[:, :2].sum(axis=1) == 1]
    traces = [b"zelda", b"results", identity, pack(excerpt), *map(np.int64.tobytes, only_here[:9])]
    assert len(traces) > 4 and all(trace in on_disk(site) for trace in traces)
    assert pyspamd("erase", "--yes", "Zelda@example.org")[0] == 0
    assert [trace for trace in traces if trace in on_disk(site)] == []
    assert site.pipeline.queries.recall(both)


@pytest.mark.parametrize("command", [["erase"], ["undo", "--user"]])
def test_one_who_has_left_is_not_taken_for_the_heir_to_their_address(
    site, pyspamd, tmp_path, command
):
    site.pipeline.trainer.add_labels([LabelledMessage(SECRET, Label.HAM, "zelda@example.org")])
    site.pipeline.trainer.add_labels([LabelledMessage(ham(100), Label.SPAM, "bob@example.org")])
    with (tmp_path / "site.yaml").open("a") as config:
        config.write("users: {aliases: {zelda@example.org: bob@example.org}}\n")
    for _ in range(2):
        assert pyspamd(*command, "Zelda+x@example.org", "--yes")[0] == 0
        assert site.rows("SELECT user FROM labels WHERE user != ''") == [("bob@example.org",)]


def test_an_empty_user_does_not_undo_the_sites_labels(site, pyspamd):
    assert pyspamd("undo", "--user", "", "--yes")[0] == 64
    assert site.pipeline.status().ham == 30


def test_a_login_is_not_erased_with_its_namesake_in_another_domain(site, pyspamd, tmp_path):
    site.pipeline.trainer.add_labels([LabelledMessage(SECRET, Label.HAM, "bob")])
    with (tmp_path / "site.yaml").open("a") as config:
        config.write("users: {domain: example.org}\n")
    assert "0 labels" in pyspamd("erase", "--yes", "bob@example.net")[1]
    assert "1 label," in pyspamd("erase", "--yes", "bob@example.org")[1]


def test_an_id_is_explained_as_its_recipient_sees_it(site, pyspamd):
    site.pipeline.trainer.add_labels([LabelledMessage(spam(100), Label.SPAM, "ann@example.org")])
    site.pipeline.trainer.add_labels(
        [LabelledMessage(ham(100), Label.SPAM, "bob@example.org", Source.MOVE)]
    )
    id = site.deliver(ham(100), "bob@example.org")
    assert f"{id} for bob@example.org, now: spam\n" in pyspamd("explain", id)[1]
    assert ", now: ham\n" in pyspamd("explain", "--user", "ann@example.org", id)[1]


class TestSearch:
    @pytest.fixture(params=["indexed", "not yet indexed"])
    def found(self, tmp_path, request):
        site = Host(tmp_path, users=Users(aliases={"sales@example.org": "bob@example.org"}))
        first = written('"Zoë Müller" <zoe@shop.example>', "Your overdue invoice", "One", 1)
        second = written("news@club.example", "𝐅𝐫𝐞𝐞 café: invoice overdue", GTUBE, 2)
        ids = [site.deliver(first, "sales@example.org"), site.deliver(second, "ann@example.org")]
        assert site.rows("SELECT count(*) FROM search") == [(2,)]
        if request.param != "indexed":
            site.rows("UPDATE deliveries SET seconds = 1")

        def found(text="", **fields):
            query = Query(terms=terms_of(text.format(*ids)), **fields)
            return [ids.index(one.delivery.id) for one in site.pipeline.queries.history(query)]

        return found

    def test_by_what_the_user_sees(self, found):
        assert found(sender="zoe@shop") == found(sender="zoe muller") == found("MÜLLER") == [0]
        assert found("free cafe") == found(subject="FREE") == [1]
        assert found("nowhere") == found(subject="zoe") == []

    def test_by_an_alias_or_its_owner(self, found):
        assert found(recipient="sales") == found(recipient="bob@") == [0]

    def test_by_phrase(self, found):
        assert found("overdue invoice") == [0, 1]
        assert found('"overdue invoice"') == found("“overdue invoice”") == [0]

    def test_by_pasted_id_or_verdict(self, found):
        assert found("id={1};") == found("spam; probability=1; id={1}; seal=x") == [1]
        assert found("invoice", verdict="spam") == [1]


@pytest.mark.parametrize("way", ["erase", "expiry"])
def test_what_leaves_the_history_leaves_the_search_index(site, way):
    site.deliver(written("Quixote <q@example.net>", "Zygzwq", "Text"), "bob@example.org")
    site.finish()
    assert b"zygzwq" in site.bytes_on_disk() and b"gzw" in site.bytes_on_disk()
    if way == "erase":
        site.pipeline.trainer.undo(Undo("bob@example.org", erase=True))
    else:
        site.rows("UPDATE deliveries SET time = 1")
        site.rows("UPDATE messages SET seen = 1")
        site.caught_up()
    site.finish()
    assert not re.search(rb"(?i)gzw|quixote", site.bytes_on_disk())
