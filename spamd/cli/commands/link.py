"""pyspamd link"""

import click

from spamd.cli.options import current_settings
from spamd.cli.terminal import say
from spamd.errors import ConfigError
from spamd.pipeline import Pipeline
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
    with Pipeline(settings) as pipeline:
        name = pipeline.users.user_of(user or "")
    if user is not None and not name:  # as from an unset variable, which must not give more rights
        raise click.UsageError("USER is empty. Leave it out for the administrator's link.")
    if revoke:
        TokenSigner(settings).revoke(name)
        say(f"Ended the links and sessions of {name or 'the administrator'}.")
    else:
        say(TokenSigner(settings).link(Viewer(name, admin or not name)))
