import json
from pathlib import Path

import pytest

from spamd.evaluation.feedback import Feedback
from testkit import letters
from testkit.streams import write_stream


def figures(pyspamd, *words):
    result = pyspamd("evaluate", "--json", *words)
    assert (result.status, result.err) == (0, "")
    return json.loads(result.out)


def results():
    return [line.split() for line in Path("out").read_text().splitlines()]


def test_results_follow_the_index_and_agree_with_the_figures(pyspamd):
    index = write_stream("mail", "hhs" * 40, {99: letters.spam(1000)})
    found = figures(pyspamd, index, "--results", "out")
    rows = results()
    assert [label for label, _, _ in rows] == ["ham", "ham", "spam"] * 40
    assert rows[99][::2] == ["ham", "spam"], "a message is scored before it is learned"
    assert (found["ham"], found["spam"], found["ham_tagged"]) == (80, 40, 1)
    assert found["spam_missed"] == sum(row[::2] == ["spam", "ham"] for row in rows) < 20
    assert found["cost"] == 9 + found["spam_missed"]
    ham, spam = ([float(row[1]) for row in rows if row[0] == kind] for kind in ("ham", "spam"))
    wrong = sum((h > s) + (h == s) / 2 for h in ham for s in spam)
    assert found["one_minus_roca"]["value"] == pytest.approx(wrong / (80 * 40))


def test_the_text_says_what_is_too_few_to_tell(pyspamd):
    out = pyspamd("evaluate", write_stream("mail", "hs" * 30)).out
    assert out.startswith("Replayed 30 ham and 30 spam, with full feedback.")
    assert "too few to tell: needs 1,000 ham" in out
    assert "only a new filter's start" in out


def test_the_sites_own_learning_is_neither_read_nor_changed(pyspamd):
    index = write_stream("mail", "hs" * 20)
    before = figures(pyspamd, index)
    assert not Path("site").exists()
    pyspamd("train", "--spam", "ham.mbox", "mail", "--ham", "spam.mbox")
    files = {path: path.read_bytes() for path in Path("site").iterdir() if path.is_file()}
    assert figures(pyspamd, index)["cost"] == before["cost"]
    assert {path: path.read_bytes() for path in files} == files


def test_the_configured_costs_set_the_verdicts_even_with_filtering_off(pyspamd):
    Path("site.yaml").write_text("pass_through: true\ncosts: {missed_spam: 9, tagged_ham: 9}")
    found = figures(pyspamd, write_stream("mail", "hs" * 20), "--results", "out")
    assert found["unscored"] < 40
    assert [said == "spam" for _, _, said in results()] == [float(r[1]) > 0 for r in results()]
    assert found["cost"] == 9 * (found["ham_tagged"] + found["spam_missed"])


def test_late_labels_leave_the_filter_untrained_for_longer(pyspamd):
    index = write_stream("mail", "hs" * 120)
    Path("site.yaml").write_text("starter: false")
    unscored = {mode: figures(pyspamd, index, "--feedback", mode)["unscored"] for mode in Feedback}
    assert unscored["full"] == unscored["errors"] < 50 < unscored["delayed"]


def test_mailboxes_in_place_of_an_index(pyspamd):
    Path("mail/adverts").mkdir(parents=True)
    Path("ham.mbox").rename("mail/inbox")
    Path("spam.mbox").rename("mail/adverts/old")
    found = figures(pyspamd, "--ham", "mail", "good.eml", "--spam", "mail/adverts")
    assert (found["ham"], found["spam"]) == (17, 16)


def test_one_class_alone_measures_nothing(pyspamd):
    out = pyspamd("evaluate", write_stream("mail", "h" * 20)).out
    assert "There is no spam here" in out
    assert "1-ROCA" not in out


@pytest.mark.parametrize(
    ("words", "status", "error"),
    [
        ("", 64, "Give an INDEX"),
        ("--ham ham.mbox", 64, "both --ham and --spam"),
        ("mail --ham ham.mbox --spam spam.mbox", 64, "not both"),
        ("mail --feedback some", 64, "'full'"),
        ("mail --results gone/out", 64, "not a folder"),
        ("mail --results mail/index", 64, "overwrite"),
        ("mail --results mail/0.eml", 64, "overwrite"),
        ("mail --results ham.mbox", 64, "overwrite"),
        ("mail --results site.yaml", 64, "overwrite"),
        ("mail --results site/mail.db", 64, "overwrite"),
        ("gone", 66, "No such file"),
        ("ham.mbox", 65, "mailboxes go after --ham and --spam"),
        ("--ham ham.mbox --spam ham.mbox", 65, "both ham and spam"),
    ],
)
def test_slips(trained, words, status, error):
    write_stream("mail", "hs")
    result = trained("evaluate", *words.split())
    assert (result.status, result.out) == (status, "")
    assert error in result.err
