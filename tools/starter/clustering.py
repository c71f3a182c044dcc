"""Distributional clustering of words, after Baker and McCallum (SIGIR 1998).

Words whose classes are distributed alike can share their figures. Joining two clusters loses some
of what they say of the class: their divergence from the mean, weighted by how often each occurs.
"""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]


def cluster(counts: Counts, clusters: int) -> NDArray[np.intp]:
    """The cluster of each word. `counts` has a row for each word and a column for each class.

    The words enter by falling mutual information with the class. Each becomes a cluster, and then
    the two clusters that lose least by it are joined.
    """
    if len(counts) <= clusters:
        return np.arange(len(counts))
    own = _entropy(counts)
    information = -(counts @ np.log(counts.sum(0) / counts.sum())) - own
    sums, entropies = np.zeros((clusters + 1, counts.shape[1])), np.zeros(clusters + 1)
    losses = np.full((clusters + 1, clusters + 1), np.inf)
    members: list[list[int]] = [[] for _ in sums]

    def fill(slot: int, row: Counts, entropy: float, filled: int) -> None:
        sums[slot], entropies[slot] = row, entropy
        loss = _entropy(sums[:filled] + row) - entropies[:filled] - entropy
        losses[slot, :filled] = losses[:filled, slot] = loss
        losses[slot, slot] = np.inf

    free = 0
    for entered, word in enumerate(np.argsort(-information, kind="stable").tolist(), 1):
        members[free] = [word]
        fill(free, counts[word], own[word], min(entered, clusters + 1))
        if entered <= clusters:
            free = entered
            continue
        pair = divmod(int(losses.argmin()), clusters + 1)
        free, kept = sorted(pair, key=lambda slot: len(members[slot]))
        members[kept] += members[free]
        joined = losses[pair] + entropies[kept] + entropies[free]
        fill(kept, sums[kept] + sums[free], joined, clusters + 1)
    del members[free]
    result = np.empty(len(counts), np.intp)
    for number, words in enumerate(members):
        result[words] = number
    return result


def _entropy(counts: Counts) -> Counts:
    """Of each row's classes, times the row's total."""
    shares = counts / counts.sum(1, keepdims=True)
    return -(counts * np.log(shares + 1e-300)).sum(1)
