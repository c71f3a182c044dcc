"""pyspamd restore"""

from pathlib import Path

import click

from spamd.cli.commands.backup import described
from spamd.cli.options import config_option_value, confirm, yes_option
from spamd.cli.terminal import say
from spamd.config import load_settings
from spamd.config.server_urls import without_secrets
from spamd.pipeline import Pipeline
from spamd.training.maintenance import restore


@click.command("restore")
@yes_option
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False, readable=False))
def command(file: Path, yes: bool) -> None:
    """Put a backup in the place of the database. Stop this host's daemon first.

    It asks before it replaces a database that holds anything. A backup from SQLite can be restored
    to PostgreSQL, and the other way round.
    """
    settings = load_settings(config_option_value())
    name = without_secrets(settings.server) or settings.database
    question = f"Replace all that {name} holds{', for every host' if settings.server else ''}?"
    contents = restore(settings, file, lambda: confirm(question, yes))
    with Pipeline(settings) as pipeline:
        pipeline.trainer.create_database()  # makes the model file
    say(f"Restored {described(contents)} to {name}")
