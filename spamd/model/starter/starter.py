"""Log odds of spam from a message's signals and words, by weights that no site changes."""

from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from spamd.mail.excerpt import Excerpt
from spamd.model.starter.words import WordKeys, scale_for, spell_words, word_keys

Shares = list[tuple[str, float]]

SHIPPED = Path(__file__).with_name("figures.msgpack")


class Figures(Struct):
    """All that a starter's file holds."""

    signals: dict[str, float]
    keys: bytes  # of words and pairs: 32 bits each, little-endian, in rising order
    clusters: bytes  # one for each key
    weights: list[float]  # one for each cluster
    probe: int  # a checksum of the keys of some known mail, which shows when the tokeniser changes


class Starter:
    def __init__(self, data: bytes) -> None:
        self._figures = figures = msgpack.decode(data, type=Figures)
        # The last key is past all others, so that every search ends within the table.
        self._keys = np.frombuffer(figures.keys + b"\xff" * 4, "<u4")
        clusters = np.frombuffer(figures.clusters, np.uint8)
        self._weights = np.append(np.take(figures.weights, clusters), 0.0)

    def log_odds(self, excerpt: Excerpt, signals: list[str]) -> float:
        keys, weights = word_keys(excerpt), self._figures.signals
        keys.sort()  # which halves the time of the search
        words = float(self._weights_of(keys).sum()) * scale_for(len(keys), signals)
        return words + sum([weights.get(signal, 0.0) for signal in signals])

    def shares(self, excerpt: Excerpt, signals: list[str]) -> tuple[Shares, Shares]:
        """Of the signals, and of the words. They add up to the log odds."""
        weights, keys = self._figures.signals, word_keys(excerpt)
        words = (self._weights_of(keys) * scale_for(len(keys), signals)).tolist()
        return (
            [(signal, weights.get(signal, 0.0)) for signal in signals],
            list(zip(spell_words(excerpt), words, strict=True)),
        )

    def _weights_of(self, keys: WordKeys) -> NDArray[np.float64]:
        places = self._keys.searchsorted(keys)
        weights: NDArray[np.float64] = self._weights.take(places) * (
            self._keys.take(places) == keys
        )
        return weights


@cache
def shipped() -> Starter:
    return Starter(SHIPPED.read_bytes())
