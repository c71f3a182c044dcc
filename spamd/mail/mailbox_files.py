"""The messages in one file: a message, an .emlx, an mbox or MMDF, compressed or not.

They come one at a time, each cut to the part that is ever read.
"""

import codecs
import re
import zlib
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import suppress
from functools import partial
from io import BufferedReader
from itertools import chain, count
from typing import Any

from msgspec import Struct

from spamd.mail.dates import find_date, parse_date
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
_MMDF_START = re.compile(rb"\x01{4}\r?\n(" + _FROM_LINE + rb"|)")
_MMDF_SEPARATOR = re.compile(
    rb"\n\x01{4}\r?\n\s{0,9}\x01{4}\r?\n(" + _FROM_LINE + rb"|(?=[!-9;-~]{1,200}+:))"
)
_HEADER_END = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"(?mi)^Content-Length: *(\d{1,8})\s")
_BETWEEN_MESSAGES = re.compile(rb"\s{0,4}+(?:From |\Z)")
_EMLX_START = re.compile(rb"(\d{1,10}) *\r?\n(?=[!-9;-~]{1,200}+:)")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,19})")
_EMLX_DELETED = 2
# What Thunderbird, Dovecot and mutt write on a message that stays in an mbox until it is compacted.
_DELETED = re.compile(
    rb"(?m)^(?:X-Mozilla-Status: \w{3}[89a-fA-F]|X-Mozilla-Status2: \w\w[2367abefABEF]"
    rb"|X-Status: *[A-Z]*D)"
)
DELETED = "marked as deleted"
_MAIL_FIELDS = ESSENTIAL_HEADERS | {"received", "return-path", "delivered-to"}
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError
_DOVECOTS_OWN = "in a format of Dovecot's own: learn from it with imap-train"
_NOT_MAIL = (
    (b"PK\x03\x04", "a zip archive: unpack it first"),
    (b"Dovecot-LZ4", _DOVECOTS_OWN),
    (b"2 M1e C", _DOVECOTS_OWN),  # sdbox and mdbox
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


def read_stream(
    stream: BufferedReader,
    source: str,
    named: bool,
    in_maildir: bool = False,
    filed: float | None = None,
) -> Iterator[Found | Skipped]:
    """A file that was `named` is taken for mail unless it clearly is not."""
    try:
        blocks = _blocks(stream)
        data = next(blocks, b"")
        # A Maildir file is one message, whatever lines it holds.
        if not in_maildir and (start := _MMDF_START.match(data) or _MBOX_START.match(data)):
            separator = _SEPARATOR if start.re is _MBOX_START else _MMDF_SEPARATOR
            yield from _read_mbox(blocks, source, start[1], data[start.end() :], separator)
        elif start := _EMLX_START.match(data):
            data, end = _filled(data, blocks, READ_LIMIT), start.end() + int(start[1])
            flags = _EMLX_FLAGS.search(data, end)
            deleted = flags and int(flags[1]) & _EMLX_DELETED and not named
            yield Skipped(source, DELETED) if deleted else Found(source, data[start.end() : end])
        elif cause := _why_not_mail(data, named):
            yield Skipped(source, cause)
        else:
            yield Found(source, _filled(data, blocks, READ_LIMIT)[:READ_LIMIT], filed)
    except _DAMAGE:
        yield Skipped(source, "compressed, and damaged or cut short")


def opening_of_mailbox(stream: BufferedReader) -> bytes:
    """The first bytes of a file that may hold many messages. Empty for any other."""
    with suppress(*_DAMAGE):
        data = next(_blocks(stream), b"")
        return data if _MMDF_START.match(data) or _MBOX_START.match(data) else b""
    return b""


def _filled(data: bytes, blocks: Iterator[bytes], size: int) -> bytes:
    pieces, held = [data], len(data)
    while held < size and (block := next(blocks, b"")):
        pieces.append(block)
        held += len(block)
    return b"".join(pieces)


def _blocks(stream: BufferedReader) -> Iterator[bytes]:
    """The first block shows how the whole file was saved."""
    opening = stream.peek(8)
    for magic, unpacked in _COMPRESSED.items():
        if opening.startswith(magic):
            stream = unpacked(stream)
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
    blocks: Iterator[bytes],
    source: str,
    from_line: bytes,
    data: bytes,
    separators: re.Pattern[bytes],
) -> Iterator[Found | Skipped]:
    position = 0
    for number in count(1):
        if len(data) - position < _BLOCK // 2:
            data, position = _filled(data[position:], blocks, _BLOCK), 0
        following = separators.search(data, position, near := position + _BLOCK // 2)
        blank = _HEADER_END.search(data, position, following.start() + 1 if following else near)
        body = blank.end() if blank else position
        deleted, least = _DELETED.search(data, position, body), position
        # In mboxcl2 nothing in a body is quoted. A sender can write this header too, so it
        # counts only if the next message starts where it says.
        if length := _CONTENT_LENGTH.search(data, position, body):
            end = body + int(length[1])
            data = _filled(data, blocks, end + _LONGEST_SEPARATOR)
            if end <= len(data) and _BETWEEN_MESSAGES.match(data, end):
                least = end - 1
        message = bytearray()
        while not (separator := separators.search(data, least)) and (block := next(blocks, b"")):
            # Hold back what may be the start of a separator.
            safe = max(least, len(data) - _LONGEST_SEPARATOR)
            if len(message) < READ_LIMIT:
                message += data[position:safe]
            data, position, least = data[safe:] + block, 0, 0
        message += data[position : separator.start() + 1 if separator else len(data)]
        found = bytes(message[:READ_LIMIT])
        if separators is _MMDF_SEPARATOR and not separator:
            found = found.rstrip().removesuffix(b"\1\1\1\1")
        name = f"{source}:{number}" if separator or number > 1 else source
        # Dovecot and Pine keep a folder's state in a made-up first message.
        if not (number == 1 and b"FOLDER INTERNAL DATA" in found[:500] and b"X-IMAP" in found):
            yield Skipped(name, DELETED) if deleted else Found(name, found, None, from_line)
        if not separator:
            return
        from_line, position = separator[1], separator.end()
