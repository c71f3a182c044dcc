"""pyspamd quarantine"""

import json

import click

from spamd import quarantine
from spamd.cli.options import confirm, current_settings, user_option, yes_option
from spamd.cli.sources import id_in
from spamd.cli.terminal import say, when
from spamd.decision import Decision
from spamd.pipeline import Pipeline
from spamd.policy.reasons import why
from spamd.types import DAY

_FIELDS = "id", "time", "recipient", "user", "sender", "subject", "reason", "matched", "trouble"


@click.command("quarantine")
@user_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each copy.")
@click.option("--delete", metavar="ID", help="Delete this message, so that it never arrives.")
@yes_option
def command(user: str, as_json: bool, delete: str | None, yes: bool) -> None:
    """List the mail that is held, the oldest first."""
    with Pipeline(settings := current_settings()) as pipeline:
        copies = quarantine.held(pipeline, delete and (id_in(delete) or delete), user)
    if delete is not None:
        confirm(f"Delete it for {', '.join(one.recipient for one in copies)}, for good?", yes)
        return say(f"Deleted {sum(quarantine.delete(settings, one) for one in copies):,} copies.")
    for one in copies:
        due = None if one.dangerous else one.time + settings.quarantine.days * DAY
        if as_json:
            print(json.dumps({name: getattr(one, name) for name in _FIELDS} | {"due": due}))
            continue
        say(f"{when(one.time)}  {one.id}  to {one.recipient}")
        say(f"    {one.sender}  {one.subject}")
        fate = f"It is delivered tagged on {when(due)}." if due else "It waits for you."
        say(f"    Held because {why(Decision(one.reason, matched=one.matched))}. {fate}")
        if one.trouble:
            say(f"    The last attempt to deliver it failed: {one.trouble}")
    return None if copies or as_json else say("No mail is held.")
