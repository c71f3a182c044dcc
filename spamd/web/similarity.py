"""Grouping messages by the cosine of their TF-IDF vectors."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from spamd.mail.excerpt import Excerpt
from spamd.mail.normalise import normalise

ALIKE = 0.5  # at 0.4, public corpora begin to give groups that mix spam and good mail
_CHARACTERS = 2000
_LINKS = 10
_WORD = re.compile(rb"[a-z\x80-\xff]{2,}")  # digits are what varies within a campaign

Terms = tuple[NDArray[np.int64], NDArray[np.intp]]  # the hashes of words, and their counts


def terms_of(excerpt: Excerpt) -> Terms:
    links = " ".join([link.target[:60] for link in excerpt.links[:_LINKS]])
    words = _WORD.findall(
        normalise(f"{excerpt.header('subject')} {excerpt.text[:_CHARACTERS]} {links}")
    )
    return np.unique(np.fromiter(map(hash, words), np.int64, len(words)), return_counts=True)


def groups_of(messages: Sequence[Terms], alike: float = ALIKE) -> Iterator[list[int]]:
    """The places of each group's messages: its first, then the others from the most like it.

    Every member is like the first. A chain of resemblances could lead from spam to good mail.
    """
    if not messages:
        return
    total, lengths = len(messages), [len(words) for words, _ in messages]
    holders = np.repeat(np.arange(total), lengths)
    hashes, counts = map(np.concatenate, zip(*messages, strict=True))
    _, words, spread = np.unique(hashes, return_inverse=True, return_counts=True)
    weights = (1 + np.log(counts)) * (1 + np.log((1 + total) / (1 + spread)))[words]
    weights /= np.sqrt(np.bincount(holders, weights**2))[holders]
    by_word = words.argsort()
    word_holders, word_weights = holders[by_word], weights[by_word]
    word_starts, starts = spread.cumsum() - spread, np.cumsum([0, *lengths])
    free = np.ones(total, bool)
    for first in range(total):
        if not free[first]:
            continue
        free[first] = False
        own = slice(starts[first], starts[first + 1])
        runs = spread[words[own]]
        entries = np.repeat(word_starts[words[own]] - runs.cumsum() + runs, runs)
        entries += np.arange(len(entries))
        products = word_weights[entries] * np.repeat(weights[own], runs)
        cosines = np.bincount(word_holders[entries], products, total)
        members = np.flatnonzero(free & (cosines >= alike))
        free[members] = False
        yield [first, *members[np.argsort(-cosines[members], kind="stable")].tolist()]
