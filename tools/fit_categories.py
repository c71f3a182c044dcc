"""Fit the weights in spamd/categories/classifier.py: python -m tools.fit_categories INDEX...

A category's record is among the evidence, and depends on these weights. So paste them in, and run
this again until they settle.
"""

import sys
from pathlib import Path

import numpy as np

from spamd.categories.classifier import choose
from spamd.categories.features import tokens_of
from spamd.categories.learner import Example, Learner
from spamd.evaluation.index import read_entries
from spamd.mail.read import read_excerpt

_MOST = 4500  # messages of one index


def gather(index):
    """The evidence on each message, and its category: the last column if that is new."""
    entries = read_entries(index)[:_MOST]
    learner = Learner.of(list(dict.fromkeys(name for name, _ in entries)), 0.95)
    evidence, truth = [], []
    for name, path in entries:
        tokens, column = tokens_of(read_excerpt(path.read_bytes())), learner.names.index(name)
        evidence.append(learner.evidence(tokens))
        truth.append(column if learner.squares[column] else len(learner.names))
        learner.learn(Example(tokens, name))
    return np.array(evidence[1:]), np.array(truth[1:])


def softmax_regression(problems, weights):
    """By Newton's method. A problem has inputs by message, choice and weight, and the choices."""
    for step in range(12):
        gradient, hessian = 1e-4 * weights, 1e-4 * np.eye(len(weights))
        for inputs, truth in problems:
            scores = inputs @ weights
            chances = np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True))
            means, flat = np.einsum("nc,ncf->nf", chances, inputs), inputs.reshape(-1, len(weights))
            gradient += (means - inputs[np.arange(len(truth)), truth]).mean(0)
            hessian += ((flat * chances.reshape(-1, 1)).T @ flat - means.T @ means) / len(truth)
        weights = weights - np.linalg.solve(hessian, gradient) * min(1, 0.25 * (step + 1))
    return weights


def main(indexes):
    sets = [gather(Path(index)) for index in indexes]
    problems = []
    for evidence, truth in sets:
        inputs = np.pad(evidence.swapaxes(1, 2), ((0, 0), (0, 1), (0, 1)))
        inputs[:, -1, -1] = 1
        problems.append((inputs, truth))
    ranking = softmax_regression(problems, 3 * np.eye(inputs.shape[2])[0])
    problems = []
    for evidence, truth in sets:
        best, inputs = map(np.array, zip(*(choose(one, ranking) for one in evidence), strict=True))
        problems.append((np.stack([0 * inputs, inputs], 1), (best == truth).astype(int)))
    confidence = softmax_regression(problems, np.zeros(inputs.shape[1]))
    print(f"RANKING = np.array({ranking.round(2).tolist()})")
    print(f"CONFIDENCE = np.array({confidence.round(2).tolist()})")


if __name__ == "__main__":
    main(sys.argv[1:])
