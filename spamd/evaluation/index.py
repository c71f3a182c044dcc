"""A TREC index: `ham PATH` or `spam PATH` on each line, in arrival order."""

import os
from pathlib import Path

from spamd.errors import NoInputError, NotMailError
from spamd.mail.mime.charsets import decode_text
from spamd.model.labels import Label

_SIZE_LIMIT = 64 << 20  # over a million messages
_FORM = "An index has `ham PATH` or `spam PATH` on each line, or a category and a PATH"


def read_index(index: Path) -> list[tuple[Label, Path]]:
    return [(Label(name.lower()), path) for name, path in read_entries(index, tuple(Label))]


def read_entries(index: Path, labels: tuple[str, ...] = ()) -> list[tuple[str, Path]]:
    """Looks for every file at once, so that a slip in the last line costs no long replay.

    With no `labels`, a line's first word is any category.
    """
    if index.is_dir():
        index /= "index"
    entries = []
    for number, line in enumerate(_lines(index), 1):
        words = line.strip().split(None, 1)
        if not words or words[0].startswith("#"):
            continue
        if len(words) < 2 or (labels and words[0].lower() not in labels) or "\0" in line:
            raise NotMailError(
                f"{index}, line {number}: cannot read {line.strip()[:60]!r}. {_FORM}; "
                "mailboxes go after --ham and --spam"
            )
        path = index.parent / words[1]
        if not os.path.isfile(path):  # noqa: PTH113 (is_file raises for a name that is too long)
            path = index.parent / words[1].strip('"').replace("\\", "/")  # as Windows lists it
        if not os.path.isfile(path):  # noqa: PTH113
            raise NoInputError(f"{index}, line {number}: there is no file {path}")
        if not os.access(path, os.R_OK):
            raise NoInputError(f"{index}, line {number}: {path}: Permission denied")
        entries.append(("INBOX" if words[0].lower() == "inbox" else words[0], path))
    if not entries:
        raise NotMailError(f"{index} lists no message. {_FORM}")
    return entries


def _lines(index: Path) -> list[str]:
    try:
        with index.open("rb") as file:
            content = file.read(_SIZE_LIMIT + 1)
    except OSError as error:
        raise NoInputError(f"{index}: {error.strerror}") from error
    if len(content) > _SIZE_LIMIT:
        raise NotMailError(f"{index} is over 64 MiB, too large to be an index")
    return decode_text(content, "utf-8").splitlines()
