"""pyspamd digest"""

import time

import click

from spamd.cli.options import current_settings
from spamd.cli.terminal import say, warn
from spamd.errors import ConfigError, TryLaterError
from spamd.web.digest import Digests
from spamd.web.wording import counted


@click.command("digest")
@click.option("--dry-run", is_flag=True, help="List who would get one, and send nothing.")
def command(dry_run: bool) -> None:
    """Mail each user the list of what was tagged since their last digest.

    The daemon does this once a day.
    """
    settings = current_settings()
    if not settings.web.digest.users:
        raise ConfigError("nobody gets a digest. Set web.digest.users and web.digest.sender")
    digests, again = Digests(settings), 0
    due = digests.due(time.time())
    for digest in due:
        answer = None if dry_run else digests.send(digest)
        if dry_run or (answer and answer.accepted):
            say(f"{digest.user}: {counted(len(digest.deliveries), 'message')}")
        else:
            cause = (answer.cause or answer) if answer else "someone else is sending it"
            warn(f"{digest.user}: {cause}")
            again += 1
    if not due:
        say("Nothing has been tagged since the last digests.")
    if again:
        raise TryLaterError(f"{counted(again, 'digest')} could not be sent; run this again")
