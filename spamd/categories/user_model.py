"""One user's classifiers, for their folders and for each keyword, and their form in a file."""

import math
from collections.abc import Buffer, Sequence
from typing import Any

import numpy as np
from msgspec import Raw, Struct, msgpack

from spamd.categories.classifier import INBOX, Classifier, Guess
from spamd.categories.features import tokens_of, words_of
from spamd.categories.learner import Example, Learner, least_probability
from spamd.mail.excerpt import Excerpt

_FOLDERS = ""  # among the keywords, as the name of a classifier
_MOST_CHANGED = 0.1  # of the labels; beyond it all are learned again, in the order that they came


class Filed(Struct):
    """A label, as it is learned."""

    identity: bytes
    excerpt: Excerpt
    folder: str  # empty where only a keyword was taught
    keywords: list[str]
    weak: bool


class Fit(Struct, array_like=True, gc=False):
    """What the learner made of one label."""

    category: str
    weak: bool
    guess: Guess | None
    duals: dict[str, float]


type Fits = dict[str, dict[bytes, Fit]]  # by classifier and identity


class Sorting(Struct):
    folder: Guess | None = None
    keywords: list[str] = []


class UserModel(Struct):
    classifiers: dict[str, Classifier]
    packed_fits: Raw  # which scoring has no need to unpack

    @property
    def fits(self) -> Fits:
        return msgpack.decode(self.packed_fits, type=Fits)

    def sort(self, excerpt: Excerpt) -> Sorting:
        tokens = tokens_of(excerpt)
        guesses = {name: one.guess(tokens) for name, one in self.classifiers.items()}
        folder = guesses.pop(_FOLDERS, None)
        return Sorting(folder, [name for name, guess in guesses.items() if guess and guess.sure])

    def telling_words(self, category: str, excerpts: Sequence[Excerpt], most: int) -> list[str]:
        """Of some of that category's messages."""
        classifier = self.classifiers.get(category) or self.classifiers.get(_FOLDERS)
        if not classifier or category not in classifier.names:
            return []
        words = {k: w for one in excerpts for k, w in words_of(one).items() if w.isalpha()}
        rows = classifier.rows(np.fromiter(words, np.int64))
        weights = classifier.weights[rows, 0, classifier.names.index(category)].tolist()
        ranked = sorted(zip(weights, words.values(), strict=True), reverse=True)
        return [word for weight, word in ranked[:most] if weight > 0]

    def encode(self) -> bytes:
        return msgpack.encode(self, enc_hook=_pack_array)

    @classmethod
    def decode(cls, content: Buffer) -> UserModel:
        """The tables stay in `content`, which may be a mapped file."""
        stored = _decode(content)
        found = {name: Classifier(**_unpacked(one)) for name, one in stored.classifiers.items()}
        return cls(found, stored.packed_fits)


def learn(labels: Sequence[Filed], earlier: Fits, precision: float) -> UserModel:
    """The labels are in the order that their mail came."""
    tokens = {one.identity: tokens_of(one.excerpt) for one in labels}
    classifiers, fits = {}, dict[str, dict[bytes, Fit]]()
    for name in sorted({_FOLDERS}.union(*(one.keywords for one in labels))):
        examples = {
            one.identity: Example(tokens[one.identity], category, one.weak)
            for one in labels
            if (category := (name if name in one.keywords else INBOX) if name else one.folder)
        }
        learner = _fitted(examples, earlier.get(name, {}), precision)
        if name:  # a keyword hides nothing, so it need not wait for a record
            learner.threshold = least_probability(precision) if len(learner.names) > 1 else math.inf
        classifiers[name] = learner.classifier()
        fits[name] = {identity: _fit(one, learner.names) for identity, one in examples.items()}
    return UserModel(classifiers, Raw(msgpack.encode(fits)))


def _fitted(examples: dict[bytes, Example], earlier: dict[bytes, Fit], precision: float) -> Learner:
    learner = Learner.of(sorted({one.category for one in examples.values()}), precision)
    kept = {
        identity
        for identity, one in examples.items()
        if (fit := earlier.get(identity)) and (fit.category, fit.weak) == (one.category, one.weak)
    }
    if len(kept) >= (1 - _MOST_CHANGED) * max(len(examples), len(earlier)):
        for identity in examples.keys() & earlier.keys():
            example, fit = examples[identity], earlier[identity]
            example.guess = fit.guess
            if identity in kept:
                example.duals = np.array([fit.duals.get(n, 0) for n in learner.names], np.float32)
        learner.resume([one for one in examples.values() if one.duals is not None])
    for example in [one for one in examples.values() if one.duals is None]:
        learner.learn(example)
    return learner


def _fit(example: Example, names: list[str]) -> Fit:
    assert example.duals is not None
    duals = {names[place]: float(example.duals[place]) for place in np.flatnonzero(example.duals)}
    return Fit(example.category, example.weak, example.guess, duals)


class _Stored(Struct):
    classifiers: dict[str, dict[str, Raw]]
    packed_fits: Raw


_decode = msgpack.Decoder(_Stored).decode
_decode_array = msgpack.Decoder(tuple[str, tuple[int, ...], memoryview]).decode
_PLAIN = "names", "total", "threshold"


def _pack_array(array: Any) -> object:
    return array.dtype.str, array.shape, array.tobytes()


def _unpacked(fields: dict[str, Raw]) -> dict[str, Any]:
    def array(raw: Raw) -> object:
        dtype, shape, data = _decode_array(raw)
        found = np.frombuffer(data, dtype).reshape(shape)
        # NumPy copies an array that is not aligned each time that it searches it.
        return found.copy() if found.ndim == 1 else found

    return {
        name: (msgpack.decode if name in _PLAIN else array)(raw) for name, raw in fields.items()
    }
