# cython: wraparound=False
"""Undo what transport does to lines. Mail that needs no repair is hardly read, and not copied."""

import re

import cython
from cython import ssize_t, uchar

_MAX_REPAIRS = 50_000
_WINDOW = 4096
# Postfix breaks a line after 998 bytes and starts the rest with a space. Dot-stuffing and mbox
# quoting move that by one.
_LONG_LINE = 997
_FORCED_FOLD = re.compile(rb"\n (?<=[^\n]{997}\n )(?<![^\n]{1000}\n )")
_QUOTED_FROM = re.compile(rb"\n>++From ")


def unify_lines(data: bytes) -> bytes:
    """End lines with LF. A stray CR becomes a space, as it does in Postfix."""
    if b"\r" not in data:
        return data
    if b"\n" not in data:
        return data.replace(b"\r", b"\n")
    if has_bare_line_end(data):
        return data.replace(b"\r\n", b"\n").removesuffix(b"\r").replace(b"\r", b" ")
    return data.replace(b"\r", b"")  # twice as fast


@cython.boundscheck(False)  # the loop shows them, and the compiler then takes many bytes at once
def has_bare_line_end(data: bytes) -> bool:
    """Whether a CR or an LF stands anywhere but in a CRLF."""
    bare: uchar = data.startswith(b"\n") or data.endswith(b"\r")
    for place in range(1, len(data)):
        bare |= (data[place - 1] == 13) ^ (data[place] == 10)
    return bare != 0


@cython.boundscheck(False)  # likewise
def has_pair(data: bytes, first: uchar, second: uchar) -> bool:
    """Whether these two bytes stand side by side."""
    found: uchar = 0
    for place in range(1, len(data)):
        found |= (data[place - 1] == first) & (data[place] == second)
    return found != 0


def rejoin_long_lines(data: bytes) -> bytes:
    long_line: ssize_t = _LONG_LINE
    start: ssize_t = 0  # of a line
    while start + long_line < len(data):
        place = start + long_line - 1
        while place >= start and data[place] != 10:
            place -= 1
        if place < start:  # a long one
            place = data.find(b"\n", start + long_line)
            if place < 0:
                break
            if data.startswith(b" ", place + 1):
                return _FORCED_FOLD.sub(b"", data)
        start = place + 1
    return data


def unquote_from(body: bytes) -> bytes:
    """Drop every level of mbox quoting: no reader can tell which were the sender's own."""
    if not (has_pair(body, ord(">"), ord("F")) and has_pair(body, ord("\n"), ord(">"))):
        return body
    return _QUOTED_FROM.sub(b"\nFrom ", body, _MAX_REPAIRS)


def find(data: bytes, wanted: bytes, sign: bytes, start: ssize_t, end: ssize_t) -> int:
    """As `bytes.find`, for what holds a sign that base64 lacks. It leaps over attachments."""
    while (mark := data.find(sign, start, end)) >= 0:
        first, start = max(start, mark - len(wanted)), mark + _WINDOW
        if (found := data.find(wanted, first, min(end, start + len(wanted)))) >= 0:
            return found
    return -1


@cython.locals(room=uchar[::1])  # type: ignore[misc]
def without(data: bytes, unwanted: bytes, end: ssize_t, most: ssize_t) -> bytearray:
    """The first bytes before `end` that are left when those marked in a table of 256 are gone."""
    end = min(end, len(data))
    room = kept = bytearray(most := min(most, end))
    count: ssize_t = 0
    for place in range(end):
        if count == most:
            break
        room[count] = byte = data[place]
        count += 1 - unwanted[byte]
    return kept[:count]
