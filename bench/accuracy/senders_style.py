"""How well a correspondent's profile tells their mail from mail that only bears their name.

    python -m bench.accuracy.senders_style CORPORA

The good mail of each stream is learned in order. Once a sender has a profile, each message of
theirs is tested before it is learned, and so is another sender's message under their From line.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from spamd.checks.style import LEAST_FIT
from spamd.evaluation.streams import from_index
from spamd.mail.author import author_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Facts
from spamd.model.counts import TokenCounts
from spamd.model.labels import SITE, Basis, Label, UserLabel
from spamd.model.model import Model
from spamd.model.reputation import HABIT_WEIGHTS, Reputation, reputation_keys
from spamd.tokens.style import Habit

STREAMS = ("spamassassin", "csdmc")
NEIGHBOURS = 100  # the other message is from about the same time, and so often the same list
MOST_TESTS = 40  # for each sender, so that a few news feeds do not decide the figure


def under_name_of(victim: Excerpt, other: Excerpt) -> Excerpt:
    name = victim.header("from")
    return replace(other, headers=[(k, name if k == "from" else v) for k, v in other.headers])


def trials(mail: list[Excerpt]) -> tuple[np.ndarray, np.ndarray, int]:
    """The familiarity of true messages and of swapped ones, and the number of senders."""
    counts, rng = TokenCounts(Model.empty(1)), random.Random(0)
    true, swapped, tests = [], [], defaultdict(int)
    for place, excerpt in enumerate(mail):
        address, reputation = author_of(excerpt).address, Reputation(counts.model)
        if (own := reputation.familiarity([], excerpt)) is not None and tests[address] < MOST_TESTS:
            near = mail[max(0, place - NEIGHBOURS) : place + NEIGHBOURS]
            if others := [one for one in near if author_of(one).address not in (address, "")]:
                tests[address] += 1
                true.append(own)
                swapped.append(
                    reputation.familiarity([], under_name_of(excerpt, rng.choice(others)))
                )
        known = replace(excerpt, facts=Facts(correspondent=True))
        keys = reputation_keys(known, 1, UserLabel(SITE, False, Basis.TOLD), shared=False)
        change = np.tile(np.array([0, 1, 0, 0], np.int32), (len(keys), 1))
        counts.add(counts.claim(np.array(keys, np.int64)), change)
    return np.array(true), np.array(swapped), sum(map(bool, tests.values()))


def caught_at_one_percent(true: np.ndarray, swapped: np.ndarray) -> float:
    return float((swapped < np.sort(true)[len(true) // 100]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path, help="a folder that holds the streams")
    corpora = parser.parse_args().corpora
    for name in STREAMS:
        messages = from_index(corpora / name).messages
        true, swapped, senders = trials(
            [m.parsed.excerpt for m in messages if m.label is Label.HAM]
        )
        alarms, caught = (
            np.mean([x @ HABIT_WEIGHTS < LEAST_FIT for x in one]) for one in (true, swapped)
        )
        fits = [np.array([x @ HABIT_WEIGHTS for x in one]) for one in (true, swapped)]
        print(f"{name}: {senders} senders, {len(true)} true and as many swapped messages")
        print(f"  as shipped: {caught:.1%} of swaps caught, {alarms:.1%} false alarms")
        print(f"  at 1% false alarms: {caught_at_one_percent(*fits):.1%}")
        for habit in Habit:
            alone = caught_at_one_percent(true[:, habit], swapped[:, habit])
            print(f"    {habit.name.lower()} alone: {alone:.1%}")


if __name__ == "__main__":
    main()
