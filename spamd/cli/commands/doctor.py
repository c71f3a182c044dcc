"""pyspamd doctor"""

import os
from collections import Counter
from pathlib import Path

import click

from spamd.cli.options import config_option_value
from spamd.cli.terminal import say
from spamd.doctor.checkup import MailServers, examine
from spamd.doctor.findings import Level

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command("doctor")
@click.option("--to", metavar="ADDRESS", default="", help="Deliver a test spam to this mailbox.")
@click.option("--postfix", metavar="FOLDER", type=_FOLDER, help="Where main.cf is.")
@click.option("--exim", metavar="FILE", type=_FILE, help="Exim's configuration.")
@click.option("--dovecot", metavar="FILE", type=_FILE, help="Dovecot's configuration.")
def command(to: str, postfix: Path | None, exim: Path | None, dovecot: Path | None) -> None:
    """Check the set-up, send probes through the daemon, and say how to fix what is wrong.

    It checks the mail servers that are installed, or only those that you name. No mail is
    delivered without --to. The exit status is 78 if there is a problem; warnings leave it 0.
    """
    if not (to.isascii() and to.isprintable()):
        raise click.BadParameter("give a plain ASCII address", param_hint="--to")
    levels: Counter[Level] = Counter()
    heading = ""
    for topic, finding in examine(config_option_value(), MailServers(postfix, exim, dovecot), to):
        if topic != heading:
            say(heading := topic)
        say(f"  {finding.level:<9}{finding.text}")
        if finding.fix:
            say(f"  {'':<9}Fix: {finding.fix}")
        levels[finding.level] += 1
    say()
    counts = ((levels[level], level) for level in (Level.PROBLEM, Level.WARNING))
    say(", ".join(f"{count} {level}{'s' * (count != 1)}" for count, level in counts) + ".")
    if levels[Level.PROBLEM]:
        click.get_current_context().exit(os.EX_CONFIG)
