"""pyspamd release"""

import click

from spamd import quarantine
from spamd.cli.options import current_settings, user_option
from spamd.cli.sources import id_in
from spamd.cli.terminal import say, warn
from spamd.errors import TryLaterError
from spamd.pipeline import Pipeline


@click.command("release")
@user_option
@click.option("--ham", is_flag=True, help="Also learn that it is good mail.")
@click.argument("id")
def command(id: str, user: str, ham: bool) -> None:
    """Deliver a held message as it came, to those for whom it was held."""
    id, failed = id_in(id) or id, False
    with Pipeline(current_settings()) as pipeline:
        copies = quarantine.held(pipeline, id, user)
        if ham:
            quarantine.learn_as_good(pipeline, id, user)
        for copy in copies:
            if trouble := quarantine.release(pipeline, copy):
                warn(f"{copy.recipient}: {trouble}")
                failed = True
            else:
                say(f"Delivered to {copy.recipient}.")
    if failed:
        raise TryLaterError("not every copy was delivered; the others stay held")
