"""What the starter's clustering keeps of naive Bayes's accuracy on 20 Newsgroups.

python -m bench.accuracy.clusters CORPORA
"""

import re
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from spamd.mail.read import read_excerpt
from tools.starter.clustering import cluster

TRAINING = 11_314  # messages: the usual split by date
SMOOTHING = 0.01


def read(folder):
    """How often each message has each word, and each message's group."""
    groups, words, rows, columns = [], {}, [], []
    for row, (group, path) in enumerate(
        map(str.split, (folder / "index").read_text().splitlines())
    ):
        excerpt = read_excerpt((folder / path).read_bytes())
        found = re.findall(r"[a-z]{2,}", f"{excerpt.header('subject')} {excerpt.text}".lower())
        columns += [words.setdefault(word, len(words)) for word in found]
        rows += [row] * len(found)
        groups.append(group)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns))), np.unique(
        groups, return_inverse=True
    )[1]


def main():
    counts, groups = read(Path(sys.argv[1], "20news"))
    counts = counts[:, counts[:TRAINING].sum(axis=0) > 1]
    by_group = counts[:TRAINING].T @ np.eye(groups.max() + 1)[groups[:TRAINING]] + SMOOTHING
    words = np.arange(len(by_group))
    print("Clusters, the first with one word in each, and the messages filed right")
    for clusters in (len(words), 200, 50):
        members = sparse.csr_array((np.ones(len(words)), (words, cluster(by_group, clusters))))
        shared = members.T @ by_group
        chosen = (counts[TRAINING:] @ members @ np.log(shared / shared.sum(axis=0))).argmax(axis=1)
        print(f"{clusters:,}: {np.mean(chosen == groups[TRAINING:]):.1%}")


if __name__ == "__main__":
    main()
