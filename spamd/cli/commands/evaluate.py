"""pyspamd evaluate"""

import json
from pathlib import Path

import click
import msgspec

from spamd.cli import replaying
from spamd.cli.options import current_settings
from spamd.cli.path_lists import PathLists
from spamd.cli.replaying import Paths, say_notes, say_table
from spamd.cli.terminal import say
from spamd.config import Costs
from spamd.evaluation.categories import replay_categories, result_line
from spamd.evaluation.feedback import Feedback
from spamd.evaluation.findings import ranking
from spamd.evaluation.folders import Month, live_a_month
from spamd.evaluation.index import read_entries
from spamd.evaluation.measures import errors
from spamd.evaluation.replay import empty_pipeline, replay
from spamd.evaluation.summary import Summary, summarise

_FOLDERS = "folders"


@click.command("evaluate", cls=PathLists)
@replaying.stream_options
@click.option(
    "--feedback",
    type=click.Choice([*(mode.value for mode in Feedback), _FOLDERS], case_sensitive=False),
    default=Feedback.FULL.value,
    help="Which labels are learned: all at once (the default), only mistakes after the first 200 "
    "messages, all but 50 to 500 messages late, all with 3% wrong, or what imap-train makes of a "
    "month in a careless person's folders.",
)
@click.option("--categories", is_flag=True, help="Measure sorting: INDEX has `FOLDER PATH` lines.")
@replaying.output_option("--results", "FILE", "Write `LABEL LOG_ODDS spam|ham` for each message.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(
    index: Path | None,
    ham: Paths,
    spam: Paths,
    feedback: str,
    categories: bool,
    results: Path | None,
    as_json: bool,
) -> None:
    """Measure accuracy on labelled mail.

    A filter that starts empty scores each message in arrival order, and then learns it. The
    site's database is not touched. An INDEX has `ham PATH` or `spam PATH` on each line.
    """
    settings = current_settings()
    replaying.protect_inputs(results, settings, index, *ham, *spam)
    if categories:
        if not index or ham or spam or feedback != Feedback.FULL:
            raise click.UsageError("--categories takes an INDEX, and no mailboxes or --feedback.")
        return _evaluate_categories(index, settings.categories.precision, results, as_json)
    stream = replaying.named_stream(index, ham, spam)
    if stream is None:
        raise click.UsageError("Give an INDEX, or --ham and --spam.")
    messages, month = replaying.with_progress(stream), None
    with empty_pipeline(settings) as pipeline:
        if feedback == _FOLDERS:
            month = live_a_month(pipeline, messages, stream.size, settings.imap.keep_days)
        replayed = month.results if month else replay(pipeline, messages, Feedback(feedback))
    if results:
        results.write_text("".join(replayed.lines()))
    if month:
        replayed = replayed[month.start :]
        stream.notes.append(
            f"The first {month.start:,} messages lay sorted in the mailbox, and are not measured. "
            "Nothing is refused in this mode."
        )
    summary = summarise(replayed, settings.costs, stream.notes)
    if as_json:
        taught = {"taught": msgspec.to_builtins(month.taught)} if month else {}
        return print(json.dumps({"feedback": feedback} | msgspec.to_builtins(summary) | taught))
    say(f"Replayed {summary.ham:,} ham and {summary.spam:,} spam, with {feedback} feedback.")
    if summary.unscored < len(replayed) and summary.ham and summary.spam:
        if summary.unscored:
            say(f"{summary.unscored:,} went unscored, and count as not tagged.")
        _say_measures(summary, settings.costs)
        _say_calibration(summary)
    if month:
        _say_month(month)
    return say_notes(summary.notes)


def _evaluate_categories(
    index: Path, precision: float, results: Path | None, as_json: bool
) -> None:
    guesses = list(replay_categories(read_entries(index), precision))
    if results:
        results.write_text("".join(result_line(*one) for one in guesses))
    right = sum(name == guess.category for name, guess in guesses if guess)
    moves = [name == guess.category for name, guess in guesses if guess and guess.sure]
    if as_json:
        counts = {"messages": len(guesses), "right": right}
        return print(json.dumps(counts | {"moved": len(moves), "moved_right": sum(moves)}))
    return say_table(
        [
            ("Guessed right", _share(right, len(guesses))),
            ("Moved", _share(len(moves), len(guesses))),
            ("Moved to the right folder", _share(sum(moves), len(moves))),
        ]
    )


def _say_month(month: Month) -> None:
    weeks = []
    for number, week in enumerate(month.weeks(), 1):
        (tagged, missed), spam = errors(week), int(week.is_spam.sum())
        weeks.append((str(number), _share(tagged, len(week) - spam), _share(missed, spam)))
    say()
    say_table([("Week", "Ham tagged", "Spam missed"), *weeks])
    labels = [(one.label, one.source, f"{one.right:,}", f"{one.wrong:,}") for one in month.taught]
    say()
    say_table([("Label", "Source", "Right", "Wrong"), *labels])


def _say_measures(summary: Summary, costs: Costs) -> None:
    sum_of_costs = f"{costs.tagged_ham:g} x ham tagged + {costs.missed_spam:g} x spam missed"
    say()
    say_table(
        [
            ("1-ROCA", ranking(summary.one_minus_roca)),
            ("Spam missed at 0.1% of ham lost", _missed(summary.spam_missed_at_1_in_1000, 1000)),
            ("Spam missed at 1% of ham lost", _missed(summary.spam_missed_at_1_in_100, 100)),
            ("Ham tagged", _share(summary.ham_tagged, summary.ham)),
            ("Spam missed", _share(summary.spam_missed, summary.spam)),
            ("Cost", f"{summary.cost:,.10g} ({sum_of_costs})"),
            ("Cost at the best threshold", f"{summary.best_cost:,.10g}"),
            ("Ham refused with reject: true", _share(summary.ham_refused, summary.ham)),
            ("Spam refused with reject: true", _share(summary.spam_refused, summary.spam)),
        ]
    )


def _say_calibration(summary: Summary) -> None:
    rows = [
        (f"{b.low:g} to {b.high:g}", f"{b.messages:,}", f"{b.ham:,}", f"{b.ham_claimed:,.1f}")
        for b in summary.calibration
    ]
    say()
    say_table([("Probability of spam", "Messages", "Ham", "Ham if calibrated"), *rows])


def _missed(share: float | None, ham_needed: int) -> str:
    return f"too few to tell: needs {ham_needed:,} ham" if share is None else f"{share:.2%}"


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / max(total, 1):.2%})"
