import subprocess
import sys

import pytest

from bench.accuracy import padding, tables, trials
from spamd.evaluation.feedback import Feedback
from spamd.mail.read import read_excerpt
from testkit import ablation, letters
from testkit.streams import write_stream


def test_every_section_has_a_row_for_each_corpus(tmp_path):
    for name in ("first", "second"):
        write_stream(tmp_path / name, "hs" * 20)
    words = ["--filters", "pyspamd", "--modes", "noisy", "--parts", "words,opening"]
    command = [sys.executable, "-m", "bench.accuracy.replays", tmp_path, *words]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sections = out.split("## ")[1:]
    assert len(sections) == len(tables.SECTIONS)
    assert all("| first |" in section and "| second |" in section for section in sections)


@pytest.mark.parametrize("part", ablation.SCORER_PARTS)
def test_each_switch_still_names_a_part_of_the_model(tmp_path, part):
    write_stream(tmp_path / "mail", "hs" * 3)
    with ablation.without(part):
        assert trials.ours(tmp_path / "mail", Feedback.FULL).unscored.sum() == 2


def test_a_family_that_is_taken_out_changes_the_scores_and_then_comes_back(tmp_path):
    write_stream(tmp_path / "mail", "hs" * 5)
    before, without, after = (
        trials.ours(tmp_path / "mail", Feedback.FULL, part).log_odds for part in ("", "pairs", "")
    )
    assert without != pytest.approx(before, abs=0.01)
    assert after == pytest.approx(before, abs=0.01)


def test_a_failing_filter_stops_the_bench(tmp_path, monkeypatch):
    write_stream(tmp_path / "mail", "hs")
    monkeypatch.setattr("spamd.pipeline.ScoredMessage", None)
    with pytest.raises(RuntimeError, match=r"failed on .*0\.eml"):
        trials.ours(tmp_path / "mail", Feedback.FULL)


@pytest.mark.parametrize("hide", [False, True])
def test_padding_lands_where_it_is_meant_to(hide):
    spam = letters.spam()
    excerpt = read_excerpt(padding.pad(spam, "choir rota", hide))
    assert ("choir rota" in excerpt.hidden, "choir rota" in excerpt.text) == (hide, not hide)
    assert excerpt.text.split()[:40] == read_excerpt(spam).text.split()
