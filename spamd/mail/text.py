# cython: wraparound=False
"""Plain text as a reader takes it in: no padding, no ciphertext, and its links."""

import re

import cython
from cython import ssize_t

from spamd.mail.excerpt import Link
from spamd.mail.redirectors import unwrap

MAX_LINKS = 60
MAX_TARGET = 300
MAX_WRAPPED = 2000

# Characters that take no room. The tokeniser sees through those left inside a word.
_INVISIBLE = (
    "\xad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2061\u2062\u2063\u2064\u2066\u2067\u2068\u2069\ufeff"
)
_JOINERS = "\u034f\u200b\u200c\u200d\u2060\u2061\u2062\u2063\u2064\ufeff"  # no Latin word needs one
# With the fillers and the empty Braille cell, which show as blank.
_SPACES = (
    " \t\n\r\v\f\x1c\x1d\x1e\x1f"
    "\x85\xa0\u115f\u1160\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
    "\u200a\u2028\u2029\u202f\u205f\u2800\u3000\u3164\uffa0"
)
_BLANK = cython.declare(bytearray, bytearray(0x10000))  # by code: whether it is any of these
for _code in map(ord, f"\0{_SPACES}{_INVISIBLE}"):
    _BLANK[_code] = 1
_SPACE_RUN = re.compile("   *+")

# Only what looks like ciphertext goes, so armour around ordinary words hides nothing.
_ARMOUR = re.compile(
    r"-----BEGIN [A-Z0-9 ,/]{3,40}-----"
    r"(?:[\s>]++(?:Version|Comment|Hash|Charset):(?: \S{1,39}+(?!\S)){0,8}){0,5}"
    r"(?:[\s>]++[A-Za-z0-9+/=]{40,}+)*+"
    r"(?:(?:[\s>]++[A-Za-z0-9+/=]{1,39}+){0,2}[\s>]++-----END [A-Z0-9 ,/]{3,40}-----)?"
)
# Lines of base64 or uuencode. It takes two or a long one, since one may be a reference number.
# Each line proves its own end: a run that failed at its last would be tried again from every line.
_BLOB = re.compile(
    r"\n(?:[A-Za-z0-9+/]{60,}+"
    r"(?:(?:\n ?[A-Za-z0-9+/]{60,}+(?=={0,2}(?:\n|\Z)))++"
    r"(?:\n ?[A-Za-z0-9+/]*+(?==|\n\n|\Z))?|(?<=\S{200}))={0,2}"
    r"|M[ -`]{60}(?:\nM[ -`]{60}(?=\n|\Z))++(?:\n[!-L][ -`]{0,60}\n[` ]?\nend)?)(?=\n|\Z)"
)
_URL_TAIL = r"""[^\s<>"]++"""
_SCHEME = re.compile(rf"://(?:(?<=(https)://)|(?<=(http)://)|(?<=(ftp)://)){_URL_TAIL}", re.I)
_WWW = re.compile(rf"www\.(?<![\w/.@=-]www\.){_URL_TAIL}")


def tidy(text: str, limit: ssize_t, flaws: list[str]) -> str:
    """At most `limit` characters, with one space between words and one line feed between lines."""
    pieces = []
    size = len(text)
    place: ssize_t = 0
    while place < size and _is_blank(text[place]):
        place += 1
    while place < size and limit > 0:
        # A stretch that can stay as it is, and the blank after it.
        start, stop = place, min(size, place + limit)
        while place < stop and (
            not _is_blank(text[place])
            or (text[place] in " \n" and place + 1 < stop and not _is_blank(text[place + 1]))
        ):
            place += 1
        pieces.append(text[start:place])
        limit -= place - start
        start = place
        while place < size and _is_blank(text[place]):
            place += 1
        if start < place < size and limit > 1:
            pieces.append(gap := _gap(text, start, place, flaws))
            limit -= len(gap)
        elif start < place:
            break
    return "".join(pieces)


@cython.cfunc
@cython.inline
def _is_blank(letter: cython.Py_UCS4) -> cython.bint:
    code: ssize_t = ord(letter)
    return not 32 < code < 127 and code < 0x10000 and _BLANK[code] == 1


@cython.cfunc
def _gap(text: str, start: ssize_t, end: ssize_t, flaws: list[str]) -> str:
    """What stands for these blank characters, which have others on both sides."""
    gap = ""
    for place in range(start, end):
        letter = text[place]
        if letter == "\n":
            return "\n"
        if letter == " " or (letter != "\0" and letter not in _INVISIBLE):
            gap = " "
        elif not gap and letter != "\0":
            gap = letter
    if gap and gap in _JOINERS and "invisible-letters" not in flaws:
        around = text[start - 1] + text[end]
        flaws += ["invisible-letters"] * (around.isascii() and around.isalpha())
    return gap


def collapse_spaces(text: str, limit: int) -> str:
    """Enough runs of spaces are collapsed for the first `limit` characters to have none."""
    return _SPACE_RUN.sub(" ", text, limit) if "  " in text else text


def drop_ciphertext(text: str, flaws: list[str]) -> str:
    if "-----BEGIN " in text:
        text = _ARMOUR.sub("", text)
    text, blobs = _BLOB.subn("", "\n" + text)
    if blobs:
        flaws.append("encoded-blob")
    return text


def find_links(text: str) -> list[Link]:
    targets = []
    if "://" in text:
        targets = [
            text[url.start(url.lastindex or 0) : url.end()] for url in _SCHEME.finditer(text)
        ]
    if "www." in text:
        targets += ["http://" + target for target in _WWW.findall(text)]
    return [link_to(target.rstrip(".,;:!?)]}'*")) for target in targets[:MAX_LINKS]]


def link_to(url: str) -> Link:
    return Link(unwrap(url[:MAX_WRAPPED])[:MAX_TARGET])
