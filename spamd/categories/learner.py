"""Learning categories one message at a time, and keeping the record of the guesses."""

import math
import random
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from spamd.categories.classifier import BIAS, INBOX, Classifier, Guess
from spamd.categories.features import Floats, tf_idf
from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import Keys, Tokens, sum_of_keys

_STEP = 2 / 3  # of the squared hinge loss with C = 1, for a vector of length 1
_WEAK = 0.2  # the weight of mail that we filed ourselves, and nobody has seen
_RANDOM_REVISITS = 4
_RECENCY = 0.5 ** (1 / np.array([40, 400], np.float32))
_FORGETTING = 0.03  # of a category's record, with each sure guess
_RECORD = 1000  # guesses
_ALIKE = Family.SENDER, Family.SUBJECT, Family.ADDRESSES


class Example(Struct):
    tokens: Tokens
    category: str
    weak: bool = False
    guess: Guess | None = None  # made before it was learned
    duals: Floats | None = None  # its coefficient in each category's SVM
    rows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    values: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # as last weighed


class Learner(Classifier):
    """Dual coordinate descent: a label refits itself, a few like it, and a few at random."""

    precision: float = 0.95
    examples: list[Example] = field(default_factory=list)
    vocabulary: dict[int, int] = field(default_factory=dict)
    # Of each category, sender, subject and set of recipients.
    latest: dict[int | str, Example] = field(default_factory=dict)
    record: deque[tuple[float, bool]] = field(default_factory=lambda: deque(maxlen=_RECORD))

    @classmethod
    def of(cls, names: Sequence[str], precision: float) -> Learner:
        """It guesses a category only once that has a label."""
        tables = np.zeros(1, np.float32), np.zeros((1, 2, len(names)), np.float32)
        squares, hits, tries = np.zeros((3, len(names)), np.float32)
        keys = np.zeros(0, np.int64)
        state = (
            np.ones((2, len(names)), np.float32),
            squares,
            np.zeros((2, len(names)), np.float32),
            hits,
            tries,
        )
        return cls([*names], 0, keys, *tables, *state, precision=precision)

    def rows(self, keys: Keys) -> NDArray[np.intp]:
        return np.array([self.vocabulary.get(key, 0) for key in keys.tolist()], np.intp)

    def evidence(self, tokens: Tokens) -> Floats:
        evidence = super().evidence(tokens)
        evidence[0, self.squares == 0] = -100
        return evidence

    def learn(self, example: Example) -> None:
        """One that has no guess yet is guessed first."""
        example.guess = example.guess or self.guess(example.tokens)
        keys = [*_keys_of(example), example.guess.category if example.guess else ""]
        alike = {id(one): one for key in keys if (one := self.latest.get(key))}
        self._count(example)
        self._enter(example)
        others = random.Random(self.total).choices(self.examples, k=_RANDOM_REVISITS)
        for one in (example, *alike.values(), *others, example):
            self._refit(one)
        self._set_threshold()

    def resume(self, examples: list[Example]) -> None:
        """With what an earlier learner had fitted, and so with no trace of what is left out."""
        for example in examples:
            self._count(example)
        for example in examples:
            self._enter(example)
            assert example.duals is not None
            self.weights[example.rows, 0] += np.outer(example.values, example.duals)
        self._set_threshold()

    def classifier(self) -> Classifier:
        """With weights of 16 bits."""
        units = np.abs(self.weights).max(0) / 32_000 + 1e-12
        keys = np.fromiter(self.vocabulary, np.int64)
        rows = np.append(0, keys.argsort() + 1)
        fields = {name: getattr(self, name) for name in Classifier.__struct_fields__}
        tables: dict[str, Any] = {
            "keys": np.sort(keys),
            "documents": self.documents[rows],
            "weights": np.rint(self.weights[rows] / units).astype(np.int16),
            "units": units,
        }
        return Classifier(**fields | tables)

    def _count(self, example: Example) -> None:
        vocabulary, keys = self.vocabulary, example.tokens.keys.tolist()
        rows = [vocabulary.setdefault(key, len(vocabulary) + 1) for key in keys]
        if (lacking := len(vocabulary) + 1 - len(self.documents)) > 0:
            more = lacking + len(vocabulary) // 2
            self.documents = np.pad(self.documents, (0, more))
            self.weights = np.pad(self.weights, ((0, more), (0, 0), (0, 0)))
        example.rows = np.array(rows, np.intp)
        self.documents[example.rows] += 1
        self.total += 1

    def _enter(self, example: Example) -> None:
        column, rows = self.names.index(example.category), example.rows
        example.values = tf_idf(example.tokens, self.documents[rows], self.total)
        values = example.values * (_WEAK if example.weak else 1)
        self.squares[column] += (2 * self.weights[rows, 1, column] + values) @ values
        self.weights[rows, 1, column] += values
        self.examples.append(example)
        self.latest.update(dict.fromkeys(_keys_of(example), example))
        if example.weak:
            return
        self.recency *= _RECENCY[:, None]
        self.recency[:, column] += 1 - _RECENCY
        # A guess of a folder that has since been renamed or deleted was neither right nor wrong.
        if (guess := example.guess) and guess.category in self.names:
            guessed, weight = self.names.index(guess.category), guess.probability**2
            right = guessed == column
            self.hits[guessed] += weight * (right - _FORGETTING * self.hits[guessed])
            self.tries[guessed] += weight * (1 - _FORGETTING * self.tries[guessed])
            if guess.category != INBOX:
                self.record.append((guess.probability, right))

    def _refit(self, example: Example) -> None:
        weights = self.weights[example.rows, 0]
        if example.duals is not None:
            weights -= np.outer(example.values, example.duals)
        example.values = tf_idf(example.tokens, self.documents[example.rows], self.total)
        signs = np.full(len(self.names), -1, np.float32)
        signs[self.names.index(example.category)] = 1
        losses = np.maximum(0, 1 - signs * (example.values @ weights - BIAS))
        step = _STEP * (_WEAK if example.weak else 1)
        example.duals = signs * losses * step * (self.squares > 0)
        self.weights[example.rows, 0] = weights + np.outer(example.values, example.duals)

    def _set_threshold(self) -> None:
        """The lowest probability from which this user's guesses have been right often enough."""
        record = np.array(sorted(self.record, reverse=True)).reshape(-1, 2)
        # Nearly one mistake is added, so that a short record proves little.
        mistakes = np.cumsum(1 - record[:, 1]) + 0.9
        allowed = (1 - self.precision) * np.arange(1, len(record) + 1)
        proven = record[mistakes <= allowed, 0]
        self.threshold = max(float(proven.min(initial=math.inf)), least_probability(self.precision))


def least_probability(precision: float) -> float:
    """However good the record is on the whole, it does not vouch for a doubtful message."""
    return max(0.5, 1 - 6 * (1 - precision))


def _keys_of(example: Example) -> list[int | str]:
    return [example.category, *(sum_of_keys(example.tokens, 1 << family) for family in _ALIKE)]
