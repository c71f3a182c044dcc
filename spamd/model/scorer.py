# cython: wraparound=False
"""From per-token sums to a score, and from a score and a label to a change in those sums.

Each token has four sums: the spam and the good messages that held it, `z`, the surprise that they
caused, and `q`, its square. All are integers, so what one message added can be taken out exactly.
docs/model.md gives the formulas.
"""

import math
from typing import NamedTuple

import cython
import numpy as np
from cython import double, short, ssize_t
from cython.cimports.libc.math import asinh, log, pow, sqrt
from numpy.typing import NDArray

from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import FAMILIES, ZONE_STARTS, ZONES, Places

Sums = NDArray[np.int32]  # a row for each token: spam, ham, z, q
Floats = NDArray[np.float64]

# Raise it when an update would add other sums: stored counts are then learned again.
SCORER_VERSION = 5
STEP_UNIT = 2**12

_Z_UNIT = 2.0**14
_Q_UNIT = 2.0**17
_LARGEST_STEP = 4.0

_FAMILY_WEIGHTS = {
    Family.SUBJECT: 0.6,
    Family.ADDRESSES: 0.3,
    Family.HEADERS: 0.4,
    Family.LAYOUT: 0.4,
    Family.RELAYS: 0.5,
    Family.HOSTS: 0.25,
    Family.LINKS: 0.25,
    Family.TRAITS: 0.4,
    Family.UNSEEN: 0.2,
    Family.STYLE: 0.25,
    Family.SENDER: 0.6,
    Family.WORDS: 0.4,
    Family.PAIRS: 0.45,
    Family.LETTERS: 0.4,
}
_WEIGHTS = [_FAMILY_WEIGHTS[family] ** 2 for family in Family]
_NEARNESS = (1 / (1 + ZONE_STARTS / 170)).tolist()  # the opening says most, and padding follows it

_BAYES = 3.75  # the weight of the counts alone, beside that of the surprise
_SURPRISE = 1.0
_FAMILY_REACH = 15.0  # past this, a family's evidence mostly repeats itself
# The score from which an opening is spam whatever follows it. The first opening is how the message
# was built and sent, without a word of what it says; the next has a hundred bytes of its text.
_FIRST_ZONE = 6
_PLAIN_OPENING = [3.5] + [math.inf] * (_FIRST_ZONE - 1) + [3.0] * (ZONES - _FIRST_ZONE)
_KNOWN_POWER = 0.25
_WELL_KNOWN = 30  # messages
_SUBJECT = Family.SUBJECT

assert (ZONES, FAMILIES) == (64, 16)  # arrays need plain sizes, and their indices are not checked


class SiteScore(NamedTuple):
    score: float = 0.0  # above zero for spam
    in_spam: float = 0.0  # the share of the message's tokens, by weight, that learned spam had
    in_ham: float = 0.0


