"""From examples to a starter's figures: a logistic regression, whose words are then clustered."""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from spamd.mail.read import read_excerpt
from spamd.model.starter.starter import Figures
from spamd.model.starter.words import scale_for, word_keys
from tools.starter.clustering import cluster
from tools.starter.examples import Example
from tools.starter.judgement import STARTING_WEIGHTS

Vector = NDArray[np.float64]

# A word from fewer could point to a person, and says more of a corpus than of spam.
FEWEST_SENDERS, FEWEST_SOURCES = 5, 3
CLUSTERS = 128
_WORD_VARIANCE, _SIGNAL_VARIANCE = 5.0, 0.05  # how far the data may move each from its start
_WORD_START = 0.8  # times its naive Bayes log ratio
_SMALL_SOURCE = 30  # messages; a source of fewer says little of how common a word is
_TYPICAL_TOKENS = 300
_SLOPE = 1.2  # from the fitted score to the log odds that held on sources which were left out
_PROBE = """From: Anna <anna@example.org>
Subject: =?utf-8?q?Re:_Caf=C3=A9_at_10?=
List-Id: <cooks.example.org>
Content-Type: text/html; charset=utf-8

<p>Dear cook, it's FREE: 25% off $1,300 at https://example.org/a or bob@example.org. Pаypal 日本</p>
{}<p>--<br>The cooks' mailing list</p>"""


def probe() -> int:
    """A checksum of the keys of a short and a long message."""
    texts = "", " ".join(chr(97 + n % 26) * (n // 26 + 1) for n in range(400))
    excerpts = [read_excerpt(_PROBE.format(text).encode()) for text in texts]
    keys = np.concatenate([word_keys(excerpt) for excerpt in excerpts])
    return crc32(keys.astype("<u4").tobytes() + f"{scale_for(100, ()):.6f}".encode())


def fit(examples: list[Example]) -> Figures:
    is_spam = np.array([one.is_spam for one in examples])
    weights = np.array([one.weight for one in examples])
    weights[is_spam] *= weights[~is_spam].sum() / weights[is_spam].sum()
    keys, presence = _vocabulary(examples)
    ratios = _log_ratios(presence, is_spam, weights, np.array([one.source for one in examples]))
    # A word that is as common in both classes is held closer to zero (Wang and Manning, 2012).
    spread = np.sqrt(_WORD_VARIANCE * np.abs(ratios))
    words = (
        sparse.diags_array([scale_for(len(one.keys), one.signals) for one in examples]) @ presence
    )
    signals = [
        [code in one for code in STARTING_WEIGHTS] for one in (set(e.signals) for e in examples)
    ]
    starting = np.array(list(STARTING_WEIGHTS.values()))
    fitted = _regress(
        sparse.hstack([sparse.csr_array(np.array(signals, float)), words], "csr"),
        is_spam,
        weights,
        np.concatenate([starting, _WORD_START * ratios]),
        np.concatenate([np.full(len(starting), _SIGNAL_VARIANCE**0.5), spread]),
    )
    of_signals, of_words = np.split(_SLOPE * fitted, [len(starting)])
    clusters, shared = _share(of_words, presence.T @ weights)
    return Figures(
        signals=dict(zip(STARTING_WEIGHTS, of_signals.round(2).tolist(), strict=True)),
        keys=keys.astype("<u4").tobytes(),
        clusters=clusters.astype(np.uint8).tobytes(),
        weights=shared.round(3).tolist(),
        probe=probe(),
    )


def _vocabulary(examples: list[Example]) -> tuple[NDArray[np.uint32], sparse.csr_array]:
    """The keys that are common enough, and which example has which."""
    keys, columns = np.unique(np.concatenate([one.keys for one in examples]), return_inverse=True)
    rows = np.repeat(np.arange(len(examples)), [len(one.keys) for one in examples])

    def seen_from(names: list[str]) -> Vector:
        groups = np.unique(names, return_inverse=True)[1][rows]
        return (sparse.csr_array((np.ones(len(rows)), (groups, columns))) > 0).sum(0)

    common = seen_from([one.sender for one in examples]) >= FEWEST_SENDERS
    common &= seen_from([one.source for one in examples]) >= FEWEST_SOURCES
    presence = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(examples), len(keys)))
    return keys[common], presence[:, common]


def _log_ratios(
    presence: sparse.csr_array, is_spam: Vector, weights: Vector, sources: Vector
) -> Vector:
    """A word speaks for spam only so far as every kind of good mail is short of it."""

    def rate(rows: Vector, more: float = 0) -> Vector:
        return presence.T @ (weights * rows) / (weights @ rows + more)

    least = 1 / (weights @ is_spam)
    spam = rate(is_spam) + least
    kinds = [
        rate(~is_spam & (sources == one), _SMALL_SOURCE) for one in sorted(set(sources[~is_spam]))
    ]
    pooled = np.log(spam / (rate(~is_spam) + least))
    cautious = np.log(spam / (np.sqrt(np.square(kinds).mean(axis=0)) + least))
    return np.where(pooled > 0, cautious.clip(0), pooled)


def _regress(
    features: sparse.csr_array, is_spam: Vector, weights: Vector, start: Vector, spread: Vector
) -> Vector:
    """The likeliest weights under a normal prior. One that starts with a sign keeps it."""
    signs = np.where(is_spam, 1.0, -1.0)

    def loss(steps: Vector) -> tuple[float, Vector]:
        margins = signs * (features @ (start + spread * steps))
        slopes = features.T @ (-weights * signs * expit(-margins))
        return weights @ np.logaddexp(0, -margins) + steps @ steps / 2, spread * slopes + steps

    zero = -start / np.maximum(spread, 1e-9)
    bounds = Bounds(np.where(start > 0, zero, -np.inf), np.where(start < 0, zero, np.inf))
    return start + spread * minimize(loss, np.zeros(len(start)), jac=True, bounds=bounds).x


def _share(weights: Vector, occurrences: Vector) -> tuple[NDArray[np.intp], Vector]:
    """A word's classes are distributed as the fit says, with the other words allowed for."""
    spam = expit(weights * scale_for(_TYPICAL_TOKENS, ()))
    clusters = cluster(np.column_stack([spam, 1 - spam]) * occurrences[:, None], CLUSTERS)
    return clusters, np.bincount(clusters, weights * occurrences) / np.bincount(
        clusters, occurrences
    )
