"""What mail scored before it was learned, and what it turned out to be."""

from itertools import islice

import numpy as np

from spamd.model.calibration import RECENT_SCORES, HoldoutScore
from spamd.model.scorer import Floats
from spamd.model.updates import Basis, Updates


def holdout_scores(updates: Updates, delivered: dict[int, HoldoutScore]) -> dict[int, HoldoutScore]:
    """Recent mail, with the label of someone who can be trusted, or with none."""
    record = dict(delivered)
    for message, held in islice(reversed(updates.by_message.items()), RECENT_SCORES):
        for update in held:
            label = update.label
            told = label.basis >= Basis.FOUND and updates.trusted(label.user)
            if told and update.first_score is not None:
                record[message] = HoldoutScore(
                    update.time, update.first_score, update.first_tagged, label.is_spam
                )
                break
    return record


def ham_scores(updates: Updates) -> Floats:
    """Of the latest messages that anyone at all has called good."""
    scores = {
        update.message: update.first_score
        for update in updates
        if not update.label.is_spam and update.first_score is not None
    }
    return np.array(list(scores.values())[-RECENT_SCORES:], float)
