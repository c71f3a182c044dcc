"""Bounds that a worse scorer or learner fails."""

from functools import cache
from pathlib import Path

import pytest

from spamd.config import Settings
from spamd.evaluation.feedback import Feedback
from spamd.evaluation.measures import one_minus_roca
from spamd.evaluation.replay import empty_pipeline, replay
from testkit import ablation, overlapping

WORST_RANKING = 0.015


@cache
def replayed(feedback=Feedback.FULL, without=""):
    with ablation.without(without), empty_pipeline(Settings(database=Path("unused"))) as pipeline:
        return replay(pipeline, overlapping.stream(900), feedback)[450:]


def ranking(results):
    return one_minus_roca(results.is_spam, results.log_odds).value


def missed(results):
    return 1 - results.tagged[results.is_spam].mean()


def test_it_tells_apart_classes_that_share_all_their_words():
    results = replayed()
    assert ranking(results) < WORST_RANKING and missed(results) < 0.5
    assert results.tagged[~results.is_spam].mean() < 0.02


@pytest.mark.parametrize("part", ["surprise", "calibration"])
def test_a_worse_scorer_fails_that(part):
    assert ranking(replayed(without=part)) > WORST_RANKING


def test_reports_of_mistakes_are_enough():
    assert (
        missed(replayed(Feedback.MISTAKES)) < 0.5 < missed(replayed(Feedback.MISTAKES, "presuming"))
    )
