"""pyspamd retract"""

import os

import click

from spamd.cli.options import confirm, current_settings, yes_option
from spamd.cli.sources import id_in
from spamd.cli.terminal import say, when
from spamd.errors import ConfigError
from spamd.feedback import retraction
from spamd.pipeline import Pipeline


@click.command("retract")
@click.option("--undo", is_flag=True, help="Move back what was retracted for this ID.")
@yes_option
@click.argument("id")
def command(id: str, undo: bool, yes: bool) -> None:
    """Show who got a message or a like one, and move each copy to Junk.

    It needs an IMAP account for each mailbox, such as a master user's. Nothing is deleted, and the
    moves are not learned as the users' own.
    """
    id, failed = id_in(id) or id, False
    with Pipeline(current_settings()) as pipeline:
        if undo:
            results = retraction.undo(pipeline, id)
        else:
            copies = retraction.copies_like(pipeline, id)
            for copy in copies:
                one, note = copy.delivery, copy.stays and f"  (stays: {copy.stays})"
                mail = f"{one.from_address}  {one.subject}{note}"
                say(f"{when(one.time)}  {one.id}  {one.user}  {mail}")
            if not (count := sum(not copy.stays for copy in copies)):
                say("There is no copy to move.")
                return
            if not pipeline.settings.imap.accounts:
                raise ConfigError("to move them, add a master user's account to imap.accounts")
            confirm(f"Move {count:,} of these to Junk?", yes)
            results = retraction.retract(pipeline, id, copies)
        outcomes = 0
        for copy, outcome, failure in results:
            say(f"{copy.delivery.user}: {copy.delivery.id} {outcome}")
            failed, outcomes = failed or failure, outcomes + 1
    if not undo:
        say(f"To move them back: pyspamd retract --undo {id}")
        say(f"To teach the filter too: pyspamd train --spam {id}")
    elif not outcomes:
        say("Nothing is retracted for that ID.")
    click.get_current_context().exit(os.EX_TEMPFAIL if failed else os.EX_OK)
