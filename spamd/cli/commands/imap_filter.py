"""pyspamd imap-filter"""

from typing import Any

import click

from spamd.cli.imap_runs import account_options, run


@click.command("imap-filter")
@account_options
def command(**options: Any) -> None:
    """Score the new mail in a hosted Inbox, and move spam to Junk.

    It learns as imap-train does, and takes the same URL and options. Without a URL, the accounts
    in the configuration that have `filter: true` are visited. It never deletes, and never moves
    a message that has been taken out of Junk.
    """
    run(filtering=True, **options)
