"""pyspamd backup"""

from pathlib import Path

import click

from spamd.cli.options import current_settings
from spamd.cli.terminal import say
from spamd.training.maintenance import Contents, back_up


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False, readable=False))
def command(file: Path) -> None:
    """Save all that was learned, and the history, to one file. The daemon can keep running.

    FILE holds text from people's mail, and only its owner can read it. An earlier backup of that
    name is replaced; no other file is.
    """
    if str(file) == "-":
        raise click.UsageError("Name a file: a backup cannot go to standard output.")
    if not file.parent.is_dir():
        raise click.UsageError(f"There is no folder {file.parent}.")
    say(f"Saved {described(back_up(current_settings(), file))} to {file}")


def described(contents: Contents) -> str:
    size = f"{contents.size / 1e6:,.1f} MB"
    return f"{contents.labels:,} labels and {contents.deliveries:,} deliveries ({size})"
