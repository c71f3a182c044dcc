"""Bounds on real mail. These are collected only where testkit/corpora.py finds the corpora."""

from pathlib import Path

import pytest

from spamd.config import Settings
from spamd.evaluation.index import read_index
from spamd.evaluation.measures import one_minus_roca
from spamd.evaluation.replay import empty_pipeline, replay
from spamd.evaluation.streams import from_files
from spamd.model.labels import Label
from spamd.types import LabelledMessage
from testkit import corpora
from testkit.post import in_memory


def read(name, folder, most=2000):
    return list(from_files(read_index(corpora.unpacked(name, folder))[:most]).messages)


@pytest.mark.parametrize(
    ("name", "ranking", "cost"), [("enron2", 0.0016, 120), ("modern-shared", 0.018, 60)]
)
def test_a_replay_without_the_starter_which_has_seen_this_mail(tmp_path, name, ranking, cost):
    results = replay(
        empty_pipeline(Settings(database=Path("unused"), starter=False)), read(name, tmp_path)
    )
    assert one_minus_roca(results.is_spam, results.log_odds).value < ranking
    assert (
        9 * sum(results.tagged & ~results.is_spam) + sum(results.is_spam & ~results.tagged) < cost
    )


def test_five_spams_and_five_list_messages_do_not_turn_it_against_other_mail(tmp_path):
    modern, listed = read("modern-shared", tmp_path), read("csdmc", tmp_path)
    ham, spam = ([one for one in modern if one.label is label] for label in Label)
    first = spam[:5] + [one for one in listed if one.label is Label.HAM][:5]
    pipeline = in_memory(LabelledMessage(one.parsed, one.label) for one in first)
    assert sum(pipeline.check(one.parsed).tagged for one in ham) <= 3
    assert sum(pipeline.check(one.parsed).tagged for one in spam[5:]) > 105