@cython.final
@cython.cclass
class FeatureWeights:
    """Where a message's tokens stand, and how much each counts. The squares add up to one."""

    _places = cython.declare(short[::1])
    _zones: ssize_t
    # A token's scale is its zone's times its family's.
    _of_zone = cython.declare(double[64])
    _of_family = cython.declare(double[16])
    _reach = cython.declare(double[16])  # of each family, by its share of the squares

    def __init__(self, places: Places) -> None:
        self._places = places.copy().data  # without the room that the tokens did not need
        nearness, mass = cython.declare(double[64]), cython.declare(double[16])
        squares = cython.declare(double[16])
        last: ssize_t = _FIRST_ZONE
        for index in range(len(at := self._places)):
            last = max(last, _zone(at[index]))
        self._zones = last + 1
        for zone in range(self._zones):
            nearness[zone] = _NEARNESS[zone]
        for family in range(16):
            mass[family] = 0
        for index in range(len(at)):
            mass[_family(at[index])] += nearness[_zone(at[index])]
        total = 1e-12
        for family in range(16):
            weight: float = _WEIGHTS[family] if mass[family] else 0
            squares[family] = weight * pow(mass[family] + 10, -1.1)
            total += squares[family] * mass[family]
        farthest: float = _FAMILY_REACH
        of_family, reach = cython.declare(double[16]), cython.declare(double[16])
        for family in range(16):
            of_family[family] = _rounded(sqrt(squares[family] / total))
            reach[family] = squares[family] / total * mass[family] * farthest + 1e-9
        of_zone = cython.declare(double[64])
        for zone in range(self._zones):
            of_zone[zone] = sqrt(nearness[zone])
        self._of_zone, self._of_family, self._reach = of_zone, of_family, reach

    def score(self, sums: Sums, ham: int, spam: int) -> SiteScore:
        """Given how many messages of each class were learned."""
        return self._read(sums, ham, spam, None)

    def weigh(self, sums: Sums, ham: int, spam: int) -> Floats:
        """Each token's share of the score."""
        weights = np.zeros(len(sums))
        score = self._read(sums, ham, spam, weights).score
        return weights * (score / total) if (total := weights.sum()) else weights

    @cython.locals(rows=cython.int[::1], z=cython.int, q=cython.int)
    def sums_for(self, is_spam: cython.bint, step: float) -> Sums:
        """What the message adds to its tokens' sums."""
        at = self._places
        sums = np.empty(4 * len(at), np.int32)
        rows = sums.data
        z_unit: float = _Z_UNIT
        q_unit: float = _Q_UNIT
        step /= STEP_UNIT
        for index in range(len(at)):
            moved = self._scale(at[index]) * step
            z, q = int(moved * z_unit + 0.5), int(moved * moved * q_unit + 0.5)
            rows[4 * index], rows[4 * index + 1] = is_spam, 1 - is_spam
            rows[4 * index + 2], rows[4 * index + 3] = z if is_spam else -z, q
        return sums.reshape(-1, 4)

    @cython.locals(rows=cython.int[:, ::1])
    def _read(self, sums: Sums, ham: float, spam: float, weights: Floats | None) -> SiteScore:
        rows, cells = sums.data, cython.declare(double[1024])
        for cell in range(16 * self._zones):
            cells[cell] = 0
        half = (ham + spam) / 2 + 1
        for_spam, for_ham = pow(half / (spam + 1), 1.2), pow(half / (ham + 1), 1.2)
        bayes: float = _BAYES
        surprising: float = _SURPRISE * _Q_UNIT**0.5 / _Z_UNIT
        least_q: float = 0.015 * _Q_UNIT**0.5
        known = 0.0
        weight: float
        for index in range(len(at := self._places)):
            in_spam, in_ham, z, q = rows[index, 0], rows[index, 1], rows[index, 2], rows[index, 3]
            if (in_spam | in_ham | q) < 0:
                raise ValueError("the sums are damaged: one is below zero")
            if in_spam or in_ham:
                scale = self._scale(place := at[index])
                ratio = log((in_spam * for_spam + 0.3) / (in_ham * for_ham + 0.3))
                strength = abs(ratio)
                surprise = z * (strength + 0.8) / (sqrt(q) + least_q)
                counted = scale * ratio * (0.3 * strength + 1)
                weight = scale * (surprise * surprising + counted * bayes)
                cells[16 * _zone(place) + _family(place)] += weight
                known += scale * scale
                if weights is not None:
                    weights[index] = weight
        # Little is claimed of a message that is mostly new, or by a model that has seen little.
        fewest = min(ham, spam)
        trust = pow((known + 0.01) / 0.7, _KNOWN_POWER) * (fewest + 1e-6) / (fewest + 1)

        # Each opening in turn, zone by zone. The subject is the first of what the message says.
        subject: ssize_t = _SUBJECT
        cells[16 + subject], cells[subject] = cells[subject], 0
        raw, damped = cython.declare(double[16]), cython.declare(double[16])
        for family in range(16):
            raw[family] = damped[family] = 0
        best: float = -math.inf
        last: ssize_t = 0
        for zone in range(self._zones):
            score = 0.0
            for family in range(16):
                if weight := cells[16 * zone + family]:
                    raw[family] += weight
                    damped[family] = self._damped(raw[family], family)
                score += damped[family] * trust
            if zone < self._zones - 1:
                plain: float = _PLAIN_OPENING[zone]
                score -= 5 * max(plain - score, 0.0)
            if score > best:
                best, last = score, zone
        if weights is not None:
            self._keep_opening(weights, last)
        whole: float = 1e-12
        spam_had: float = 0
        ham_had: float = 0
        for index in range(len(at)):
            if _zone(at[index]) <= last:
                square = self._scale(at[index]) * self._scale(at[index])
                whole += square
                spam_had += square * min(rows[index, 0], 1)
                ham_had += square * min(rows[index, 1], 1)
        return SiteScore(best, spam_had / whole, ham_had / whole)

    @cython.cfunc
    def _keep_opening(self, weights: Floats, last: ssize_t) -> cython.void:
        """Damp the weights as their families were, and drop those past the opening that counted."""
        zones, families = np.divmod(self._places, FAMILIES)
        weights *= (zones <= last) & ((families != _SUBJECT) | (last > 0))
        for family, raw in enumerate(np.bincount(families, weights)):
            if raw:
                weights[families == family] *= self._damped(raw, family) / raw

    @cython.cfunc
    @cython.inline
    def _damped(self, weight: float, family: ssize_t) -> float:
        return asinh(weight / self._reach[family]) * self._reach[family]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _scale(self, place: ssize_t) -> float:
        return self._of_zone[_zone(place)] * self._of_family[_family(place)]


@cython.cfunc
@cython.exceptval(check=False)
def _zone(place: ssize_t) -> ssize_t:
    return place >> 4 & 63


@cython.cfunc
@cython.exceptval(check=False)
def _family(place: ssize_t) -> ssize_t:
    return place & 15


@cython.cfunc
def _rounded(scale: float) -> float:
    """So that a step comes out the same on a machine whose last digit differs."""
    units: cython.longlong = int(scale * 2**24 + 0.5)
    return units / 2**24


def overlay(shared: Sums, private: Sums) -> Sums:
    """One person's sums on the site's. They count for little on tokens that the site knows well."""
    share = _WELL_KNOWN / (_WELL_KNOWN + shared[:, 0] + shared[:, 1])
    return shared + np.rint(private * share[:, None]).astype(np.int32)


def step_for(score: float, is_spam: bool, ham: int, spam: int, credit: float) -> int:
    """How far to move for a message that scores this without its own label.

    Good mail must clear a wider margin than spam, and the rarer class moves further.
    `credit` is the chance that the label is right.
    """
    shortfall = (1.5 - score if is_spam else 5.5 + score) / 1.6
    push = 0.5 * (1 + math.tanh(shortfall / 2)) + 0.2 * max(shortfall, 0)
    rarity = pow(((ham + spam) / 2 + 1) / ((spam if is_spam else ham) + 1), 0.25)
    return round(STEP_UNIT * min(push * rarity, _LARGEST_STEP) * credit)
