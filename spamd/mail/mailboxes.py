"""Find the messages at a path: a message, an mbox, a Maildir, a folder of them, or stdin.

Messages come one at a time and in a stable order, each cut to the part that is ever read.
"""

import codecs
import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO
lazy from email.utils import parsedate_to_datetime

from msgspec import Struct

from spamd.errors import NoInputError
from spamd.mail.headers import ESSENTIAL_HEADERS, READ_LIMIT, skip_preamble, split_fields
from spamd.mail.lines import unify_lines

_BLOCK = 1 << 16
_BOM = b"\xef\xbb\xbf"
# Only an mbox needs this: a single message must keep the bytes that the daemon would see.
_CR_ONLY_MBOX = re.compile(rb"(?:" + _BOM + rb")?\s*+From [^\r\n]{0,400}+\r(?![\r\n])")
_FROM_LINE = rb"From [^\n]{0,300}?\d\d?:\d\d[^\n]{0,60}\n"
_MBOX_START = re.compile(rb"(?:" + _BOM + rb")?\s*+(" + _FROM_LINE + rb"|From \S*+\s*?\n)")
# Writers that quote nothing leave "From " lines in bodies, so a header has to follow.
_SEPARATOR = re.compile(rb"\n(" + _FROM_LINE + rb"|From \S{0,300}+ ?\r?\n)(?=[!-9;-~]{1,200}+:)")
_LONGEST_SEPARATOR = 600
_MAILDIR_TIME = re.compile(r"(\d{9,10})\.")
_RECEIVED = re.compile(rb"^Received:[^;]{0,1000}+;(.*+(?:\n[ \t].*+)?)", re.M | re.I)
_DATE = re.compile(rb"^Date:(.*+(?:\n[ \t].*+)?)", re.M | re.I)
_SERVER_FILE = re.compile(
    r"(?!.*\.(?:eml|mbox|txt)$)(?:dovecot[.-]|courier(?:imap|pop)|cyrus\.|maildir(?:folder|size)$"
    r"|(?:msgFilterRules|popstate)\.dat$|.*\.(?:msf|lock|sieve|svbin|cmeta|ev-summary)$)"
)
# Folders whose mail is not of a kind with their parent's: the names that clients give them.
_SET_ASIDE = re.compile(
    r"(?:^|[. _-])(?:junk|spam|trash|deleted|bin|drafts?|quarantine|bulk)(?:$|[. _-])", re.I
)
_MAIL_FIELDS = ESSENTIAL_HEADERS | {"received", "return-path", "delivered-to"}
_NOT_MAIL = (
    (b"\x1f\x8b", "compressed: unpack it first"),
    (b"PK\x03\x04", "compressed: unpack it first"),
    (b"\xfd7zXZ", "compressed: unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed: unpack it first"),
    (b"BZh9", "compressed: unpack it first"),
    (b"\xd0\xcf\x11\xe0", "an Outlook or Office file: export it as .eml"),
    (b"!BDN", "an Outlook store: export it as mbox"),
    (b"%PDF", "not mail"),
)


class Found(Struct, frozen=True):
    source: str
    message: bytes
    filed: float | None = None  # the time in a Maildir file's name
    from_line: bytes = b""  # in an mbox

    @property
    def arrived(self) -> float | None:
        stamp = self.from_line[5:].lstrip().partition(b" ")[2]
        return self.filed or (parse_date(stamp) if stamp else None) or find_date(self.message)


class Skipped(Struct, frozen=True):
    source: str
    cause: str


def read_path(path: str) -> Iterator[Found | Skipped]:
    """Raises NoInputError at once if the path is missing or cannot be read."""
    if path == "-":
        return _read_stream(sys.stdin.buffer, path, named=True)
    try:
        os.stat(path)  # noqa: PTH116 (Path would take "" for the current folder)
    except OSError as error:
        raise NoInputError(f"{path}: {error.strerror}") from error
    if not os.access(path, os.R_OK):
        raise NoInputError(f"{path}: Permission denied")
    return _read_folder(path) if Path(path).is_dir() else _read_file(path, named=True)


def _read_folder(top: str) -> Iterator[Found | Skipped]:
    pending = [top]
    visited = set()
    while pending:
        folder = pending.pop()
        try:
            status = Path(folder).stat()
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Skipped(folder, _explain(error))
            continue
        if (status.st_dev, status.st_ino) in visited:  # a link back into the tree
            continue
        visited.add((status.st_dev, status.st_ino))
        is_maildir = any(entry.name in ("cur", "new") and entry.is_dir() for entry in entries)
        inner = []
        for entry in entries:
            if _SERVER_FILE.match(entry.name) or (
                is_maildir and entry.name in ("tmp", "subscriptions")
            ):
                continue
            try:
                cause = _reason_to_skip(entry, is_maildir)
            except OSError as error:
                cause = _explain(error)
            if cause:
                yield Skipped(entry.path, cause)
            elif entry.is_dir():
                inner.append(entry.path)
            else:
                yield from _read_file(entry.path, named=False)
        pending += reversed(inner)


