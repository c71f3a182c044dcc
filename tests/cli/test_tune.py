import json
import sqlite3
import time
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import pytest

from spamd.config import load_settings
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.types import Envelope, LabelledMessage
from testkit import letters
from testkit.daemon import Daemon
from testkit.streams import write_stream

MARKUP = "</h3><script>alert(1)</script><img src=//example.com/x> &amp;"


def figures(pyspamd, *words):
    result = pyspamd("tune", "--json", *words)
    assert (result.status, result.err) == (0, "")
    return json.loads(result.out)


def row_for(found, tagged_ham):
    return next(row for row in found["tagging"] if row["tagged_ham"] == tagged_ham)


def stream():
    """Two good messages an hour apart, then a spam. One of the good ones reads like spam."""
    odd = letters.spam(1000).replace(b"Subject: ", f"Subject: {MARKUP} ".encode())
    return write_stream("mail", "hhs" * 135, {300: odd})


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_a_table_of_no_refusals_comes_with_its_reason(pyspamd):
    out = pyspamd("tune", stream()).out
    assert "Nothing is refused until 1,000 good messages have been learned." in out


def test_the_figures_are_what_evaluate_finds_at_those_costs(pyspamd):
    index = stream()
    found = figures(pyspamd, index)
    assert (found["warm_up"], found["ham"], found["spam"]) == (90, 210, 105)
    assert found["volume"]["spam"] == pytest.approx(7 * 24 / 3, 0.02)
    Path("site.yaml").write_text("costs: {tagged_ham: 99}")
    pyspamd("evaluate", index, "--results", "out")
    later = [line.split()[::2] for line in Path("out").read_text().splitlines()[90:]]
    row = row_for(found, 99)
    assert row["ham_tagged"]["count"] == later.count(["ham", "spam"])
    assert row["spam_missed"]["count"] == later.count(["spam", "ham"])
    assert row_for(found, 1)["ham_tagged"]["count"] == 1


def test_write_sets_the_budgets_costs_and_a_second_run_changes_nothing(pyspamd):
    text = "# ours\ndatabase: site/mail.db\ncosts:\n  tagged_ham: 9  # chosen in May\n"
    Path("site.yaml").write_text(text)
    words = "tune", stream(), "--budget", "1/20", "--write"
    assert "Changed tagged_ham from 9 to 1 in" in pyspamd(*words).out
    assert "has those costs already" in pyspamd(*words).out
    assert Path("site.yaml").read_text() == text.replace("9", "1")
    assert not Path("site").exists()


def test_a_guess_is_never_written(pyspamd):
    result = pyspamd("tune", stream(), "--write")
    assert "Too little mail to tell which costs" in result.out
    assert (result.status, "left as it is" in result.err) == (65, True)
    assert Path("site.yaml").read_text() == "database: site/mail.db\n"


def test_the_report_stands_alone_and_mail_in_it_is_only_text(pyspamd):
    Path("site.yaml").write_text("costs: {tagged_ham: 1}")
    assert pyspamd("tune", stream(), "--report", "out.html").status == 0
    page = Page("out.html")
    assert [given["aria-label"] for tag, given in page.tags if tag == "svg"] == [
        "ROC curve",
        "Cost curve",
        "Scores",
        "Reliability",
        "Learning curve",
    ]
    assert MARKUP in page.text and "mail/300.eml" in page.text and "For spam" in page.text
    assert not any(tag == "script" or {"src", "href"} & set(given) for tag, given in page.tags)
    assert not any("nan" in value for _, given in page.tags for value in given.values())
    assert Path("out.html").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("labels", ["h", "hs" * 5, "hs" * 31, "h" * 60 + "s" * 60])
def test_too_little_mail(pyspamd, labels):
    result = pyspamd("tune", write_stream("mail", labels), "--report", "out.html")
    assert result.status == 0
    for text in (result.out, Page("out.html").text):
        assert "too little mail to tell" in text and "set tagged_ham" not in text


