"""What several commands take from the command line."""

import re
import sys
import time
from datetime import datetime
from pathlib import Path

import click
lazy from click.shell_completion import CompletionItem

from spamd.cli.terminal import escape, warn
from spamd.config import Settings, load_settings
from spamd.errors import StoreError, TryLaterError
lazy from spamd.training.maintenance import catch_up

user_option = click.option(
    "--user", default="", metavar="USER", help="The person whose mail this is."
)
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Moment(click.ParamType[float]):
    """Local time, unless it names a zone."""

    name = "time"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if age := re.fullmatch(r"(\d{1,6}) ?([smhdw])", value.strip().lower()):
            return time.time() - int(age[1]) * _SECONDS[age[2]]
        try:
            return datetime.fromisoformat(value.strip().upper()).timestamp()
        except ValueError:
            self.fail(f"{value!r}. Write 2027-01-31, '2027-01-31 14:30', or an age: 30m, 2h, 3d.")


def complete_path(_: click.Context, __: object, start: str) -> list[CompletionItem]:
    """For a PATH, which may also be an ID or `-`, and so is no `click.Path`."""
    return [CompletionItem(start, type="file")]


def confirm(question: str, yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        raise click.UsageError(f"{escape(question)} Add --yes to say so.")
    if not yes:
        click.confirm(escape(question), abort=True)


def config_option_value() -> Path | None:
    """The file given with --config, before or after the command's name."""
    return click.get_current_context().meta.get("config")


def current_settings() -> Settings:
    """On a host with a shared ledger and no daemon, this also brings its copy up to date."""
    settings = load_settings(config_option_value())
    if settings.server:
        try:
            catch_up(settings)
        except (StoreError, TryLaterError) as error:
            warn(f"this host's copy may be out of date: {error}")
    return settings
