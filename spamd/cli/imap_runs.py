"""What imap-train and imap-filter share: their options, and the accounts that those name."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from spamd.cli.imap_console import Console
from spamd.cli.options import current_settings
from spamd.cli.terminal import warn
from spamd.config import Settings
from spamd.config.imap import Account
from spamd.feedback.imap.watch import watch as watch_for_changes
from spamd.pipeline import Pipeline

_FILE = click.Path(path_type=Path, readable=False)
_OPTIONS = (
    click.argument("url", required=False),
    click.option("--user", metavar="USER", help="Whose filter learns, if not the login's."),
    click.option(
        "--spam", "spam_folders", multiple=True, metavar="FOLDER", help="Treat this as Junk too."
    ),
    click.option(
        "--ham",
        "ham_folders",
        multiple=True,
        metavar="FOLDER",
        help="Learn ham from this, in place of the Inbox and archives.",
    ),
    click.option("--password-file", type=_FILE, metavar="FILE", help="Its first line."),
    click.option("--password-command", metavar="COMMAND", help="Prints the password."),
    click.option("--token-command", metavar="COMMAND", help="Prints an OAuth2 access token."),
    click.option("--ca-file", type=_FILE, metavar="FILE", help="Trust these certificates."),
    click.option("--dry-run", is_flag=True, help="List what would be done, and do none of it."),
    click.option("--watch", is_flag=True, help="Keep running, and act on each change."),
)


def account_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def run(filtering: bool, url: str | None, dry_run: bool, watch: bool, **given: Any) -> None:
    if dry_run and watch:
        raise click.UsageError("--dry-run and --watch do not go together.")
    settings = current_settings()
    given = {key: value for key, value in given.items() if value}
    with Console(settings, filtering, dry_run, watch) as console:
        logins = console.logins(_accounts(settings, url, given, filtering))
        if watch and logins:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.EX_OK))
            watch_for_changes(logins, console.sync)
        for login in logins:
            console.sync(login)
    if console.learned:
        with Pipeline(settings) as pipeline:
            if why := pipeline.status().tagging:
                warn(f"nothing is tagged yet. {why}")
    click.get_current_context().exit(console.status)


def _accounts(
    settings: Settings, url: str | None, given: dict[str, Any], filtering: bool
) -> list[tuple[Account, Path]]:
    """Each with the folder that its paths and commands start from."""
    accounts = [one for one in settings.imap.accounts if one.url == url]
    if url:
        if accounts and not given:
            return [(one, settings.folder) for one in accounts]
        return [(Account(url, **given), Path())]
    if given:
        raise click.UsageError("Those options describe one account: give its URL too.")
    accounts = [one for one in settings.imap.accounts if one.filter or not filtering]
    if not accounts:
        which = "an account with `filter: true`" if filtering else "accounts"
        raise click.UsageError(
            f"Give a URL such as imaps://alice@mail.example.org, or list {which} under "
            "imap.accounts in the configuration."
        )
    return [(one, settings.folder) for one in accounts]
