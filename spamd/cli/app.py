"""Finds the command, runs it, and turns any failure into a line of text and an exit status."""

import importlib
import io
import os
import signal
import sys
from pathlib import Path
from typing import Any

import click
lazy from click.shell_completion import CompletionItem

from spamd.cli.terminal import warn
from spamd.errors import describe

# The summaries stand here so that --help imports no command.
GROUPS = {
    "Start": {
        "demo": "Watch the filter tag, deliver and learn, in a temporary folder.",
        "init": "Write the configuration file and create the database.",
        "serve": "Run the daemon.",
        "doctor": "Check the set-up, and say how to fix it.",
        "completion": "Print the script that completes commands in a shell.",
    },
    "Filter and train": {
        "check": "Give the verdict on each message.",
        "filter": "Mark one message, from standard input to standard output.",
        "train": "Learn from spam and good mail, or correct a mistake.",
        "imap-train": "Learn from IMAP folders, and from what users move.",
        "imap-filter": "Move new spam to Junk in a hosted mailbox.",
        "undo": "Take back training: one person's, the latest, or all of it.",
    },
    "Find out what happened": {
        "status": "Show what is learned, and whether the filter is ready.",
        "history": "Find what happened to a message, and who labelled it.",
        "explain": "Show the evidence behind a verdict.",
        "link": "Print a link that signs in to the review page.",
        "digest": "Mail users the list of what was tagged or held, now.",
    },
    "Take control": {
        "allow": "Never tag mail from a sender.",
        "deny": "Always tag, or refuse, mail from a sender.",
        "rules": "List the rules with their hits, or try them on recent mail.",
        "quarantine": "List the mail that is held.",
        "release": "Deliver a held message.",
        "retract": "Move delivered phishing to everyone's Junk.",
        "outbound": "Show what your users sent, or let a stopped one send again.",
    },
    "Measure and tune": {
        "shadow": "Compare the verdicts with those of the present filter.",
        "evaluate": "Measure accuracy on labelled mail.",
        "tune": "Show what other costs would have tagged and missed.",
    },
    "Look after the data": {
        "backup": "Save all that was learned, and the history, to one file.",
        "restore": "Put a backup in the place of the database.",
        "erase": "Erase all that is stored of one person.",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}


def _remember_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["config"] = path


_config_option = click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    expose_value=False,
    callback=_remember_config,
    help="The configuration file. Also PYSPAMD_CONFIG.",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS and cmd_name not in self.commands:
            module = importlib.import_module(f"spamd.cli.commands.{cmd_name.replace('-', '_')}")
            self.add_command(_config_option(module.command), cmd_name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for close in get_close_matches(args[0].lower(), COMMANDS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Click's own would import every command, for its summary."""
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name]) for name in names] + options

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(11), text) for name, text in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # as in `pyspamd check ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@_config_option
@click.version_option(package_name="pyspamd", message="%(prog)s %(version)s")
def pyspamd() -> None:
    """A spam filter for people who run their own mail."""


def run(arguments: list[str]) -> int:
    """The exit status: 0 if the command worked, whatever the verdict, else one of sysexits."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, as with `>&-`
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(pyspamd.main(arguments, "pyspamd", standalone_mode=False) or os.EX_OK)
    except click.UsageError as error:
        error.show()
        return os.EX_USAGE
    except click.Abort:
        return 128 + signal.SIGINT
    except Exception as error:
        if os.environ.get("PYSPAMD_DEBUG"):
            raise
        text, status = describe(error)
        warn(text)
        return status
