"""pyspamd undo"""

import click

from spamd.cli.options import Moment, confirm, current_settings, yes_option
from spamd.cli.terminal import say, warn
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from spamd.store.records import Undo
from spamd.web.wording import counted


@click.command("undo")
@click.option("--user", metavar="USER", help="Only what this person taught.")
@click.option("--since", type=Moment(), help="A date, a date and time, or an age such as 2h.")
@click.option("--all", "everything", is_flag=True, help="Everything: start afresh.")
@yes_option
def command(user: str | None, since: float | None, everything: bool, yes: bool) -> None:
    """Take back what one person taught, what was taught since a time, or everything.

    With --since, labels that were replaced or withdrawn since then come back. The history of
    deliveries stays.
    """
    if everything == (user is not None or since is not None):
        raise click.UsageError("Give --user, --since or both; or --all alone.")
    with Pipeline(current_settings()) as pipeline:
        if user is not None:
            user = named_user(pipeline, user)
        labels = pipeline.queries.count_labels(Query(user=user, since=since or 0))
        confirm(f"Take back {counted(labels, 'label')}, for good?", yes)
        say(f"Undid {pipeline.trainer.undo(Undo(user, since or 0)):,} labels.")


def named_user(pipeline: Pipeline, address: str) -> str:
    """For what cannot be put back, so it does not follow an alias to somebody else."""
    if not (user := pipeline.users.mailbox_of(address)):
        raise click.UsageError("Name a user.")
    if (reader := pipeline.users.user_of(user)) != user:
        warn(f"{user} is now an alias of {reader}. To reach what is stored of that user, name them")
    return user
