"""Measure the filter as people really start it, and print Markdown. Judge a model by this table.

    python -m bench.accuracy.starts CORPORA STARTERS [SECTION...]

STARTERS is a folder for the starters that each leave one source out. Empty it after a change to
the checks, or to how the starter is fitted.
"""

import argparse
import multiprocessing
import os
import random
from pathlib import Path

from spamd.types import Envelope

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from msgspec.structs import replace

from bench.accuracy import trials
from bench.accuracy.sets import Sets, share
from spamd.config import Senders
from spamd.evaluation.feedback import Feedback
from spamd.evaluation.measures import one_minus_roca
from spamd.evaluation.replay import empty_pipeline
from spamd.model.labels import Label
from tools.starter.corpora import CORPORA, MADE_UP, SOURCES

HAM, SPAM = Label.HAM, Label.SPAM
MAIL = [corpus for corpus in CORPORA if corpus.name != "20news"]
PUBLIC = [corpus.name for corpus in MAIL if corpus.source != MADE_UP]
MODERN = "modern-shared", "cwl-spam", "glitchy-spam"
LIST = "nvdimm-sample"
TESTED = 300  # of each class of each set
ARRIVING = "Thirty spams arrive, and are reported"
# Each set, its label, and how many of its messages are learned.
STARTS = {
    "Nothing": [],
    "Five and five": [("modern-shared", SPAM, 5), (LIST, HAM, 5)],
    "Another five and five": [("cwl-spam", SPAM, 5), ("openbmc-ham", HAM, 5)],
    "Junk only": [("modern-shared", SPAM, 74), ("cwl-spam", SPAM, 200)],
    "Inbox only": [("modern-shared", HAM, 70), ("openbmc-ham", HAM, 200)],
    "Today's Junk, an archive of 2002": [
        ("modern-shared", SPAM, 74),
        ("cwl-spam", SPAM, 200),
        ("spamassassin", HAM, 1000),
    ],
    "Today's Junk, Enron's archive": [
        ("modern-shared", SPAM, 74),
        ("glitchy-spam", SPAM, 90),
        ("enron1", HAM, 1000),
    ],
    ARRIVING: [("modern-shared", SPAM, 30)],
    "One mailing list": [(LIST, SPAM, 1000), (LIST, HAM, 1000)],
    "A mixed mailbox": [
        *[("modern-shared", SPAM, 74), ("cwl-spam", SPAM, 60), ("glitchy-spam", SPAM, 40)],
        *[("modern-shared", HAM, 70), ("markup-ham", HAM, 80), ("openbmc-ham", HAM, 100)],
        *[(LIST, SPAM, 30), ("bounces", HAM, 10), ("shipping", HAM, 10)],
    ],
}
# The lowest 1-ROCA in percent and the lowest cost of five peers, each given every label.
BEST_PEER = {
    "spamassassin": (0.122, 233),
    "csdmc": (0.0005, 12),
    "enron1": (0.263, 384),
    "enron2": (0.189, 336),
    "enron3": (0.144, 299),
    "modern-shared": (4.70, 71),
}


def day_one(sets, pool):
    yield "Mail", "Tagged", "Tagged, with authentication on"
    found = dict(
        zip(MAIL, pool.starmap(_untrained, [(sets, one.name) for one in MAIL]), strict=True)
    )
    public = [corpus for corpus in MAIL if corpus.source != MADE_UP]
    groups = {("All good mail", HAM): public}
    for kind in dict.fromkeys(corpus.kind for corpus in public if corpus.kind):
        groups[f"Good mail: {kind}", HAM] = [one for one in public if one.kind == kind]
    groups["Modern phishing and scams", SPAM] = [one for one in MAIL if one.name in MODERN]
    groups |= {(f"`{one.name}`, {label}", label): [one] for label in Label for one in MAIL}
    for (name, label), corpora in groups.items():
        flags = np.concatenate([found[corpus][label] for corpus in corpora], axis=1)
        if flags.size:
            yield name, *map(share, flags)


def _untrained(sets, name):
    """Authentication is that which the mail's own receivers recorded. Much has none."""
    mail = sets.read(name)
    ids = {
        found.value.partition(";")[0].strip()
        for one in mail
        for found in one.excerpt.auth_headers[:1]
    }
    senders = Senders(trusted_authserv_ids=tuple(ids | {"mx.example.org"}))
    both = trials.DEFAULTS, replace(trials.DEFAULTS, senders=senders)
    flags = np.array([sets.tagged(empty_pipeline(settings), mail) for settings in both])
    return {label: flags[:, [one.label is label for one in mail]] for label in Label}


def lopsided(sets, pool):
    yield "Learned", "Unfamiliar good mail tagged", "Modern spam caught", "List spam caught"
    yield from pool.starmap(_after_start, [(sets, name) for name in STARTS])


