"""From scores to log odds, fitted to the scores that mail got before it was learned.

Most people report only mistakes, so a fit to the labels alone would point backwards. Mail that
nobody corrected is in the fit too, with the chance that a mistake would have been reported.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from spamd.model.scorer import Floats

RECENT_SCORES = 5000
UNLABELLED = -1

_HALF_LIFE = 1000  # messages: the model that gave the older scores knew less
_FIRMNESS = np.array([25.0, 4.0])
_LOWEST, _HIGHEST = np.array([0.25, -0.5]), np.array([3.0, 1.5])
_LEAST_NOISE, _MOST_NOISE = 0.001, 0.05
_HARMLESS_NOISE = 0.005
_ROUNDS = 12
_ENOUGH_HAM = 8


class Calibration(NamedTuple):
    slope: float = 0.75
    offset: float = 0.7
    noise: float = _LEAST_NOISE  # the share of labels that are wrong

    def log_odds(self, score: float) -> float:
        return self.slope * score + self.offset

    def belief(self, score: float, is_spam: bool) -> float:
        """The chance that a message with this score is of this class."""
        return 0.5 * (1 + math.tanh(self.log_odds(score) / (2 if is_spam else -2)))

    def credit(self, score: float, is_spam: bool) -> float:
        """The chance that this label is right."""
        if (noise := self.noise - _HARMLESS_NOISE) <= 0:
            return 1.0
        belief = self.belief(score, is_spam)
        return belief / (belief + (1 - belief) * noise)

    def prior_corrected(self, learned: tuple[int, int], arrived: tuple[int, int]) -> "Calibration":
        """A model with much spam and a handful of ham takes most good mail for spam.

        Its odds are lowered as far as the mail that arrives fails to bear out that mix. Both pairs
        count ham, then spam.
        """
        excess = math.log((learned[1] + 1) / (learned[0] + 1) * (arrived[0] + 1) / (arrived[1] + 1))
        doubt = 2 * _ENOUGH_HAM / (_ENOUGH_HAM + learned[0]) * (learned[1] > learned[0])
        return self._replace(offset=self.offset - max(excess, 0) * doubt)


class HoldoutScore(NamedTuple):
    """What a message scored before anything was learned from it."""

    time: float
    score: float
    tagged: bool
    label: int = UNLABELLED  # 1 for spam


def calibrate(scored: list[HoldoutScore]) -> Calibration:
    """Logistic regression by expectation and maximisation, held near the default at first."""
    recent = chain.from_iterable(sorted(scored)[-RECENT_SCORES:])
    rows = np.fromiter(recent, float).reshape(-1, len(HoldoutScore._fields))
    _, scores, tagged, labels = rows.T
    weights = 0.5 ** (np.arange(len(rows))[::-1] / _HALF_LIFE)
    side, silent = tagged.astype(np.intp), labels == UNLABELLED
    inputs = np.stack([scores, np.ones(len(rows))])

    def by_side(shares: Floats) -> Floats:
        return np.bincount(side, weights * shares, 2).astype(float)

    told = np.array([by_side(labels == 0), by_side(labels == 1)])
    unreported = np.array([[0.99, 0.5], [0.5, 0.99]])  # by class, then by whether it was tagged
    prior = np.array(Calibration()[:2])
    fitted, noise = prior, 0.01
    for _ in range(_ROUNDS):
        chance = 0.5 * (1 + np.tanh(fitted @ inputs / 2))
        if_spam = np.where(silent, unreported[1, side], np.where(labels, 1 - noise, noise))
        if_ham = np.where(silent, unreported[0, side], 1 - if_spam)
        spam = chance * if_spam / (chance * if_spam + (1 - chance) * if_ham)

        hidden = np.array([by_side((1 - spam) * silent), by_side(spam * silent)])
        unreported = (hidden + 1) / (told + hidden + 2)
        wrong = weights @ (np.abs(labels - spam) * ~silent)
        noise = min(max(wrong / (weights.sum() + 50), _LEAST_NOISE), _MOST_NOISE)
        slope = inputs @ (weights * (spam - chance)) - _FIRMNESS * (fitted - prior)
        curve = inputs * (weights * chance * (1 - chance)) @ inputs.T + np.diag(_FIRMNESS)
        fitted = (fitted + np.linalg.solve(curve, slope).clip(-0.3, 0.3)).clip(_LOWEST, _HIGHEST)
    return Calibration(float(fitted[0]), float(fitted[1]), float(noise))
