"""pyspamd rules"""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import batched

import click

from spamd.checks.signals import signals_of
from spamd.cli.options import current_settings
from spamd.cli.terminal import say, warn, when
from spamd.decision import Reason
from spamd.model.labels import SITE, Label
from spamd.pipeline import Pipeline
from spamd.policy.rules import Rules
from spamd.store.queries import delivered
from spamd.store.queries.search import Entry, Query
from spamd.types import DAY, Envelope
from spamd.web.wording import counted

_SHOWN = 10
_LATEST = 50_000  # messages


@click.command("rules")
@click.option(
    "--try", "trying", is_flag=True, help="Show what they would have done to recent mail."
)
def command(trying: bool) -> None:
    """List the rules in the configuration, with their hits in the history.

    --try reads the file as it is now, so you can try a rule before you reload.
    """
    with Pipeline(settings := current_settings()) as pipeline:
        with pipeline.queries.opened() as db:
            hits = delivered.rule_hits(db)
        tried = defaultdict(list)
        for name, entry in _matches(pipeline) if trying and settings.rules else ():
            tried[name].append(entry)
        for rule in settings.rules:
            count, last = hits.get(rule.name, (0, 0.0))
            until = f", {'expired' if rule.expired else 'until'} {rule.until}" * bool(rule.until)
            say(
                f"{rule.name}: {rule.then}{until}; {counted(count, 'hit')}"
                + f", the last on {when(last)}" * bool(last)
            )
            if trying:
                _say_trial(pipeline, rule.name, rule.then == "allow", tried[rule.name])
    if not settings.rules:
        say("The configuration has no rules.")


def _matches(pipeline: Pipeline) -> Iterator[tuple[str, Entry]]:
    rules = Rules(pipeline.settings.rules, pipeline.users)
    needs_signals = any(rule.conditions.signal for rule in pipeline.settings.rules)
    since = time.time() - pipeline.settings.retention.text_days * DAY
    with pipeline.queries.opened() as db:
        for batch in batched(delivered.messages_since(db, since, _LATEST), 500, strict=False):
            excerpts = {row: message.excerpt for row, message in batch}
            for entry in pipeline.queries.history(Query(messages=list(excerpts)))[::-1]:
                one, excerpt = entry.delivery, excerpts[entry.message]
                envelope = Envelope(one.sender, (one.recipient,), one.client)
                signals = signals_of(excerpt) if needs_signals else []
                if match := rules.match(excerpt, signals, envelope, one.user)[0]:
                    yield match.matched, entry


def _say_trial(pipeline: Pipeline, name: str, allows: bool, entries: list[Entry]) -> None:
    def is_against(entry: Entry) -> bool:
        """Whether the mail is known to be what the rule says that it is not."""
        names, standing = (*pipeline.users.names_of(entry.delivery.user), SITE), entry.standing()
        label = next((standing[one][0] for one in names if one in standing), None)
        vouched = entry.delivery.reason in (Reason.CORRESPONDENT, Reason.ALLOW_LIST)
        return label is Label.SPAM if allows else label is Label.HAM or (vouched and not label)

    against, kind = sum(map(is_against, entries)), "spam" if allows else "good mail"
    say(f"  It would have decided {len(entries):,} recent deliveries.")
    for entry in sorted(entries, key=is_against, reverse=True)[:_SHOWN]:
        one, note = entry.delivery, f"  (known {kind})" * is_against(entry)
        mail = f"{one.from_address} to {one.recipient}  {one.subject}"
        say(f"  {one.id}  {one.verdict:<6}  {mail}{note}")
    if against:
        warn(f"the rule {name} matches mail that is known to be {kind}: {against:,} deliveries")
