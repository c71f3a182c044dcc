"""pyspamd outbound"""

import time
from shlex import quote

import click

from spamd.cli.options import current_settings
from spamd.cli.terminal import say, when
from spamd.decision import probability_of
from spamd.errors import NoInputError
from spamd.pipeline import Pipeline
from spamd.policy.outbound import SPAMMY
from spamd.training.edits import ForgetCorrespondents
from spamd.training.maintenance import edit
from spamd.types import DAY
from spamd.web.wording import counted

_LEAD_SECONDS = 600  # a burst begins before its first message that scores as spam


@click.command("outbound")
@click.option("--resume", is_flag=True, help="Let USER send again.")
@click.argument("user", required=False)
def command(user: str | None, resume: bool) -> None:
    """Show what your own users sent in the last day, or each message of one USER.

    --resume lifts a stop, and forgets the correspondents that the account gained in its burst.
    """
    if resume and not user:
        raise click.UsageError("Name the USER who may send again.")
    with Pipeline(current_settings()) as pipeline:
        outgoing, user = pipeline.outgoing, user and pipeline.users.user_of(user)
        stops, totals, sendings = [], [], []
        if outgoing.exists:
            with outgoing.turn():
                stops, since = outgoing.stops(user), time.time() - DAY
                totals = [] if user else outgoing.totals(since, SPAMMY)
                sendings = outgoing.sendings(user, 0) if user else []
        if resume:
            if not stops:
                raise NoInputError(f"{user} is not stopped")
            burst = ForgetCorrespondents(stops[0].user, stops[0].began - _LEAD_SECONDS)
            count = edit(pipeline.settings, burst)
            with outgoing.turn():
                outgoing.resume(burst.user)
            return say(f"{user} can send again. Forgot {count:,} correspondents from the burst.")
    for one in sendings:
        chance = f"probability of spam {probability_of(one.log_odds):.4f}"
        say(f"{when(one.time)}  {one.id}  {counted(one.recipients, 'recipient')}, {chance}")
    for name, messages, recipients, spam in totals:
        sent = f"{counted(messages, 'message')} to {counted(recipients, 'recipient')}"
        say(f"{name}: {sent}; {spam:,} scored as spam")
    for stop in stops:
        fate = "is stopped" if stop.enforced else "could not be stopped"
        say(f"{stop.user} sent a burst of spam on {when(stop.time)}, and {fate}.")
        say(f"  Change its password, then run: pyspamd outbound --resume {quote(stop.user)}")
    return None if sendings or totals or stops else say("No outgoing mail has passed the filter.")
