# cython: wraparound=False
"""The syntax of HTML: attributes and entities."""

import html
import re
from html.entities import html5

import cython
from cython import ssize_t

_MAX_ENTITIES = 50_000
_MAX_DISTINCT_ENTITIES = 2000
_MAX_TAG_RUNS = 50_000

_TAG_RUN = re.compile(r"<[a-zA-Z/!][^<>]*+>(?:\s*+<[a-zA-Z/!][^<>]*+>)*+")
_ENTITY = re.compile(r"(&(?:#[xX][0-9a-fA-F]{1,30}|#[0-9]{1,30}|[a-zA-Z][a-zA-Z0-9]{1,30});?)")
_PADDING_ENTITIES = (("&nbsp;", "\xa0"), ("&zwnj;", "\u200c"))
_BLANK = r"&(?:#(?:32|160|173|847|8199|820[2-5]|65279|[xX](?i:a0|34f|200[7a-d]|feff))|shy|e[mn]sp);"
_PADDING_RUN = re.compile(rf"{_BLANK}(?:[\s\u200c]*+{_BLANK}){{8,}}+")

SPACES = bytes(chr(code).isspace() for code in range(256))  # by byte: whether it is one
_SPACES = cython.declare(bytes, SPACES)


def as_bytes(text: str) -> bytes:
    """A byte for each character, or "?". Compiled loops read these four times as fast as text."""
    return text.encode("latin-1", "replace")


def read_attributes(text: str, wanted: frozenset[str]) -> dict[str, str]:
    """From all that follows a tag's name, by their lower-case names. The first of a name wins."""
    values: dict[str, str] = {}
    place: ssize_t = 0
    data: bytes = as_bytes(text)
    size, spaces = len(data), _SPACES
    while place < size:
        while place < size and (data[place] == ord("/") or spaces[data[place]]):
            place += 1
        start = place
        small: cython.bint = True
        while place < size and data[place] not in b"/=" and not spaces[data[place]]:
            small &= ord("a") <= data[place] <= ord("z")
            place += 1
        name = text[start:place] if small else text[start:place].lower()
        while place < size and spaces[data[place]]:
            place += 1
        start = end = place
        if place < size and data[place] == ord("="):
            place += 1
            while place < size and spaces[data[place]]:
                place += 1
            start = place
            if place < size and data[place] in b"\"'":
                quote = data[place]
                start = place = place + 1
                while place < size and data[place] != quote:
                    place += 1
            else:
                while place < size and not spaces[data[place]]:
                    place += 1
            end, place = place, place + 1
        if name in wanted and name not in values:
            values[name] = text[start:end]
    return values


def strip_tags(source: str) -> str:
    """A cruder and cheaper reading, for what lies past the allowance of tags."""
    return _TAG_RUN.sub(" ", source, _MAX_TAG_RUNS)


def unescape_url(url: str) -> str:
    """Only whole entities count: "&copy=1" in a query is a parameter."""
    if ";" not in url and "&#" not in url:
        return url
    if url.count(";") == url.count("&amp;") and "&#" not in url:
        return url.replace("&amp;", "&")
    return _ENTITY.sub(_unescape_whole, url)


def _unescape_whole(entity: re.Match[str]) -> str:
    whole = entity[0][1] == "#" or (entity[0][1:] in html5 and entity[0].endswith(";"))
    return html.unescape(entity[0]) if whole else entity[0]


def unescape(text: str) -> str:
    """Each distinct entity is looked up once, since padding repeats a few of them endlessly."""
    if "&" not in text:
        return text
    for entity, character in _PADDING_ENTITIES:
        text = text.replace(entity, character)
    pieces = _ENTITY.split(_PADDING_RUN.sub(" ", text), _MAX_ENTITIES)
    entities = pieces[1::2]
    distinct = list(dict.fromkeys(entities))[:_MAX_DISTINCT_ENTITIES]
    meanings = {entity: html.unescape(entity) for entity in distinct}
    pieces[1::2] = map(meanings.get, entities, entities, strict=False)
    return "".join(pieces)
