"""The formulas of docs/model.md, worked by hand."""

from math import asinh, log, sqrt, tanh

import numpy as np
import pytest

from spamd.model.scorer import STEP_UNIT, FeatureWeights, overlay, step_for
from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import FAMILIES

Z, Q = 2**14, 2**17


def weights(*places):
    return FeatureWeights(np.array(places, np.int16))


def sums(*rows):
    return np.array(rows, np.int32)


def test_one_token():
    ratio = log(8.3 / 2.3)
    weight = 0.5 * (0.8 + ratio) / (0.015 + sqrt(0.25)) + 3.75 * ratio * (1 + 0.3 * ratio)
    trust = (1.01 / 0.7) ** 0.25 * 10 / 11
    found = weights(Family.HEADERS).score(sums([8, 2, Z // 2, Q // 4]), 10, 10)
    assert found == pytest.approx((15 * asinh(weight / 15) * trust, 1, 1), rel=1e-5)


def test_counts_are_corrected_for_the_size_of_each_class():
    def score(ham, spam):
        return weights(Family.HEADERS).score(sums([10, 10, 0, 0]), ham, spam).score

    assert score(100, 100) == 0
    assert score(1000, 100) > 5 and score(100, 1000) == pytest.approx(-score(1000, 100))


def test_a_label_adds_a_count_and_its_step():
    added = weights(*[Family.HEADERS] * 4).sums_for(False, 2 * STEP_UNIT)
    assert added.tolist() == [[0, 1, -Z, Q]] * 4  # each has the scale 1/2


def test_a_long_text_cannot_drown_the_headers_and_later_words_count_less():
    words = [zone * FAMILIES + Family.WORDS for zone in range(1, 31) for _ in range(30)]
    squares = weights(*[Family.HEADERS] * 20, *words).sums_for(True, STEP_UNIT)[:, 3] / Q
    assert squares.sum() == pytest.approx(1, abs=0.01)
    assert squares[:20].sum() > 0.4 and squares[20] > 10 * squares[-1]


def test_it_says_how_much_each_class_has_seen():
    found = weights(*[Family.HEADERS] * 4).score(
        sums([1, 1, 0, 0], [1, 0, 0, 0], [2, 0, 0, 0], [0] * 4), 5, 5
    )
    assert found[1:] == pytest.approx((0.75, 0.25))


def test_steps():
    assert step_for(1.5, True, 9, 9, 1) == step_for(-5.5, False, 9, 9, 1) == STEP_UNIT / 2
    assert step_for(-1.7, True, 9, 9, 0.5) == round(STEP_UNIT * (0.5 + 0.5 * tanh(1) + 0.4) / 2)
    assert step_for(20, True, 9, 9, 1) == 0 and step_for(-99, True, 9, 9, 1) == 4 * STEP_UNIT
    assert step_for(1.5, True, 30, 0, 1) == STEP_UNIT  # the rarer class moves further


def test_private_sums_count_for_little_on_well_known_tokens():
    found = overlay(sums([0, 0, 0, 0], [70, 200, 0, 0]), sums([10, 0, 100, 100], [10, 0, 100, 100]))
    assert found.tolist() == [[10, 0, 100, 100], [71, 200, 10, 10]]
