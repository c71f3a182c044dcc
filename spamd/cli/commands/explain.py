"""pyspamd explain"""

import click

from spamd.checks.descriptions import describe
from spamd.cli.options import complete_path, current_settings, user_option
from spamd.cli.sources import Sources, id_in
from spamd.cli.terminal import say, when
from spamd.decision import Reason, probability_of
from spamd.errors import NoInputError
from spamd.mail.facts import Authorship
from spamd.model.evidence import Clue
from spamd.pipeline import Explanation, Pipeline
from spamd.policy.reasons import grounds, sentences
from spamd.store.queries.search import Query
from spamd.store.records import Delivery
from spamd.types import ParsedMessage, parsed


@click.command("explain")
@user_option
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    metavar="N",
    help="How many clues to list each way; 0 lists all.",
)
@click.argument("path", shell_complete=complete_path)
def command(user: str, top: int, path: str) -> None:
    """Show the evidence behind the verdict on a message, as the filter sees it now.

    PATH is a message, - for standard input, or the ID from a message's header. For a mailbox,
    each message is explained in turn. For an ID, what was decided when the message came is shown
    first, and one with a single recipient is explained as they see it.
    """
    with Pipeline(current_settings()) as pipeline:
        if (id := id_in(path)) and (deliveries := _deliveries(pipeline, id, user)):
            _say_history(deliveries)
            if len(readers := {one.user for one in deliveries}) == 1:
                user = user or readers.pop()
            try:
                message = pipeline.queries.recall(id)
            except NoInputError:
                say("Its text is not kept (retention.text_days), so it cannot be scored again.")
                return
            assert message
            _explain(
                pipeline, f"{id} for {user}, now" if user else f"{id}, now", message, user, top
            )
            return
        sources = Sources([path], pipeline)
        for number, (source, found) in enumerate(sources):
            if number:
                say()
            _explain(pipeline, source, found, user, top)
        sources.insist_on_mail()


def _deliveries(pipeline: Pipeline, id: str, user: str) -> list[Delivery]:
    """The user's, if they are among the recipients."""
    found = [one.delivery for one in pipeline.queries.history(Query(id=id))]
    found, user = [one for one in found if one.id == id], pipeline.users.user_of(user)
    return [one for one in found if one.user == user] or found


def _say_history(deliveries: list[Delivery]) -> None:
    for delivery in deliveries:
        decision, to = delivery.decision, delivery.recipient and f" to {delivery.recipient}"
        chance = "" if decision.unscored else f", probability of spam {decision.probability:.4f}"
        say(f"{delivery.id}{to}, on {when(delivery.time)}: {decision.summary}{chance}")
        for sentence in sentences(decision):
            say(sentence)
        say()


def _explain(
    pipeline: Pipeline, source: str, message: bytes | ParsedMessage, user: str, top: int
) -> None:
    explanation = pipeline.explain(message, user)
    decision = explanation.decision
    if decision.unscored:
        say(f"{source}: {decision.verdict} (unscored: {decision.unscored})")
        say(pipeline.status().tagging)
        return
    say(f"{source}: {decision.verdict}")
    for sentence in sentences(
        decision, grounds(decision, explanation.clues), "command", came=False
    ):
        say(sentence)
    say()
    say(
        f"Probability of spam {decision.probability:.4f}, log odds {decision.log_odds:+.2f}; "
        f"mail is tagged above {explanation.costs.tag_threshold:+.2f}."
    )
    if decision.reason != Reason.SCORE:
        say(f"By its score alone, it would be {probability_of(explanation.log_odds):.4f}.")
    if not decision.tagged and pipeline.sorts_for(user):
        sorting = pipeline.sorting(parsed(message).excerpt, user)
        if guess := sorting.folder:
            fate = "would be filed there" if guess.sure else "would stay in the Inbox"
            say(f"Its likeliest folder is {guess.category} ({guess.probability:.0%}). It {fate}.")
        for keyword in sorting.keywords:
            say(f"It would be marked {keyword}.")
    if explanation.label:
        say(f"This very message was learned as {explanation.label}.")
    _say_sender(explanation)
    _say_evidence(explanation, top)


def _say_sender(explanation: Explanation) -> None:
    """Also what has no weight yet, since no labelled mail has shown it."""
    facts = explanation.facts
    checks = [f"{check.method}={check.result} {check.domain}".strip() for check in facts.checks]
    lines = [f"came from {facts.client}"] if facts.client else []
    if checks or facts.authorship is not Authorship.UNKNOWN:
        lines.append(f"the From address is {facts.authorship}: {', '.join(checks) or 'no results'}")
    lines += [f"language: {facts.language}"] if facts.language else []
    if lines := [*lines, *map(describe, (*facts.listings, *(facts.signals or ())))]:
        say()
        say("The sender")
        for line in lines:
            say(f"  {line}")


def _say_evidence(explanation: Explanation, top: int) -> None:
    _say_clues("For spam", [clue for clue in explanation.clues if clue.weight > 0], top)
    _say_clues("For good mail", [clue for clue in explanation.clues if clue.weight < 0], top)
    say()
    say("The log odds, by kind of evidence")
    for family, weight in sorted(explanation.families.items(), key=lambda item: -abs(item[1])):
        say(f"  {weight:+7.2f}  {family}")
    say(f"  {explanation.base:+7.2f}  before any evidence")


def _say_clues(title: str, clues: list[Clue], top: int) -> None:
    if not clues:
        return
    shown = clues[: top or None]
    width = max(len("kind"), *(len(clue.family) for clue in shown))
    say()
    say(title)
    say(f"  {'weight':>7}  {'spam':>6}  {'ham':>6}  {'kind':<{width}}  clue")
    for clue in shown:
        where = (
            f"  (in {clue.attachment})"
            if clue.attachment
            else f"  [{clue.signal}]" * bool(clue.signal)
        )
        counts = f"{clue.spam:6}  {clue.ham:6}" if clue.spam or clue.ham else " " * 14
        say(f"  {clue.weight:+7.3f}  {counts}  {clue.family:<{width}}  {clue.text}{where}")
    if rest := clues[len(shown) :]:
        say(f"  {sum(clue.weight for clue in rest):+7.3f}  from {len(rest):,} weaker clues")
