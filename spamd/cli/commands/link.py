"""pyspamd link"""

import click

from spamd.cli.options import current_settings
from spamd.cli.terminal import say
from spamd.config.users import Directory
from spamd.errors import ConfigError, NoInputError
from spamd.web.auth.tokens import TokenSigner
from spamd.web.auth.viewer import Viewer


@click.command("link")
@click.option("--admin", is_flag=True, help="Make USER an administrator too, for this link.")
@click.option("--revoke", is_flag=True, help="End their links and sessions instead.")
@click.argument("user", required=False)
def command(user: str | None, admin: bool, revoke: bool) -> None:
    """Print a link that signs in to the review page: the administrator's, or USER's.

    Whoever has the link can use it, for an hour if it is an administrator's.
    """
    settings = current_settings()
    if not settings.web.address:
        raise ConfigError(
            "the review page is off. Add `web: {address: 127.0.0.1:10080}` to the configuration, "
            "and reload the daemon"
        )
    if user is not None and not user.strip():  # as from an unset variable: no more rights for that
        raise click.UsageError("USER is empty. Leave it out for the administrator's link.")
    users, tokens = Directory(settings), TokenSigner(settings)
    name = users.user_of(user or "")
    if not revoke:
        return say(tokens.link(Viewer(name, admin or not name)))
    # An alias is not followed: that would sign out a colleague, and not whoever had the address.
    own = users.mailbox_of(user or "")
    if not tokens.revoke(own):
        hint = f" It is an alias of {name}; name them to end theirs." * (name != own)
        raise NoInputError(f"{own or 'the administrator'} has no link or session to end.{hint}")
    return say(f"Ended the links and sessions of {own or 'every administrator'}.")
