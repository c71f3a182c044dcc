"""From the starter's and the site's scores to log odds.

A site's labels show how to tell its spam from its good mail, and nothing about other kinds of mail.
So at first its score counts only on mail that is familiar. It gains more say as it proves right on
arriving mail. Most people report only mistakes, so mail that nobody corrected is in that fit too,
with the chance that a mistake would have been reported.
"""

import math
from operator import mul
from typing import NamedTuple

import numpy as np

from spamd.decision import probability_of
from spamd.model.scorer import Floats, SiteScore

RECENT_SCORES = 5000
UNLABELLED = -1

_HALF_LIFE = 700  # messages: the model that gave the older scores knew less
# For each weight in turn: how firmly it is held to its default, and its bounds.
_FIRMNESS = np.array([10.0, 10.0, 3.0, 1.5, 3.0])
_LOWEST, _HIGHEST = np.array([0.2, 0, 0, 0, -1]), np.array([1.5, 1.5, 2, 2, 2])
_LEAST_NOISE, _MOST_NOISE = 0.001, 0.05
_ROUNDS = 16
_ANY_MAIL = 0.4  # the share of its tokens that a message has in common with unrelated mail
_FAINT = 1.5  # a site's score within this of zero says nothing


class Scores(NamedTuple):
    starter: float  # in log odds
    familiar: float  # the site's score, so far as the message is like the mail that it has learned
    site: float
    resemblance: float  # to its spam more than to its good mail; it needs no good mail

    @classmethod
    def of(cls, starter: float, site: SiteScore) -> Scores:
        """Spam is judged against good mail, so for that the site must know some of both."""
        if site.score > 0:
            known = (0.75 * site.in_spam + 0.25 * site.in_ham - 0.5) / 0.25
        else:
            known = (site.in_ham - 0.6) / 0.3
        clear = math.copysign(max(abs(site.score) - _FAINT, 0), site.score)
        resemblance = 10 * max(site.in_spam - max(site.in_ham, _ANY_MAIL), 0)
        return cls(starter, clear * min(max(known, 0), 1) ** 2, site.score, resemblance)


class Calibration(NamedTuple):
    """A weight for each of the `Scores`, and then two more figures."""

    starter: float = 1.0
    familiar: float = 0.8
    site: float = 0.0
    resemblance: float = 0.0
    offset: float = 0.0
    noise: float = _LEAST_NOISE  # the share of wrong labels on arriving mail

    def log_odds(self, scores: Scores) -> float:
        total: float = sum(map(mul, self, scores, strict=False))
        return total + self.offset


SITE_ALONE = Calibration(0.0, 0.0, 0.75, 0.0, 0.7)


class HoldoutScore(NamedTuple):
    """What an arriving message scored, before anything was learned from it."""

    scores: Scores
    tagged: bool
    label: int = UNLABELLED  # 1 for spam


def belief_in(is_spam: bool, starter: float, site: float) -> float:
    """The chance that a label is right, by weights that wrong labels cannot flatten."""
    log_odds = 0.5 * starter + SITE_ALONE.site * site + SITE_ALONE.offset
    return probability_of(log_odds if is_spam else -log_odds)


def calibrate(arrived: list[HoldoutScore]) -> Calibration:
    """Logistic regression by expectation and maximisation, held near the default. Oldest first."""
    rows = np.array([(*one.scores, 1, one.tagged, one.label) for one in arrived]).reshape(-1, 7).T
    inputs, side, labels = rows[:-2], rows[-2].astype(np.intp), rows[-1]
    weights, silent = 0.5 ** (np.arange(len(arrived))[::-1] / _HALF_LIFE), labels == UNLABELLED

    def by_side(shares: Floats) -> Floats:
        return np.bincount(side, weights * shares, 2).astype(float)

    told = np.array([by_side(labels == 0), by_side(labels == 1)])
    unreported = np.array([[0.99, 0.5], [0.5, 0.99]])  # by class, then by whether it was tagged
    prior = np.array(Calibration()[:-1])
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
        # A weight that presses against its bound stays out of the step, which it would distort.
        free = np.flatnonzero(np.where(slope < 0, fitted > _LOWEST, fitted < _HIGHEST))
        step = np.zeros(len(fitted))
        step[free] = np.linalg.solve(curve[np.ix_(free, free)], slope[free])
        fitted = (fitted + step / max(np.abs(step).max() / 0.3, 1)).clip(_LOWEST, _HIGHEST)
    return Calibration._make([*fitted.tolist(), float(noise)])
