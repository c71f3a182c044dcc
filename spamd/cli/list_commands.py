"""What `allow` and `deny` share, which is all but their names."""

import time

import click

from spamd.cli.options import current_settings
from spamd.cli.terminal import say, warn
from spamd.errors import NoInputError
from spamd.feedback.list_entries import entries_of, set_entries
from spamd.pipeline import Pipeline
from spamd.store.queries.list_entries import LOOK_SECONDS


def list_command(name: str, summary: str) -> click.Command:
    @click.command(
        name,
        help=f"""{summary}

        An ENTRY is an address, a domain or a network. A running daemon follows at once. With no
        ENTRY, this lists those that were made here or on the page.""",
    )
    @click.option("--user", metavar="USER", help="Only for this person, or this @domain.")
    @click.option("--remove", is_flag=True, help="Take them off the list.")
    @click.argument("entries", metavar="[ENTRY]...", nargs=-1)
    def command(user: str | None, remove: bool, entries: tuple[str, ...]) -> None:
        if (user is not None and not user.strip()) or (remove and not entries):
            raise click.UsageError("Name a user." if entries else "Name an ENTRY.")
        with Pipeline(settings := current_settings()) as pipeline:
            owner, denies = user and pipeline.users.entry(user), name == "deny"
            if not entries:
                for one in entries_of(pipeline, owner):
                    if one.denies == denies:
                        say(f"{one.entry}  for {one.user}" if one.user else one.entry)
                return
            if not (count := set_entries(pipeline, owner or "", [*entries], denies, remove)):
                raise NoInputError("no such entry was made here; it may be in the configuration")
            if pipeline.queries.files.has_writer():
                time.sleep(LOOK_SECONDS)
        done = "Removed {} from" if remove else "Added {} to"
        what = entries[0] if len(entries) == 1 else f"{count:,} of {len(entries):,} entries"
        say(f"{done.format(what)} {owner or 'the site'}'s {name} list.")
        by_name = any("/" not in one and not one[-1:].isdigit() for one in entries)
        if by_name and not (denies or remove or settings.senders.authenticates):
            warn(
                "this has no effect yet: anyone can forge an address, and nothing here checks "
                "who really sent a message. `pyspamd doctor` says how to turn that on"
            )

    return command
