"""What `evaluate` and `tune` share: the mail they take, their progress bar and their tables."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
lazy from tqdm import tqdm

from spamd.cli.options import config_option_value
from spamd.cli.path_lists import paths_option
from spamd.cli.sources import lies_in, named_inside
from spamd.cli.terminal import say, warn
from spamd.config import Settings
from spamd.config.places import find_config
from spamd.evaluation.streams import Example, Stream, from_index, from_mailboxes
from spamd.mail.mailbox_files import Found
from spamd.mail.mailboxes import read_path
from spamd.model.labels import Label

Paths = tuple[str, ...]

_MAIL_START = re.compile(rb"From |[A-Za-z-]+: ")


def stream_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for flag, mail in (("--spam", "spam"), ("--ham", "good mail")):
        text = f"Mailboxes of {mail}, in place of an INDEX."
        command = paths_option(flag, text)(command)
    kind = click.Path(path_type=Path, readable=False)
    return click.argument("index", required=False, type=kind)(command)


def output_option(flag: str, metavar: str, text: str) -> Callable[..., Any]:
    kind = click.Path(path_type=Path, dir_okay=False, readable=False, writable=True)
    return click.option(flag, metavar=metavar, type=kind, callback=_check_folder, help=text)


def _check_folder(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Before the replay, which may be long."""
    if path and not (path.exists() or (path.parent.is_dir() and os.access(path.parent, os.W_OK))):
        raise click.BadParameter(f"{str(path.parent)!r} is not a folder that you can write to.")
    return path


def protect_inputs(output: Path | None, settings: Settings, *mail: str | Path | None) -> None:
    """Before the replay. A slip on the command line must cost no mail and no settings."""
    if not (output and output.is_file()):
        return
    inputs = [*map(Path, filter(None, [*mail, find_config(config_option_value())]))]
    inputs += [path / "index" for path in inputs]
    inputs += settings.database.parent.glob(f"{glob.escape(settings.database.name)}*")
    with output.open("rb") as file:
        is_mail = _MAIL_START.match(file.read(100))
    if is_mail or any(path.exists() and output.samefile(path) for path in inputs):
        raise click.UsageError(f"That would overwrite {str(output)!r}. Name another file.")


def named_stream(index: Path | None, ham: Paths, spam: Paths) -> Stream | None:
    """None if the command line names no mail."""
    if index and (ham or spam):
        raise click.UsageError("Give an INDEX, or --ham and --spam, but not both.")
    if bool(ham) != bool(spam):
        raise click.UsageError("Give both --ham and --spam.")
    if index:
        return from_index(index)
    return from_mailboxes(_read_mailboxes(ham, spam)) if ham else None


def _read_mailboxes(ham: Paths, spam: Paths) -> Iterator[tuple[Label, Found]]:
    labelled = [(Label.HAM, path) for path in ham] + [(Label.SPAM, path) for path in spam]
    opened = [(label, path, read_path(path)) for label, path in labelled]  # a slip shows now
    real_paths = [os.path.realpath(path) for _, path in labelled]
    for label, path, items in opened:
        # In `--ham mail --spam mail/adverts`, the adverts are spam and only spam.
        inner = named_inside(path, real_paths)
        for item in items:
            if inner and lies_in(item.source, inner):
                continue
            if isinstance(item, Found):
                yield label, item
            else:
                warn(f"skipped {item.source}: {item.cause}")


def with_progress(stream: Stream) -> Iterable[Example]:
    if not sys.stderr.isatty():
        return stream.messages
    return tqdm(stream.messages, "Replaying", stream.size, unit=" messages", leave=False)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())


def say_notes(notes: list[str]) -> None:
    if notes:
        say()
    for note in notes:
        say(f"Note: {note}")
