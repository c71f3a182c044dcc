"""pyspamd train"""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import click
lazy from tqdm import tqdm

from spamd.cli.category_training import learn_category, learn_folders
from spamd.cli.labelling import Labeller
from spamd.cli.options import current_settings, user_option
from spamd.cli.path_lists import PathLists, paths_option
from spamd.cli.sources import Sources
from spamd.cli.terminal import say, warn
from spamd.cli.training_report import say_audit, say_folders
from spamd.feedback.accounts import folders_of
from spamd.mail.folder_names import GOOD_MAIL
from spamd.mail.mailbox_files import Skipped
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.policy.lists import ListMatch
from spamd.policy.reasons import despite_label
from spamd.store.records import LabelOutcome
from spamd.types import LabelledMessage, parsed

type Named = Iterable[tuple[str, LabelledMessage]]  # each with the name of its source

_FLAGS = {"--spam": Label.SPAM, "--ham": Label.HAM, "--forget": None}


@click.command(
    "train",
    cls=PathLists,
    options_metavar="[--user USER] [--account PATH...] [--spam PATH...] [--ham PATH...]"
    " [--forget PATH...] [--sent PATH...] [--audit] [--category NAME PATH...]",
)
@user_option
@paths_option("--account", "Learn from all the folders of this Maildir, or folder of mailboxes.")
@paths_option("--spam", "Learn these as spam.")
@paths_option("--ham", "Learn these as good mail.")
@paths_option("--sent", "Learn whom these were sent to.")
@paths_option("--forget", "Take these out again.")
@paths_option("--category", "Learn these as mail of the folder or keyword that is named first.")
@click.option("--audit", is_flag=True, help="List the labels that look wrong.")
def command(
    user: str,
    account: tuple[str, ...],
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    sent: tuple[str, ...],
    forget: tuple[str, ...],
    category: tuple[str, ...],
    audit: bool,
) -> None:
    """Learn from spam and good mail, or correct a mistake.

    A PATH is a message, an mbox, a Maildir, a folder of messages, - for standard input, or the ID
    from a message's header. Learning a message twice changes nothing, and a new label replaces
    the old one. A running daemon uses the result at once.
    """
    flags = _flag_of_each_path({"--forget": forget, "--spam": spam, "--ham": ham})
    if not (flags or sent or account or audit or category):
        raise click.UsageError(
            "Give --account, --spam, --ham or --forget, each with one PATH or more."
        )
    with Pipeline(current_settings()) as pipeline:
        if category:
            learn_category(pipeline, user, category[0], category[1:])
        if sent:  # first, so that the checks know who is a correspondent
            _learn_sent(pipeline, sent, user)
        in_bulk = bool(flags or account) and _learn(
            pipeline, [*forget, *spam, *ham], flags, account, user
        )
        if (
            (audit or in_bulk)
            and not say_audit(pipeline, user or (None if audit else ""))
            and audit
        ):
            say("No label looks wrong.")


def _learn(
    pipeline: Pipeline,
    paths: list[str],
    flags: dict[str, str],
    accounts: tuple[str, ...],
    user: str,
) -> bool:
    """Returns whether that was a whole mailbox."""
    sources = Sources(paths, pipeline)
    labeller, listed = Labeller(pipeline, sources, user), dict[ListMatch, None]()
    folders = [
        one for path in accounts for one in folders_of(path, pipeline, user, sources.skipped)
    ]
    for folder in folders:  # what is named by itself keeps its own flag
        folder.files = [one for one in folder.files if not sources.names(one)]
    if pipeline.settings.senders.correspondents:
        pipeline.trainer.add_sent(labeller.sent(folders), user)
    named = (one for path, flag in flags.items() for one in labeller.named(path, _FLAGS[flag]))
    with _progress(_noting_lists(pipeline, chain(named, labeller.found(folders)), listed)) as (
        labels,
        trained,
    ):
        agreed = labeller.agreed(labels)
        outcomes = pipeline.trainer.add_labels(agreed, trained)
    if accounts:
        say("The folders counted as follows.")
        say_folders((name, kind, count) for (name, kind), count in labeller.counted.items())
        read = {name for name, _ in labeller.counted}
        say_folders(
            (one.name, one.kind, None)
            for one in folders
            if one.name not in read and one.files and one.kind not in GOOD_MAIL
        )
    _say_counts(labeller.read, outcomes, sources.skipped)
    if accounts:
        learn_folders(pipeline, user, folders)
    for match in listed:
        say(despite_label(match.entry, match.denies))
    if not labeller.counted:
        sources.insist_on_mail()
    if accounts and not labeller.read[Label.SPAM]:
        warn("found no spam. If it is in a folder with an unusual name, give that with --spam")
    if why := pipeline.status().tagging:
        warn(f"nothing is tagged yet. {why}")
    return any(one.bulk or not one.source.by_person for one in agreed)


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


def _noting_lists(pipeline: Pipeline, labels: Named, listed: dict[ListMatch, None]) -> Named:
    """Gathers the entries that go against a label."""
    for name, one in labels:
        one.message = parsed(one.message)
        match = one.label and pipeline.list_match(one.message, one.user)
        if match and match.denies != (one.label is Label.SPAM):
            listed[match] = None
        yield name, one


@contextmanager
def _progress(
    labels: Named,
) -> Iterator[tuple[Named, Callable[[int, int], None] | None]]:
    """One bar on a terminal, first for reading and then for learning. None anywhere else."""
    if not sys.stderr.isatty():
        yield labels, None
        return
    with tqdm(desc="Reading", unit=" messages", leave=False) as bar:

        def counted() -> Named:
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
    read: Counter[Label | None], outcomes: Counter[LabelOutcome], skipped: list[Skipped]
) -> None:
    kinds = {Label.SPAM: "spam", Label.HAM: "ham", None: "to forget"}
    totals = ", ".join(f"{read[flag]:,} {kind}" for flag, kind in kinds.items() if read[flag])
    say(f"Read {totals or 'no messages'}.")
    counts = [f"{outcomes[LabelOutcome.LEARNED]:,} learned"]
    counts += [
        f"{outcomes[outcome]:,} {words}"
        for outcome, words in (
            (LabelOutcome.RELABELLED, "relabelled"),
            (LabelOutcome.OVERRULED, "left as a person labelled them"),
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
