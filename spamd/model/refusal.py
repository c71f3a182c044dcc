"""When a message may be refused. The odds alone never settle it: a refusal cannot be undone."""

import math

from spamd.model.scorer import Floats

HAM_NEEDED = 1000  # good messages, labelled by people and scored before they were learned
SAMPLED_SHARE = 0.02  # of would-be refusals: tagged instead, so that a mistake can be seen
SUSPENSION_DAYS = 30  # after someone rescues one of those
_MARGIN, _STRETCH = 4.0, 1.25


def refusal_floor(ham_scores: Floats) -> float:
    """A score that good mail has been shown to stay well below."""
    if len(ham_scores) < HAM_NEEDED:
        return math.inf
    # The earliest tenth goes once it can be spared: a model that knew little gave those scores.
    return floor_above(float(ham_scores[-max(HAM_NEEDED, len(ham_scores) * 9 // 10) :].max()))


def floor_above(ham_score: float) -> float:
    return max(ham_score, _STRETCH * ham_score) + _MARGIN
