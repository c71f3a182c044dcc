"""pyspamd history"""

import json
import math
from collections.abc import Iterable

import click
import msgspec

from spamd.cli.options import Moment, current_settings
from spamd.cli.terminal import say, warn, when
from spamd.errors import NoInputError
from spamd.policy.reasons import sentences
from spamd.store.queries.search import MOST_TERMS, Entry, LabelRecord, Query, terms_of
from spamd.store.queries.stored import Queries
from spamd.store.records import VERDICTS


@click.command("history")
@click.option(
    "--sender",
    default="",
    metavar="TEXT",
    help="Part of the envelope's sender, or of the From address or name.",
)
@click.option(
    "--recipient",
    default="",
    metavar="TEXT",
    help="Part of the recipient, or of the owner of that alias.",
)
@click.option("--subject", default="", metavar="TEXT", help="Part of the subject.")
@click.option("--user", metavar="USER", help="Mail for this person, under any of their aliases.")
@click.option("--verdict", type=click.Choice(VERDICTS, case_sensitive=False), help="Only this one.")
@click.option("--since", type=Moment(), help="A date, a date and time, or an age such as 3d.")
@click.option("--until", type=Moment(), help="Likewise.")
@click.option("--labels", is_flag=True, help="List who labelled what, by user and time.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=50,
    show_default=True,
    metavar="N",
    help="Show the latest N; 0 shows all.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.argument("words", nargs=-1, metavar="[ID | WORDS]")
def command(
    words: tuple[str, ...],
    sender: str,
    recipient: str,
    subject: str,
    user: str | None,
    verdict: str | None,
    since: float | None,
    until: float | None,
    labels: bool,
    limit: int,
    as_json: bool,
) -> None:
    """Find what happened to mail, and who labelled what.

    ID is the one in a message's header, or the mail server's queue ID. Each of the WORDS is
    looked for in the subject, the addresses and the From name. Quote a phrase.
    """
    # The shell has taken the quotes from a phrase.
    text = " ".join(f'"{one}"' if " " in one and '"' not in one else one for one in words)
    if len(terms := terms_of(text)) > MOST_TERMS:
        raise click.UsageError(f"Search for at most {MOST_TERMS} words or phrases.")
    if labels and (terms or sender or recipient or subject or verdict):
        raise click.UsageError("--labels goes with --user, --since and --until only.")
    query = Query(
        terms=terms,
        verdict=verdict or "",
        sender=sender,
        recipient=recipient,
        subject=subject,
        user=user,
        since=since or 0,
        until=until or math.inf,
        limit=limit + 1 if limit else -1,
    )
    settings = current_settings()
    queries = Queries(settings)
    shown: Iterable[Entry | LabelRecord]
    if labels:
        records = queries.labels(query)
        found, shown = len(records), records[-limit:]
    else:
        rows = queries.rows_of_history(query)
        found, shown = len(rows), queries.each_entry(rows[-limit:])
    if terms and not found:
        days = settings.retention.history_days
        raise NoInputError(f"{text}: no such message in the history, which covers {days} days")
    for one in shown:
        if as_json:
            print(_json_line(one))
        elif isinstance(one, Entry):
            _say_entry(one)
        else:
            say(f"{_describe(one)}  {one.id or '-'}  {one.subject}")
    if not found:
        warn("nothing matches")
    elif found > limit > 0:
        warn(f"these are the latest {limit}; --limit 0 shows all")


def _json_line(found: Entry | LabelRecord) -> str:
    if isinstance(found, LabelRecord):
        return json.dumps(msgspec.to_builtins(found))
    labels = [
        {key: getattr(record, key) for key in ("time", "user", "label", "source", "effect")}
        for record in found.labels
    ]
    delivery = found.delivery
    more = {"spared": bool(delivery.spared), "action": delivery.decision.action, "labels": labels}
    return json.dumps(msgspec.structs.asdict(delivery) | more)


def _say_entry(entry: Entry) -> None:
    delivery = entry.delivery
    probability = delivery.decision.probability
    queued = f" as {delivery.queue_id}" if delivery.queue_id else ""
    say(
        f"{when(delivery.time)}  {delivery.id}  {delivery.verdict} {probability:.4f}  "
        f"{delivery.outcome}{queued}"
    )
    say(f"    <{delivery.sender}> to <{delivery.recipient}>  {delivery.subject}".rstrip())
    if delivery.from_name or delivery.from_address not in ("", delivery.sender):
        say(f"    From: {delivery.from_name} <{delivery.from_address}>".replace(":  <", ": <"))
    if delivery.reason:
        say(f"    {' '.join(sentences(delivery.decision))}")
    for record in entry.labels:
        say(f"    {_describe(record)}")


def _describe(record: LabelRecord) -> str:
    who = record.user or "the site"
    return f"{when(record.time)}  {record.label} by {who} ({record.source}, {record.effect})"
