"""pyspamd shadow"""

import json
import time

import click
import msgspec

from spamd.cli.options import current_settings
from spamd.cli.terminal import say
from spamd.store.queries import opened, shadow
from spamd.store.queries.shadow import Disagreement, OutcomeCount

_TAGGED_BY = {
    "both": ("spam", "spam"),
    "neither": ("ham", "ham"),
    "only pyspamd": ("spam", "ham"),
    "only the present filter": ("ham", "spam"),
}


class Row(msgspec.Struct):
    messages: int
    spam: int  # as people later said
    ham: int


class Comparison(msgspec.Struct):
    days: int
    unscored: int
    tagged_by: dict[str, Row]
    pyspamd_right: int
    rival_right: int
    both_wrong: int
    disagreements: list[Disagreement]


@click.command("shadow")
@click.option(
    "--days",
    type=click.IntRange(1, 36_500),
    default=30,
    metavar="N",
    help="Look at the last N days (30).",
)
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=20,
    metavar="N",
    help="List the newest N disagreements (20).",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(days: int, limit: int, as_json: bool) -> None:
    """Show where pyspamd and the present filter disagreed, and who was right.

    It covers mail that came through a listener with shadow: true. Who was right is known once
    someone moves, reports or trains the message.
    """
    settings = current_settings()
    with opened(settings.database) as db:
        counts = shadow.count_outcomes(db, days)
        listed = shadow.disagreements(db, days, limit)
    comparison = _compare(counts, days, listed)
    if as_json:
        print(json.dumps(msgspec.to_builtins(comparison)))
    elif counts:
        _show(comparison)
    elif not any(listener.shadow for listener in settings.listeners):
        say("No listener has shadow: true, so there is nothing to compare.")
    elif not settings.retention.history_days:
        say("retention.history_days is 0, so no verdict is kept to compare.")
    else:
        say(f"No mail came through a shadow listener in the last {days} days.")


def _compare(counts: list[OutcomeCount], days: int, listed: list[Disagreement]) -> Comparison:
    rows = {}
    for name, verdicts in _TAGGED_BY.items():
        truths = {one.truth: one.count for one in counts if (one.ours, one.rival) == verdicts}
        rows[name] = Row(sum(truths.values()), truths.get("spam", 0), truths.get("ham", 0))
    both, neither, ours, theirs = rows.values()
    return Comparison(
        days=days,
        unscored=sum(one.count for one in counts if not one.ours),
        tagged_by=rows,
        pyspamd_right=ours.spam + theirs.ham,
        rival_right=ours.ham + theirs.spam,
        both_wrong=both.ham + neither.spam,
        disagreements=listed,
    )


def _show(comparison: Comparison) -> None:
    both, neither, ours, theirs = comparison.tagged_by.values()
    disputed = ours.messages + theirs.messages
    compared = disputed + both.messages + neither.messages
    say(f"Messages compared in the last {comparison.days} days: {compared:,}")
    if comparison.unscored:
        say(f"Left out as unscored: {comparison.unscored:,}. `pyspamd status` may say why.")
    if not compared:
        return
    say()
    say(f"{'Tagged by':<24}{'Messages':>10}{'Later spam':>12}{'Later ham':>12}")
    for name, row in comparison.tagged_by.items():
        say(f"{name:<24}{row.messages:>10,}{row.spam:>12,}{row.ham:>12,}")
    say()
    right, wrong = comparison.pyspamd_right, comparison.rival_right
    say(
        f"Disagreements: {disputed:,}. pyspamd was right in {right:,}, the present filter in "
        f"{wrong:,}, and nobody has said in {disputed - right - wrong:,}."
    )
    say(f"Both wrong: {comparison.both_wrong:,}.")
    if not both.messages and not theirs.messages:
        say("The present filter tagged nothing. Does it run before the shadow listener?")
    if comparison.disagreements:
        say()
        say(f"{'ID':<14}{'Time':<18}{'pyspamd':<9}{'Present':<9}{'Right':<9}Message")
    for one in comparison.disagreements:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(one.time))
        winner = "-" if not one.truth else "pyspamd" if one.truth == one.ours else "present"
        message = f"{one.sender[:60] or '<>'}  {one.subject[:60]}".rstrip()
        say(f"{one.id:<14}{when:<18}{one.ours:<9}{one.rival:<9}{winner:<9}{message}")
