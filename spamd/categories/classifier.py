"""Choosing a message's category, and saying how likely that is to be right.

Each category has the margin of a linear SVM against the rest, and the cosine to its centroid. A
softmax over those, and over what has lately been filed where, picks one. A logistic regression
then gives the probability. `python -m tools.fit_categories` fits the weights of both.
"""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.categories.features import Floats, tf_idf
from spamd.tokens.hashing import Keys, Tokens

INBOX = "INBOX"
BIAS = 0.6  # so that a category that shares no word with a message is against it

# Fitted to the Enron folders of Bekkerman, McCallum and Huang.
# For each row of `evidence`; the last is that of "none of them".
RANKING = np.array([1.66, -19.25, 28.44, 0.02, 0.8, 0.42, -0.27, 5.95])
# For the log odds of the softmax's choice, for each row of `evidence`, and a constant.
CONFIDENCE = np.array([0.39, 0.65, -3.52, 2.49, 0.14, 0.49, -0.08, -0.25, -1.57])
_LEAST_SHARES = np.array([[0.002], [0.0002]], np.float32)


class Guess(Struct, array_like=True, frozen=True, gc=False):
    category: str
    probability: float
    sure: bool = False  # enough to act on


class Classifier(Struct):
    """The first row of the tables is for all tokens that they lack."""

    names: list[str]
    total: int  # of the messages learned
    keys: Keys  # in order, for the rows from the second on
    documents: Floats  # how many messages had each token
    weights: Floats  # by token, then SVM and centroid, then category
    units: Floats  # what a weight of 1 stands for, by the last two of those
    squares: Floats  # each centroid's length, squared
    recency: (
        Floats  # each category's share of the last few dozen labels, and of the last few hundred
    )
    hits: Floats  # how many of its latest guesses were right,
    tries: Floats  # and of how many
    threshold: float = math.inf

    def rows(self, keys: Keys) -> NDArray[np.intp]:
        places = self.keys.searchsorted(keys)
        return (places + 1) * (self.keys.take(places, mode="clip") == keys)

    def evidence(self, tokens: Tokens) -> Floats:
        """A column for each category."""
        rows = self.rows(tokens.keys)
        values = tf_idf(tokens, self.documents[rows], self.total)
        # As bytes, because a table in a file may not be aligned, and NumPy is then slow.
        weights = self.weights.view(np.uint8).take(rows, 0).view(self.weights.dtype)
        sums = values @ weights.reshape(len(rows), self.units.size).astype(np.float32, copy=False)
        margins, products = sums.reshape(2, -1) * self.units
        cosines = (products / np.sqrt(self.squares + 1e-9)).clip(0)
        record = np.log((self.hits + 0.5) / (self.tries - self.hits + 1))
        lately, usually = np.log(self.recency + _LEAST_SHARES)
        return np.array(
            [margins, cosines, np.sqrt(cosines), record, record * margins, lately, usually]
        )

    def guess(self, tokens: Tokens) -> Guess | None:
        if len(self.documents) == 1:
            return None
        evidence = self.evidence(tokens)
        best, inputs = choose(evidence, RANKING)
        probability = 1 / (1 + math.exp(-float(inputs @ CONFIDENCE)))
        name = self.names[best]
        return Guess(name, probability, probability >= self.threshold and name != INBOX)


def choose(evidence: Floats, ranking: NDArray[np.float64]) -> tuple[int, NDArray[np.float64]]:
    """The likeliest category, and the inputs from which its probability follows."""
    scores = ranking[:-1] @ evidence
    best = int(scores.argmax())
    top, scores[best] = scores[best], ranking[-1]
    log_odds = top - np.logaddexp.reduce(scores)
    return best, np.array([log_odds, *evidence[:, best], 1])
