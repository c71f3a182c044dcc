"""The syntax of HTML: attributes and entities."""

import html
import re
from html.entities import html5

from cython import ssize_t

_MAX_ENTITIES = 50_000
_MAX_DISTINCT_ENTITIES = 2000
_MAX_TAG_RUNS = 50_000

_TAG_RUN = re.compile(r"<[a-zA-Z/!][^<>]*+>(?:\s*+<[a-zA-Z/!][^<>]*+>)*+")
_ENTITY = re.compile(r"(&(?:#[xX][0-9a-fA-F]{1,30}|#[0-9]{1,30}|[a-zA-Z][a-zA-Z0-9]{1,30});?)")
_PADDING_ENTITIES = (("&nbsp;", "\xa0"), ("&zwnj;", "\u200c"))
_BLANK = r"&(?:#(?:32|160|173|847|8199|820[2-5]|65279|[xX](?i:a0|34f|200[7a-d]|feff))|shy|e[mn]sp);"
_PADDING_RUN = re.compile(rf"{_BLANK}(?:[\s\u200c]*+{_BLANK}){{8,}}+")


def read_attributes(text: str, wanted: frozenset[str]) -> dict[str, str]:
    """From all that follows a tag's name, by their lower-case names. The first of a name wins."""
    values: dict[str, str] = {}
    place: ssize_t = 0
    size = len(text)
    while place < size:
        while place < size and (text[place] == "/" or text[place].isspace()):
            place += 1
        start = place
        while place < size and text[place] not in "/=" and not text[place].isspace():
            place += 1
        name = text[start:place].lower()
        while place < size and text[place].isspace():
            place += 1
        start = end = place
        if place < size and text[place] == "=":
            place += 1
            while place < size and text[place].isspace():
                place += 1
            start = place
            if place < size and text[place] in "\"'":
                start += 1
                place = text.find(text[place], start)
                place = size if place < 0 else place
            else:
                while place < size and not text[place].isspace():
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
    whole = entity[0][1] == "#" or (entity[0][1:] in html5 and entity[0][-1] == ";")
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
