"""pyspamd train"""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click
lazy from tqdm import tqdm

from spamd.cli.options import current_settings, user_option
from spamd.cli.path_lists import PathLists, paths_option
from spamd.cli.sources import Sources
from spamd.cli.terminal import say, warn
from spamd.mail.mailboxes import Skipped
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.policy.lists import ListMatch
from spamd.policy.reasons import despite_label
from spamd.store.records import LabelOutcome
from spamd.types import LabelledMessage, parsed

_FLAGS = {"--spam": Label.SPAM, "--ham": Label.HAM, "--forget": None}


@click.command(
    "train",
    cls=PathLists,
    options_metavar="[--user USER] [--spam PATH...] [--ham PATH...] [--forget PATH...]"
    " [--sent PATH...]",
)
@user_option
@paths_option("--spam", "Learn these as spam.")
@paths_option("--ham", "Learn these as good mail.")
@paths_option("--sent", "Learn whom these were sent to.")
@paths_option("--forget", "Take these out again.")
def command(
    user: str,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    sent: tuple[str, ...],
    forget: tuple[str, ...],
) -> None:
    """Learn from spam and good mail, or correct a mistake.

    A PATH is a message, an mbox, a Maildir, a folder of messages, - for standard input, or the ID
    from a message's header. Learning a message twice changes nothing, and a new label replaces
    the old one. A running daemon uses the result at once.
    """
    flags = _flag_of_each_path({"--forget": forget, "--spam": spam, "--ham": ham})
    if not flags and not sent:
        raise click.UsageError("Give --spam, --ham or --forget, each with one PATH or more.")
    with Pipeline(current_settings()) as pipeline:
        if sent:  # first, so that the checks know who is a correspondent
            _learn_sent(pipeline, sent, user)
        if not flags:
            return
        sources = Sources([*forget, *spam, *ham], pipeline)
        read: Counter[str] = Counter()
        listed: dict[ListMatch, None] = {}
        labels = _noting_lists(pipeline, _labels(flags, sources, user, read), listed)
        with _progress(labels) as (labels, trained):
            outcomes = pipeline.trainer.add_labels(labels, trained)
        _say_counts(read, outcomes, sources.skipped)
        for match in listed:
            say(despite_label(match.entry, match.denies))
        sources.insist_on_mail()
        if why := pipeline.status().tagging:
            warn(f"nothing is tagged yet. {why}")


def _flag_of_each_path(lists: dict[str, tuple[str, ...]]) -> dict[str, str]:
    flags: dict[str, str] = {}
    places: dict[str, str] = {}
    for flag, paths in lists.items():
        for path in paths:
            other = places.setdefault(os.path.realpath(path), flag)
            if other != flag:
                raise click.UsageError(f"{path!r} is given to both {other} and {flag}. Choose one.")
            flags[path] = flag
    return flags


def _learn_sent(pipeline: Pipeline, paths: tuple[str, ...], user: str) -> None:
    sources = Sources(list(paths), pipeline)
    count = pipeline.trainer.add_sent((one for _, one in sources if isinstance(one, bytes)), user)
    sources.insist_on_mail()
    say(f"Learned the addressees of {count:,} sent message{'s' * (count != 1)}.")


def _labels(
    flags: dict[str, str], sources: Sources, user: str, read: Counter[str]
) -> Iterator[LabelledMessage]:
    for path, flag in flags.items():
        # In `--ham mail --spam mail/adverts`, the adverts are spam and only spam.
        for _, message in sources.read(path, but=sources.named_inside(path)):
            read[flag] += 1
            yield LabelledMessage(message, _FLAGS[flag], user)


def _noting_lists(
    pipeline: Pipeline, labels: Iterable[LabelledMessage], listed: dict[ListMatch, None]
) -> Iterable[LabelledMessage]:
    """Gathers the entries that go against a label."""
    for one in labels:
        one.message = parsed(one.message)
        match = one.label and pipeline.list_match(one.message, one.user)
        if match and match.denies != (one.label is Label.SPAM):
            listed[match] = None
        yield one


@contextmanager
def _progress(
    labels: Iterable[LabelledMessage],
) -> Iterator[tuple[Iterable[LabelledMessage], Callable[[int, int], None] | None]]:
    """One bar on a terminal, first for reading and then for learning. None anywhere else."""
    if not sys.stderr.isatty():
        yield labels, None
        return
    with tqdm(desc="Reading", unit=" messages", leave=False) as bar:

        def counted() -> Iterator[LabelledMessage]:
            for label in labels:
                bar.update()
                yield label

        def trained(done: int, total: int) -> None:
            if bar.total != total:
                bar.set_description_str("Learning", refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        yield counted(), trained


def _say_counts(
    read: Counter[str], outcomes: Counter[LabelOutcome], skipped: list[Skipped]
) -> None:
    kinds = {"--spam": "spam", "--ham": "ham", "--forget": "to forget"}
    totals = ", ".join(f"{read[flag]:,} {kind}" for flag, kind in kinds.items() if read[flag])
    say(f"Read {totals or 'no messages'}.")
    counts = [f"{outcomes[LabelOutcome.LEARNED]:,} learned"]
    counts += [
        f"{outcomes[outcome]:,} {words}"
        for outcome, words in (
            (LabelOutcome.RELABELLED, "relabelled"),
            (LabelOutcome.FORGOTTEN, "forgotten"),
            (LabelOutcome.UNKNOWN, "never learned"),
        )
        if outcomes[outcome]
    ]
    counts += [f"{outcomes[LabelOutcome.KNOWN]:,} already known", f"{len(skipped):,} skipped"]
    say(f"{', '.join(counts)}.")
    by_cause = defaultdict(list)
    for one in skipped:
        by_cause[one.cause].append(one.source)
    for cause, names in by_cause.items():
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        say(f"  {len(names):,} skipped, {cause}: {', '.join(names[:3])}{more}")