def _reason_to_skip(entry: os.DirEntry[str], is_maildir: bool) -> str:
    name = entry.name
    if entry.is_dir():
        if is_maildir and name not in ("cur", "new"):
            # No list of names could cover every language's Junk and Trash.
            return "a separate mail folder: name it to read it"
        if _SET_ASIDE.search(name):
            return "a junk, trash or drafts folder: name it to read it"
    elif not entry.is_file():
        return "not a regular file"
    elif _SET_ASIDE.search(name) and _is_mbox_folder(entry):
        return "a junk, trash or drafts folder: name it to read it"
    return "hidden" if name.startswith(".") else ""


def _is_mbox_folder(entry: os.DirEntry[str]) -> bool:
    """Tells a mail client's "Junk" from one message saved as "spam-12.eml"."""
    if re.search(r"\.(?:eml|txt|msg)$|\d", entry.name, re.I):
        return False
    with Path(entry.path).open("rb") as file:
        return _MBOX_START.match(next(_blocks(file), b"")) is not None


def _explain(error: OSError) -> str:
    return f"unreadable: {(error.strerror or 'error').lower()}"


def _read_file(path: str, named: bool) -> Iterator[Found | Skipped]:
    name = path.rpartition("/")[2]
    if named and _SERVER_FILE.match(name):
        yield Skipped(path, "a mail server's own file")
        return
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path for each message costs time)
            stamp = _MAILDIR_TIME.match(name)
            yield from _read_stream(file, path, named, float(stamp[1]) if stamp else None)
    except OSError as error:
        yield Skipped(path, _explain(error))


def _read_stream(
    stream: BinaryIO, source: str, named: bool, filed: float | None = None
) -> Iterator[Found | Skipped]:
    blocks = _blocks(stream)
    data = next(blocks, b"")
    # A Maildir file is one message, whatever lines it holds.
    if filed is None and (start := _MBOX_START.match(data)):
        yield from _read_mbox(blocks, source, start[1], data[start.end() :])
    elif cause := _why_not_mail(data, named):
        yield Skipped(source, cause)
    else:
        pieces, size = [data], len(data)
        while size < READ_LIMIT and (block := next(blocks, b"")):
            pieces.append(block)
            size += len(block)
        while source == "-" and stream.read(_BLOCK):  # spare the writer a broken pipe
            pass
        yield Found(source, b"".join(pieces)[:READ_LIMIT], filed)


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    """The first block shows how the whole file was saved."""
    first = stream.read(_BLOCK)
    blocks: Iterator[bytes] = chain([first], iter(partial(stream.read, _BLOCK), b""))
    if first.startswith((b"\xff\xfe", b"\xfe\xff")):  # by a Windows editor or shell
        blocks = map(str.encode, codecs.iterdecode(blocks, "utf-16", "replace"))
    if _CR_ONLY_MBOX.match(first):  # by a classic Mac OS mail client
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    return blocks


def _why_not_mail(data: bytes, named: bool) -> str:
    if not data.removeprefix(_BOM).strip():
        return "empty"
    for magic, cause in _NOT_MAIL:
        if data.startswith(magic):
            return cause
    if data.startswith((b"Return-Path:", b"Received:", b"From:", b"Subject:", b"Delivered-To:")):
        return ""
    data = unify_lines(data)
    fields, _ = split_fields(data, skip_preamble(data), len(data))
    if any(name in _MAIL_FIELDS for name, _ in fields):
        return ""
    return "" if named and b"\0" not in data[:4096] else "not mail"


def _read_mbox(
    blocks: Iterator[bytes], source: str, from_line: bytes, data: bytes
) -> Iterator[Found]:
    number = 0
    message = bytearray()
    position = 0
    ended = False
    while True:
        separator = _SEPARATOR.search(data, position)
        if separator is None and not ended:
            # Hold back what may be the start of a separator.
            safe = max(position, len(data) - _LONGEST_SEPARATOR)
            if len(message) < READ_LIMIT:
                message += data[position:safe]
            block = next(blocks, b"")
            data, position, ended = data[safe:] + block, 0, not block
            continue
        message += data[position : separator.start() + 1 if separator else len(data)]
        number += 1
        found = bytes(message[:READ_LIMIT])
        # Dovecot and Pine keep a folder's state in a made-up first message.
        if not (number == 1 and b"FOLDER INTERNAL DATA" in found[:500] and b"X-IMAP" in found):
            alone = number == 1 and separator is None
            yield Found(source if alone else f"{source}:{number}", found, None, from_line)
        if separator is None:
            return
        message.clear()
        from_line, position = separator[1], separator.end()


def find_date(message: bytes) -> float | None:
    """When the newest hop took the message or, failing that, when the sender says it was sent."""
    return received_at(message) or _first_date(_DATE, message)


def received_at(message: bytes) -> float | None:
    return _first_date(_RECEIVED, message)


def _first_date(field: re.Pattern[bytes], message: bytes) -> float | None:
    head = unify_lines(message[:16_384]).lstrip().partition(b"\n\n")[0]
    return next(filter(None, (parse_date(found[1]) for found in field.finditer(head))), None)


def parse_date(text: bytes) -> float | None:
    try:
        moment = parsedate_to_datetime(text[:100].decode("latin-1"))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError, OverflowError, IndexError:
        return None