def _after_start(sets, start):
    pipeline = empty_pipeline(trials.DEFAULTS)
    for one in _training(sets, start) if start == ARRIVING else ():
        with sets.without(one.corpus):
            pipeline.record(pipeline.decide(Envelope(), one.parsed), "delivered")
            pipeline.trainer.add_labels([one.labelled()])
    pipeline.trainer.add_labels(one.labelled() for one in _training(sets, start))
    familiar = {name for name, label, _ in STARTS[start] if label is HAM}
    unfamiliar = [name for name in PUBLIC if name not in familiar]
    tests = (unfamiliar, HAM), (MODERN, SPAM), ([LIST], SPAM)
    return start, *(share(sets.tagged(pipeline, _tests(sets, *test))) for test in tests)


def _training(sets, start):
    return [one for part in STARTS[start] for one in sets.sample(*part, half=0)]


def _tests(sets, names, label):
    return [one for name in names for one in sets.sample(name, label, TESTED, half=1)]


def untidy(sets, pool):
    yield (
        "Order",
        "Good mail tagged, before and after",
        "Most that one correction added",
        "Spam caught, before and after",
    )
    yield from pool.starmap(
        _corrected, [(sets, order) for order in ("spam first", "ham first", "mixed")]
    )


def _corrected(sets, order):
    """The mixed mailbox, with 5% spam in its Inbox and 3% good mail in its Junk."""
    rng, mail = random.Random(order), _training(sets, "A mixed mailbox")
    ham, spam = ([one for one in mail if one.label is label] for label in Label)
    misfiled = rng.sample(spam, len(ham) // 19) + rng.sample(ham, len(spam) * 3 // 97)
    misfiled = misfiled[::-1] if order == "ham first" else misfiled
    if order == "mixed":
        rng.shuffle(misfiled)
    pipeline = empty_pipeline(trials.DEFAULTS)
    other = {HAM: SPAM, SPAM: HAM}
    pipeline.trainer.add_labels(
        one.labelled(other[one.label] if one in misfiled else None) for one in mail
    )
    tests = [
        _tests(sets, [name for name, kind, _ in STARTS["A mixed mailbox"] if kind is label], label)
        for label in Label
    ]
    tagged, before = (
        [sets.tagged(pipeline, tests[0]).mean()],
        sets.tagged(pipeline, tests[1]).mean(),
    )
    for one in misfiled:
        pipeline.trainer.add_labels([one.labelled()])
        tagged.append(sets.tagged(pipeline, tests[0]).mean())
    after, step = sets.tagged(pipeline, tests[1]).mean(), 100 * np.diff(tagged).max()
    return (
        order,
        f"{tagged[0]:.1%}, {tagged[-1]:.1%}",
        f"{step:.1f} points",
        f"{before:.1%}, {after:.1%}",
    )


def replays(sets, pool):
    yield "Stream", "Every label", "Only mistakes", "Best peer, every label"
    modes = Feedback.FULL, Feedback.MISTAKES
    runs = pool.starmap(_replayed, [(sets, name, mode) for name in BEST_PEER for mode in modes], 1)
    figures = np.concatenate(
        [np.reshape(runs, (-1, 2, 2)), np.reshape([*BEST_PEER.values()], (-1, 1, 2))], axis=1
    )
    for name, row in zip(BEST_PEER, figures, strict=True):
        yield f"`{name}`", *(f"{area:.3g}, {cost:.0f}" for area, cost in row)
    yield (
        "Geometric mean of the costs",
        *(f"{cost:.0f}" for cost in np.exp(np.log(figures[:, :, 1]).mean(axis=0))),
    )


def _replayed(sets, name, mode):
    with sets.without(name):
        results = trials.ours(sets.corpora / name, mode, settings=trials.DEFAULTS)
    cost = np.where(results.is_spam, ~results.tagged, 9 * results.tagged).sum()
    return 100 * one_minus_roca(results.is_spam, results.log_odds).value, cost


def padded(sets, pool):
    yield "Stream", "Still caught with good text added", "With hidden text added"
    yield from pool.starmap(_padded, [(sets, name) for name in BEST_PEER], 1)


def _padded(sets, name):
    with sets.without(name):
        caught, *still = trials.padded(sets.corpora / name, settings=trials.DEFAULTS)
    return f"`{name}`", *(f"{count / caught:.1%}" for count in still)


SECTIONS = {run.__name__: run for run in (day_one, lopsided, untidy, replays, padded)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=Path)
    parser.add_argument("starters", type=Path)
    parser.add_argument("sections", nargs="*", help=f"{', '.join(SECTIONS)}; all by default")
    given = parser.parse_args()
    given.starters.mkdir(parents=True, exist_ok=True)
    sets = Sets(given.corpora, given.starters)
    for source in SOURCES:
        sets.starter(source)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for name in given.sections or SECTIONS:
            heads, *rows = SECTIONS[name](sets, pool)
            lines = (f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))
            print(f"## {name}\n", *lines, sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