def test_a_folder_of_each_class_is_replayed_mixed_and_the_database_is_only_read(pyspamd):
    with Pipeline(load_settings()) as pipeline:
        pipeline.trainer.add_labels(
            LabelledMessage(letters.spam(n), Label.SPAM) for n in range(140)
        )
        pipeline.trainer.add_labels(LabelledMessage(letters.ham(n), Label.HAM) for n in range(140))
    before = Path("site/mail.db").read_bytes()
    found = figures(pyspamd)
    assert (found["ham"], found["spam"], found["notes"]) == (110, 110, [])
    assert row_for(found, 1)["spam_missed"]["count"] == 0
    assert Path("site/mail.db").read_bytes() == before


def test_a_running_site_is_measured_on_all_its_mail_not_just_the_corrections(pyspamd, tmp_path):
    envelope = Envelope(recipients=("ann@example.org", "bob@example.org"))
    rescued = [letters.spam(n) for n in (500, 501)]
    mail = [kind(n) for n in range(100, 220) for kind in (letters.ham, letters.spam)] + rescued
    settings = {"database": "site/mail.db", "costs": {"tagged_ham": 1}}
    daemon = Daemon(tmp_path, "maildir:Maildir", **settings)
    daemon.train(map(letters.ham, range(40)), map(letters.spam, range(40)))
    with daemon, Pipeline(load_settings(daemon.config)) as pipeline:
        for message in mail:
            pipeline.record(pipeline.decide(envelope, message), "delivered")
        pipeline.trainer.add_labels(
            LabelledMessage(message, Label.HAM, "ann", Source.MOVE) for message in rescued
        )
        pipeline.trainer.add_labels(
            LabelledMessage(message, Label.SPAM, "bob", Source.FILTER) for message in rescued
        )

    fresh = figures(pyspamd)  # nobody has had time to notice a mistake
    assert (fresh["replayed"], fresh["warm_up"] + fresh["ham"] + fresh["spam"]) == (True, 80)
    assert "Left out 2 messages" in fresh["notes"][0]

    with closing(sqlite3.connect("site/mail.db")) as db, db:  # two weeks pass
        db.execute("UPDATE deliveries SET time = ? + message * 3600", [time.time() - 20 * 86400])
    found = figures(pyspamd, "--report", "out.html")
    assert (found["replayed"], found["ham"], found["spam"]) == (False, 122, 120)
    assert row_for(found, 1)["ham_tagged"]["count"] == 2
    assert found["volume"]["spam"] == pytest.approx(7 * 12, 0.05)
    assert "Nobody labelled 240" in found["notes"][0]
    assert "Nobody labelled 240" in Page("out.html").text
    assert "only if people rescue" in pyspamd("tune", "--budget", "1/20").out
    assert figures(pyspamd, "--replay")["replayed"]

    with Pipeline(load_settings()) as pipeline:
        pipeline.trainer.add_labels(LabelledMessage(message, None) for message in rescued)
    assert figures(pyspamd)["replayed"], "a history that nobody corrects shows no mistakes"


@pytest.mark.parametrize(
    ("words", "status", "error"),
    [
        ("", 66, "holds no labelled mail"),
        ("mail --budget 1000", 64, "like 1/1000"),
        ("mail --per-week 0", 64, "--per-week"),
        ("mail --report site.yaml", 64, "overwrite"),
        ("mail --report gone/out.html", 64, "not a folder"),
        ("--spam spam.mbox", 64, "both --ham and --spam"),
    ],
)
def test_slips(pyspamd, words, status, error):
    write_stream("mail", "hs")
    result = pyspamd("tune", *words.split())
    assert (result.status, result.out) == (status, "")
    assert error in result.err
    assert not Path("site").exists()


def test_write_needs_a_file(pyspamd, monkeypatch, tmp_path):
    monkeypatch.delenv("PYSPAMD_CONFIG")
    monkeypatch.setattr("spamd.config.places.SYSTEM_CONFIG", tmp_path / "etc/pyspamd.yaml")
    result = pyspamd("tune", write_stream("mail", "hs"), "--write")
    assert (result.status, "pyspamd init" in result.err) == (78, True)
