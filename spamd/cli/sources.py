"""From the PATH arguments of a command to messages. A PATH may also be an ID from history."""

import os
import re
import sys
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from pathlib import Path

import click

from spamd.cli.terminal import warn
from spamd.errors import NoInputError, NotMailError
from spamd.mail.folder_names import FolderKind
from spamd.mail.mailbox_files import Found, Skipped
from spamd.mail.mailboxes import SET_ASIDE, read_path
from spamd.pipeline import Pipeline
from spamd.types import ParsedMessage

_ID = re.compile(r"\s*(?:id=)?([0-9a-z]{12});?\s*", re.I | re.A)  # also as the header has it


class Sources:
    """Looks at every PATH at once, so that a slip in the last stops the command before it acts."""

    def __init__(self, paths: Sequence[str], pipeline: Pipeline) -> None:
        if paths.count("-") > 1:
            raise click.UsageError("Standard input can be read only once. Give one `-`.")
        self._paths = paths
        self._recalled: dict[str, ParsedMessage] = {}
        self._found = 0
        self.skipped: list[Skipped] = []
        for path in paths:
            if id := id_in(path):
                if not (message := pipeline.queries.recall(id)):
                    raise NoInputError(f"{path}: no such file, and no such ID in the history")
                self._recalled[path] = message
            else:
                read_path(path)  # raises now, reads nothing yet
        if "-" in paths and sys.stdin.isatty():
            warn("reading a message from the terminal; end it with Ctrl-D")

    def read(
        self, path: str, but: Set[str] = frozenset(), set_aside: Set[FolderKind] = SET_ASIDE
    ) -> Iterator[tuple[str, bytes | ParsedMessage]]:
        """Each message under one PATH, with its source. What is not mail goes to `skipped`."""
        if path in self._recalled:
            self._found += 1
            yield path, self._recalled[path]
            return
        for item in read_path(path, set_aside):
            if but and lies_in(item.source, but):
                continue
            if isinstance(item, Found):
                self._found += 1
                yield item.source, item.message
            else:
                self.skipped.append(item)

    def __iter__(self) -> Iterator[tuple[str, bytes | ParsedMessage]]:
        """Every message in order, with a warning for whatever is passed over."""
        for path in self._paths:
            found, reported = self._found, len(self.skipped)
            yield from self.read(path)
            for skipped in self.skipped[reported:]:
                warn(f"skipped {skipped.source}: {skipped.cause}")
            if (found, reported) == (self._found, len(self.skipped)):
                warn(f"no messages in {path}")

    def named_inside(self, path: str) -> set[str]:
        return named_inside(path, self._real_paths)

    def names(self, file: str) -> bool:
        """Whether it is one of the PATHs, or lies in one."""
        return bool(self._paths) and lies_in(os.path.realpath(file), set(self._real_paths))

    @cached_property
    def _real_paths(self) -> list[str]:
        return [os.path.realpath(path) for path in self._paths]

    def insist_on_mail(self) -> None:
        """Fail if there was input and none of it was mail. An empty folder is no failure."""
        if self.skipped and not self._found:
            raise NotMailError("found no message. Name a message, an mbox, a Maildir or a folder")


def id_in(path: str) -> str:
    """Empty unless it has the form of an ID, and no file has that name."""
    return found[1].lower() if (found := _ID.fullmatch(path)) and not os.path.lexists(path) else ""


def named_inside(path: str, real_paths: Sequence[str]) -> set[str]:
    """The other PATHs that lie in this folder, spelt as its messages' sources will be."""
    if not Path(path).is_dir():
        return set()
    folder = os.path.realpath(path).rstrip("/") + "/"
    inner = (real[len(folder) :] for real in real_paths if real.startswith(folder))
    return {str(Path(path, rest)) for rest in inner}


def lies_in(source: str, paths: Set[str]) -> bool:
    mbox = re.sub(r":\d+$", "", source)
    return not paths.isdisjoint(map(str, (Path(source), Path(mbox), *Path(source).parents)))
