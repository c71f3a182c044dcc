"""pyspamd filter, as click sees it. `spamd.__main__` runs the usual forms without click."""

import click

from spamd.cli.options import config_option_value, user_option
from spamd.cli.pipe import filter_message


@click.command("filter")
@user_option
@click.option(
    "--pass-own",
    is_flag=True,
    help="Leave mail unmarked if its top Received header shows a login or local pickup. "
    "Only for mail that your own mail server delivers.",
)
def command(user: str, pass_own: bool) -> None:
    """Mark one message, from standard input to standard output.

    A running daemon does the scoring; without one, this command does. Whatever goes wrong, the
    message comes out whole or the exit status is 75.
    """
    config = config_option_value()
    click.get_current_context().exit(
        filter_message(str(config) if config else None, user, pass_own)
    )
