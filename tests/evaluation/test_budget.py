import math

import numpy as np
import pytest

from spamd.config import Costs
from spamd.evaluation.budget import advise, parse_budget


@pytest.mark.parametrize(
    "text", ["1/1000", "1 in 1,000", " 1 IN 1 000 ", "2:2000", "0.1%", ".1 %", "0.001"]
)
def test_the_ways_to_write_a_budget(text):
    assert parse_budget(text) == pytest.approx(0.001)


@pytest.mark.parametrize(
    "text", ["", "1000", "0", "0/5", "1/0", "1/2", "-1%", "nan", "0,1%", "1/10.000", "1/10,00"]
)
def test_a_budget_that_is_unclear_or_absurd_is_refused(text):
    with pytest.raises(ValueError, match="1/1000"):
        parse_budget(text)


def test_the_advice_keeps_to_the_budget_on_mail_it_never_saw():
    """Scores are exponential, so the true share above a threshold t is exp(-t)."""
    chance = np.random.default_rng(0)
    shares = np.array(
        [
            math.exp(-advise(chance.exponential(size=2000), 0.01, Costs()).costs.tag_threshold)
            for _ in range(1000)
        ]
    )
    assert 0.01 < np.mean(shares > 0.01) <= 0.05
    assert np.median(shares) > 0.005, "and it is not needlessly strict"


@pytest.mark.parametrize(
    ("ham", "vouched", "tagged"),
    [(2994, False, 2), (2995, True, 0), (4741, True, 0), (4742, True, 1)],
)
def test_how_much_mail_it_takes_to_vouch_for_one_in_a_thousand(ham, vouched, tagged):
    scores = np.append(np.full(ham - 4, -5.0), [1, 2, 3, 4])
    advice = advise(scores, 0.001, Costs())
    assert (advice.vouched, advice.ham_needed) == (vouched, 2995)
    assert (scores > advice.costs.tag_threshold).sum() == tagged


@pytest.mark.parametrize(
    ("score", "present", "advised"),
    [
        (-8, Costs(), Costs(1, 1, 999)),
        (-8, Costs(0.1, 9, 999), Costs(0.1, 0.1, 999)),
        (3, Costs(), Costs(1, 21, 999)),
        (3, Costs(2, 9, 999), Costs(2, 41, 999)),
        (8, Costs(), Costs(1, 3000, 3000)),
        (28, Costs(), None),
        (5000, Costs(), None),
    ],
)
def test_costs_are_round_and_fit_the_configuration(score, present, advised):
    assert advise(np.full(500, float(score)), 0.01, present).costs == advised
