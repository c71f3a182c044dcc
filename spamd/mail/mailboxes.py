"""Find the messages at a path: a file, a Maildir, a folder of them, or standard input.

They come one at a time, and in a stable order.
"""

import os
import re
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

from msgspec import Struct

from spamd.errors import NoInputError
from spamd.mail.folder_names import FolderKind, kind_of, split_name
from spamd.mail.mailbox_files import DELETED, Found, Skipped, opening_of_mailbox, read_stream
from spamd.mail.takeout import is_takeout

SET_ASIDE = frozenset({FolderKind.JUNK, FolderKind.TRASH, FolderKind.DRAFTS})

_MAILDIR_TIME = re.compile(r"(\d{9,10})\.")
_MAILDIR_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*)$")
_SERVER_FILE = re.compile(
    r"dovecot[.-]|courier(?:imap|pop)|cyrus\.|maildir(?:folder|size)$|subscriptions$"
    r"|(?:msgFilterRules|popstate)\.dat$|table_of_contents$"
    r"|.*\.(?:msf|lock|sieve|svbin|cmeta|ev-summary|plist|emlxpart)$"
)
_ENDING = re.compile(r"(?:\.(?:mbox|mbx|sbd|mmdf|gz|bz2|xz|zst))+$", re.IGNORECASE)
# Between a folder and its messages, in a Maildir and in Apple Mail.
_NO_FOLDER = re.compile(r"(?:cur|new|mbox|Data|Messages|\d|[0-9A-F]{8}-[0-9A-F-]{27})$")
_ONE_MESSAGE = re.compile(r"\.(?:emlx?|txt|msg)$", re.IGNORECASE)


class MailFile(Struct, gc=False):
    path: str
    folder: tuple[str, ...]  # the name of its mail folder, from below the path that was given


def read_path(path: str, set_aside: Container[FolderKind] = SET_ASIDE) -> Iterator[Found | Skipped]:
    """Raises NoInputError at once if the path is missing or cannot be read.

    Folders under it that are of a kind to `set_aside` are left out, as are a Maildir's.
    """
    if path == "-":
        return _read_standard_input()
    insist_on_path(path)
    return _read_folder(path, set_aside) if Path(path).is_dir() else read_file(path, named=True)


def insist_on_path(path: str) -> None:
    try:
        os.stat(path)  # noqa: PTH116 (Path would take "" for the current folder)
    except OSError as error:
        raise NoInputError(f"{path}: {error.strerror}") from error
    if not os.access(path, os.R_OK):
        raise NoInputError(f"{path}: Permission denied")


def read_file(path: str, named: bool = False) -> Iterator[Found | Skipped]:
    folder, _, name = path.rpartition("/")
    flags, stamp = _MAILDIR_FLAGS.search(name), _MAILDIR_TIME.match(name)
    in_maildir = bool(flags or (stamp and folder.rpartition("/")[2] in ("cur", "new")))
    if flags and not named and ("T" in flags[1] or "D" in flags[1]):
        yield Skipped(path, DELETED if "T" in flags[1] else "a draft")
        return
    filed, servers = float(stamp[1]) if stamp and in_maildir else None, _SERVER_FILE.match(name)
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path for each message costs time)
            for item in read_stream(file, path, named and not servers, in_maildir, filed):
                if isinstance(item, Found) or item.cause == DELETED or not servers:
                    yield item
                elif named:
                    yield Skipped(path, "a mail server's own file")
    except OSError as error:
        if named or not servers:
            yield Skipped(path, _explain(error))


def find_files(
    top: str, set_aside: Container[FolderKind] | None = None
) -> Iterator[MailFile | Skipped]:
    """With nothing to set aside, those of every folder, in a Maildir too."""
    pending, visited = [(top, tuple[str, ...]())], set()
    while pending:
        directory, folder = pending.pop()
        try:
            status = Path(directory).stat()
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Skipped(directory, _explain(error))
            continue
        if (status.st_dev, status.st_ino) in visited:  # a link back into the tree
            continue
        visited.add((status.st_dev, status.st_ino))
        is_maildir = any(entry.name in ("cur", "new") and entry.is_dir() for entry in entries)
        inner = []
        for entry in entries:
            name = entry.name
            try:
                if not entry.is_dir():
                    within = _folder_of_file(entry, folder)
                elif (is_maildir and name == "tmp") or _is_servers_directory(entry):
                    continue
                else:
                    within = folder + (() if _NO_FOLDER.match(name) else folder_name(name))
                cause = _reason_to_skip(entry, within[len(folder) :], is_maildir, set_aside)
            except OSError as error:
                cause = _explain(error)
            if cause:
                yield from [Skipped(entry.path, cause)] * (not _SERVER_FILE.match(name))
            elif entry.is_dir():
                inner.append((entry.path, within))
            else:
                yield MailFile(entry.path, within)
        pending += reversed(inner)


def folder_name(file_name: str) -> tuple[str, ...]:
    """A dot starts a Maildir's folder, and parts it from its subfolders."""
    name = _ENDING.sub("", file_name)
    dotted = name.upper().startswith((".", "INBOX."))
    return tuple(split_name(name, "./" if dotted else "/"))


def _read_standard_input() -> Iterator[Found | Skipped]:
    source: Any = sys.stdin.buffer
    stream = BufferedReader(source)  # which can look ahead
    try:
        yield from read_stream(stream, "-", named=True)
        while stream.read(1 << 16):  # or whoever is writing gets a broken pipe
            pass
    finally:
        stream.detach()


def _read_folder(top: str, set_aside: Container[FolderKind]) -> Iterator[Found | Skipped]:
    for item in find_files(top, set_aside):
        yield from read_file(item.path) if isinstance(item, MailFile) else [item]


def _is_servers_directory(entry: os.DirEntry[str]) -> bool:
    if entry.name == "Attachments":
        return Path(entry.path).with_name("Messages").is_dir()
    return entry.name.startswith(("courierimap", "courierpop", "dovecot.index", ".imap"))


def _folder_of_file(entry: os.DirEntry[str], folder: tuple[str, ...]) -> tuple[str, ...]:
    """An mbox is a folder of its own. One message that was saved as "spam-12.eml" is not."""
    name = entry.name
    if _ONE_MESSAGE.search(name) or _NO_FOLDER.match(name) or not entry.is_file():
        return folder
    if entry.path.rpartition("/")[0].endswith(("/cur", "/new")):
        return folder
    with suppress(PermissionError), Path(entry.path).open("rb") as file:
        opening = opening_of_mailbox(file)
        # A Takeout has every folder in one file, whose name speaks of spam and trash.
        return folder + folder_name(name) if opening and not is_takeout(opening) else folder
    return folder


def _reason_to_skip(
    entry: os.DirEntry[str],
    name: tuple[str, ...],
    in_maildir: bool,
    set_aside: Container[FolderKind] | None,
) -> str:
    if not entry.is_dir() and not entry.is_file():
        return "not a regular file"
    if set_aside is not None and name:
        if in_maildir and entry.is_dir():
            return "a separate mail folder: name it to read it, or use train --account"
        if (kind := kind_of(name)) in set_aside:
            return f"{kind.described}: name it to read it"
    return (
        "hidden"
        if entry.name.startswith(".") and not (entry.is_dir() and _holds_a_maildir(entry))
        else ""
    )


def _holds_a_maildir(entry: os.DirEntry[str]) -> bool:
    return Path(entry.path, "cur").is_dir() or Path(entry.path, "new").is_dir()


def _explain(error: OSError) -> str:
    return f"unreadable: {(error.strerror or str(error)).lower()}"
