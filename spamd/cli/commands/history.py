"""pyspamd history"""

import json
import math
import time

import click
import msgspec

from spamd.cli.options import Moment, current_settings
from spamd.cli.terminal import say, warn
from spamd.decision import probability_of
from spamd.errors import NoInputError
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Entry, LabelRecord, Query


@click.command("history")
@click.option("--sender", default="", metavar="TEXT", help="Part of the envelope's sender.")
@click.option("--recipient", default="", metavar="TEXT", help="Part of the recipient.")
@click.option("--subject", default="", metavar="TEXT", help="Part of the subject.")
@click.option("--user", metavar="USER", help="Mail for this person, under any of their aliases.")
@click.option("--since", type=Moment(), help="A date, a date and time, or an age such as 3d.")
@click.option("--until", type=Moment(), help="Likewise.")
@click.option("--labels", is_flag=True, help="List who taught what, by user and time.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=50,
    show_default=True,
    metavar="N",
    help="Show the latest N; 0 shows all.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.argument("id", default="")
def command(
    id: str,
    sender: str,
    recipient: str,
    subject: str,
    user: str | None,
    since: float | None,
    until: float | None,
    labels: bool,
    limit: int,
    as_json: bool,
) -> None:
    """Find what happened to mail, and who taught what.

    ID is the one in a message's header, or the mail server's queue ID.
    """
    if labels and (id or sender or recipient or subject):
        raise click.UsageError("--labels goes with --user, --since and --until only.")
    query = Query(
        id=id.strip(),
        sender=sender,
        recipient=recipient,
        subject=subject,
        user=user,
        since=since or 0,
        until=until or math.inf,
        limit=limit + 1 if limit else -1,
    )
    settings = current_settings()
    with Pipeline(settings) as pipeline:
        found = pipeline.queries.labels(query) if labels else pipeline.queries.history(query)
    if id and not found:
        days = settings.retention.history_days
        raise NoInputError(f"{id}: no such message in the history, which covers {days} days")
    for one in found[-limit:]:
        if as_json:
            print(_json_line(one))
        elif isinstance(one, Entry):
            _say_entry(one)
        else:
            say(f"{_describe(one)}  {one.id or '-'}  {one.subject}")
    if not found:
        warn("nothing matches")
    elif len(found) > limit > 0:
        warn(f"these are the latest {limit}; --limit 0 shows all")


def _json_line(found: Entry | LabelRecord) -> str:
    if isinstance(found, LabelRecord):
        return json.dumps(msgspec.to_builtins(found))
    labels = [
        {key: getattr(taught, key) for key in ("time", "user", "label", "source", "effect")}
        for taught in found.labels
    ]
    delivery = found.delivery
    more = {"spared": bool(delivery.spared), "labels": labels}
    return json.dumps(msgspec.structs.asdict(delivery) | more)


def _say_entry(entry: Entry) -> None:
    delivery = entry.delivery
    probability = probability_of(delivery.log_odds)
    queued = f" as {delivery.queue_id}" if delivery.queue_id else ""
    say(
        f"{_when(delivery.time)}  {delivery.id}  {delivery.verdict} {probability:.4f}  "
        f"{delivery.outcome}{queued}"
    )
    say(f"    <{delivery.sender}> to <{delivery.recipient}>  {delivery.subject}".rstrip())
    for taught in entry.labels:
        say(f"    {_describe(taught)}")


def _describe(taught: LabelRecord) -> str:
    teacher = taught.user or "the site"
    return f"{_when(taught.time)}  {taught.label} by {teacher} ({taught.source}, {taught.effect})"


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
