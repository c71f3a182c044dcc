"""pyspamd serve"""

from functools import partial
from typing import Any

import click

from spamd.cli.options import config_option_value
from spamd.config import load_settings
from spamd.daemon.supervisor import serve


@click.command("serve")
def command() -> None:
    """Run the daemon in the foreground.

    SIGHUP reloads the configuration. SIGTERM and Ctrl-C finish the mail in flight and stop.
    With no listener configured, it takes mail on a loopback port and files it in a Maildir.
    """
    serve(partial(load_settings, config_option_value()), _run_web)


def _run_web(*arguments: Any) -> None:
    from spamd.web.server import run_web  # only the page's own process loads the framework

    run_web(*arguments)
