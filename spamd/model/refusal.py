"""When a message may be refused. The odds alone never settle it: a refusal cannot be undone."""

import math

import numpy as np

from spamd.model.calibration import RECENT_SCORES
from spamd.model.labels import Basis
from spamd.model.updates import Update, Updates

HAM_NEEDED = 1000  # good messages, labelled by people and scored before they were learned
SAMPLED_SHARE = 0.02  # of would-be refusals: tagged instead, so that a mistake can be seen
SUSPENSION_DAYS = 30  # after someone rescues one of those
_MARGIN, _STRETCH = 4.0, 1.25
# A site's good mail may all have been easy so far. The hardest in the public corpora scores 9.7.
_LOWEST_FLOOR = 12.0


def refusal_floor(updates: Updates) -> float:
    """A score that good mail has been shown to stay well below.

    Only people's labels count towards the evidence, though any good mail raises the floor.
    """
    scored = [one for one in updates if is_scored_ham(one)]
    if len({one.message for one in scored if one.label.basis.by_person}) < HAM_NEEDED:
        return math.inf
    ham_scores = np.array(list({one.message: one.first_score for one in scored}.values()), float)
    ham_scores = ham_scores[-RECENT_SCORES:]
    # The earliest tenth goes once it can be spared: a model that knew little gave those scores.
    return floor_above(float(ham_scores[-max(HAM_NEEDED, len(ham_scores) * 9 // 10) :].max()))


def floor_above(ham_score: float) -> float:
    return max(_STRETCH * ham_score + _MARGIN, _LOWEST_FLOOR)


def is_scored_ham(update: Update) -> bool:
    label = update.label
    return not label.is_spam and label.basis > Basis.PRESUMED and update.first_score is not None
