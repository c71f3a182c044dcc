"""pyspamd erase"""

import click

from spamd.cli.commands.undo import named_user
from spamd.cli.options import confirm, current_settings, yes_option
from spamd.cli.terminal import say, warn
from spamd.config.users import is_same_person
from spamd.feedback.dovecot import erase_moves
from spamd.pipeline import Pipeline
from spamd.store.queries import quarantine
from spamd.store.queries.search import Query
from spamd.store.records import Undo
from spamd.web.wording import counted


@click.command("erase")
@yes_option
@click.argument("user")
def command(user: str, yes: bool) -> None:
    """Erase all that is stored of one person: labels, history, and the text of their mail.

    A message that someone else was sent too, or has labelled, stays as theirs.
    """
    settings = current_settings()
    with Pipeline(settings) as pipeline:
        user = named_user(pipeline, user)
        with pipeline.queries.opened() as db:
            waiting = len(quarantine.held(db, user=user))
        held = f" and {waiting:,} held messages that they have not had" * bool(waiting)
        confirm(f"Erase {user}{held}, for good?", yes)
        namings = pipeline.users.user_of, pipeline.users.mailbox_of
        erase_moves(settings, lambda name: any(is_same_person(of(name), user) for of in namings))
        labels = pipeline.trainer.undo(Undo(user, erase=True))
        say(f"Erased {user}: {counted(labels, 'label')}, and their history.")
        for copy in pipeline.queries.files.all_set_aside():
            warn(f"{copy} is an earlier copy of the database. Delete it to erase them there too")
        if "@" not in user:
            left = {one.delivery.user for one in pipeline.queries.history(Query(recipient=user))}
            for other in sorted(name for name in left if name.startswith(f"{user}@")):
                warn(f"{other} is still in the history. If that is the same person, erase it too")
