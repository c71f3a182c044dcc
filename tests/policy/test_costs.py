import math

import pytest

from spamd.config import Costs
from spamd.decision import TAG_POINTS
from spamd.policy.costs import by_costs


@pytest.mark.parametrize(
    ("odds", "verdict"),
    [
        (1, "ham"),
        (1.01, "unsure"),
        (8.99, "unsure"),
        (9.01, "spam"),
        (998, "spam"),
        (1e3, "reject"),
    ],
)
def test_the_thresholds_follow_from_the_costs(odds, verdict):
    for costs in (Costs(), Costs(10, 90, 9990)):
        decision = by_costs(math.log(odds), costs, refusable=True)
        assert decision.summary == verdict
        assert (decision.points >= TAG_POINTS) == decision.tagged
