"""pyspamd imap-train"""

from typing import Any

import click

from spamd.cli.imap_runs import account_options, run


@click.command("imap-train")
@account_options
def command(**options: Any) -> None:
    """Learn from IMAP folders, and from what users move into and out of Junk.

    URL is imaps://LOGIN@HOST[:PORT], or imap:// for STARTTLS. Without one, every account in the
    configuration is visited. The password comes from an option or from PYSPAMD_IMAP_PASSWORD, or
    is asked for. Nothing in the mailbox is changed, and each run reads only what is new.
    """
    run(filtering=False, **options)
