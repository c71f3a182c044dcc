"""What the evidence about senders earns, what forging one gains, and what vetting costs.

    python -m bench.accuracy.senders accuracy STREAM... [--relay NETWORK]
    python -m bench.accuracy.senders forgery STREAM [--relay NETWORK]
    python -m bench.accuracy.senders speed STREAM [--relay NETWORK]

Every host that a stream's Authentication-Results headers name is taken for the site's own.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from bench.accuracy.senders_style import under_name_of
from spamd.config import Senders, Settings
from spamd.evaluation.index import read_index
from spamd.evaluation.replay import Results, empty_pipeline, replay
from spamd.evaluation.streams import Example, from_index
from spamd.mail.author import author_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import Envelope, LabelledMessage, ParsedMessage
from testkit import ablation
from testkit.dns import Dns

DEFAULTS = Settings(database=Path("/nonexistent/pyspamd.db"), starter=False)
SEEDS, SHUFFLES = 5, 10
SMALL = 1000  # in a stream of fewer messages, their order decides much
USER = "reader@example.org"
CORRESPONDENTS = 1000
ROUNDS = 7


def trusting(mail: list[Example], relays: tuple[str, ...]) -> Senders:
    auth_headers = [stamp for message in mail for stamp in message.parsed.excerpt.auth_headers]
    hosts = {stamp.value.partition(";")[0].strip().lower() for stamp in auth_headers}
    return Senders(trusted_authserv_ids=tuple(hosts), forged_results_removed=True, relays=relays)


def replayed(mail: list[Example], senders: Senders, without: str, rng: int = 0) -> Results:
    """`rng` changes which messages the learner revisits, and so shows its noise."""
    with (
        ablation.without(without),
        patch("spamd.model.learner.Random", lambda seed: random.Random(seed + rng)),
        empty_pipeline(replace(DEFAULTS, senders=senders)) as pipeline,
    ):
        return replay(pipeline, mail)


def figures(results: Results) -> tuple[float, int]:
    """1-ROCA in percent, and the cost."""
    ham, spam = np.sort(results.log_odds[~results.is_spam]), results.log_odds[results.is_spam]
    below = (ham.searchsorted(spam, "left") + ham.searchsorted(spam, "right")).mean() / 2
    wrong = results.tagged != results.is_spam
    return 100 * (1 - below / len(ham)), int(np.where(results.is_spam, 1, 9) @ wrong)


def accuracy(stream: Path, relays: tuple[str, ...]) -> None:
    mail = list(from_index(stream).messages)
    runs = {"no sender evidence": (Senders(), "sender"), "defaults": (Senders(), "")}
    if (senders := trusting(mail, relays)).trusted_authserv_ids:
        runs["results trusted"] = senders, ""
    for name, how in runs.items():
        results = [figures(replayed(mail, *how, rng)) for rng in range(SEEDS)]
        line = "{}, {}: 1-ROCA {:.4f}%, cost {:.0f} ± {:.0f}".format(
            stream.name, name, *np.mean(results, axis=0), np.std(results, axis=0)[1]
        )
        if len(mail) < SMALL:
            orders = [random.Random(seed).sample(mail, len(mail)) for seed in range(SHUFFLES)]
            means = np.mean([figures(replayed(order, *how)) for order in orders], axis=0)
            line += "; in {} random orders {:.2f}%, {:.1f}".format(SHUFFLES, *means)
        print(line, flush=True)


def forgery(stream: Path, relays: tuple[str, ...]) -> None:
    """The later spam, under the From line of a known and allowed sender, and of a stranger."""
    mail = list(from_index(stream).messages)
    senders, earlier = trusting(mail, relays), mail[: 2 * len(mail) // 3]
    with empty_pipeline(replace(DEFAULTS, senders=senders)) as pipeline:
        good = [one.parsed for one in earlier if one.label is Label.HAM]
        proven = [
            x.excerpt for x in good if pipeline.explain(x).facts.authorship is Authorship.PROVEN
        ]
    counts = Counter(author_of(excerpt).address for excerpt in proven)
    victims = list(
        {author_of(x).address: x for x in proven if counts[author_of(x).address] > 1}.values()
    )
    senders = replace(senders, allow=tuple(counts))
    with empty_pipeline(replace(DEFAULTS, senders=senders)) as pipeline:
        replay(pipeline, earlier)
        later = [one.parsed.excerpt for one in mail[len(earlier) :] if one.label is Label.SPAM]
        disguises = {
            "as it was sent": later,
            "as known senders": [under_name_of(one, spam) for one in victims for spam in later],
            "as strangers": [under_name_of(_estranged(x), spam) for x in victims for spam in later],
        }
        print(f"{len(later)} spam, {len(victims)} known senders")
        for name, excerpts in disguises.items():
            decisions = [pipeline.check(ParsedMessage(b"", excerpt)) for excerpt in excerpts]
            tagged = np.mean([decision.tagged for decision in decisions])
            odds = np.mean([decision.log_odds for decision in decisions])
            print(f"  {name}: {tagged:.1%} tagged, mean log odds {odds:.2f}")


def _estranged(excerpt: Excerpt) -> Excerpt:
    """A From line of the same shape and suffix, in other letters."""
    start, dot, suffix = excerpt.header("from").rpartition(".")
    other = str.maketrans("aeiouAEIOUnrstl", "eiouaEIOUArstln")
    return Excerpt(headers=[("from", start.translate(other) + dot + suffix)])


def speed(stream: Path, relays: tuple[str, ...]) -> None:
    """CPU of all threads to score a message. The set-ups take turns, and the best round counts."""
    mail = list(from_index(stream).messages)
    messages = [path.read_bytes() for _, path in read_index(stream)][-500:]
    with ExitStack() as held:
        dns, folder = held.enter_context(Dns()), held.enter_context(tempfile.TemporaryDirectory())
        trusted = replace(trusting(mail, relays), nameservers=(dns.address,))
        lists = {"client_lists": ("bl.example",), "link_lists": ("uri.example",)}
        set_ups = {
            "defaults": Senders(),
            "results trusted": trusted,
            "results trusted, two DNS lists": replace(trusted, **lists),
        }
        site = Settings(database=Path(folder) / "mail.db")
        with Pipeline(replace(site, senders=trusted)) as pipeline:
            letter = b"To: First Last%d <a@firm%d.example>\n\n"
            pipeline.trainer.add_sent((letter % (n, n) for n in range(CORRESPONDENTS)), USER)
            pipeline.trainer.add_labels(
                LabelledMessage(one.parsed, one.label) for one in mail[:2000:2]
            )
        scorers = {
            name: _scorer(held.enter_context(Pipeline(settings)))
            for name, senders in set_ups.items()
            for settings in [replace(site, senders=senders)]
        }
        unchecked = held.enter_context(Pipeline(site))
        unchecked.sender_checks.with_facts = lambda excerpt, *_: excerpt  # type: ignore[method-assign]
        scorers = {"no checks": _scorer(unchecked)} | scorers
        rounds = [
            [asyncio.run(_time(j, messages)) for j in scorers.values()] for _ in range(ROUNDS)
        ]
    for name, seconds in zip(scorers, np.min(rounds, axis=0), strict=True):
        print(f"{stream.name}, {name}: {1e6 * seconds:.0f} µs")


def _scorer(pipeline: Pipeline) -> Callable[[bytes], Awaitable[None]]:
    envelope = Envelope(recipients=(USER,))

    async def score(message: bytes) -> None:
        assert not (await pipeline.decide_in_turn(envelope, message)).decision.unscored

    return score


async def _time(score: Callable[[bytes], Awaitable[None]], messages: list[bytes]) -> float:
    started = time.process_time()
    for message in messages:
        await score(message)
    return (time.process_time() - started) / len(messages)


def main() -> None:
    measures = {measure.__name__: measure for measure in (accuracy, forgery, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("streams", type=Path, nargs="+", help="folders with an index")
    parser.add_argument("--relay", action="append", default=[], help="the site's own")
    given = parser.parse_args()
    for stream in given.streams:
        measures[given.measure](stream, tuple(given.relay))


if __name__ == "__main__":
    main()
