# cython: wraparound=False
"""HTML as a reader sees it, from one linear scan that builds no tree.

Only the chain of open elements is kept. An element's style is worked out when text turns up
inside it, which for most of a newsletter's tables is never.
"""

from __future__ import annotations

import re

import cython
from cython import ssize_t, uchar
from msgspec import Struct

from spamd.mail.excerpt import Link
from spamd.mail.html.anchors import Anchors
from spamd.mail.html.cascade import Cascade, Styled, may_matter
from spamd.mail.html.looks import PLAIN, Look
from spamd.mail.html.styles import Styles
from spamd.mail.html.tags import SPACES, as_bytes, read_attributes, strip_tags, unescape
from spamd.mail.text import MAX_LINKS, tidy

MAX_TAGS = 12_000  # in a message; text after them is taken as visible
MAX_MARKUP = 3000
_TAGS_A_ROUND = 1500
_MAX_TAG = cython.declare(ssize_t, 200)  # characters of one tag's attributes, in the markup
_MAX_STYLED = cython.declare(ssize_t, 4000)  # and in which its style is sought
_FEW_SPLIT_WORDS = 2  # by a tag, as honest editors also leave them
_PREHEADER = 200  # characters that honest newsletters hide
_MAX_UNCLOSED = cython.declare(ssize_t, 16)  # how far up an end tag looks for its element
# Stands for a line break until the source's own line feeds are spaces.
_BREAK = cython.declare(str, "\x1e")

_LONGEST_NAME = cython.declare(ssize_t, 10)  # of the tags below
_SPACES = cython.declare(bytes, SPACES)

_BLOCK = cython.declare(ssize_t, 0)
_INLINE = cython.declare(ssize_t, 1)
_ANCHOR = cython.declare(ssize_t, 2)
_LINE = cython.declare(ssize_t, 3)  # this kind and the later ones are never left open
_IMAGE = cython.declare(ssize_t, 4)
_RAW = cython.declare(ssize_t, 5)
_VOID = cython.declare(ssize_t, 6)
_NAMES = {
    _BLOCK: """address article aside blockquote body caption center dd details div dl dt fieldset
        figcaption figure footer form h1 h2 h3 h4 h5 h6 header li main nav ol option p pre section
        summary table td textarea th tr ul""",
    _INLINE: "b em font i span strong tbody u",  # as is any other; these are only found sooner
    _ANCHOR: "a area",
    _LINE: "br hr",
    _IMAGE: "img iframe embed",
    _RAW: "script style title",
    _VOID: "base col input link meta source wbr",
}
# Elements that the next of their kind closes, with the parents that show none to be open.
_CLOSED_BY_SIBLING = {
    "td": ("tr",),
    "th": ("tr",),
    "tr": ("table", "tbody"),
    "li": ("ul", "ol"),
    "p": ("td", "div", "body", ""),
}
_RAW_END = {name: re.compile(f"</{name}", re.I) for name in ("script", "style", "title")}
_MEDIA = frozenset({"media"})


@cython.final
@cython.cclass
class Allowance:
    """What the HTML parts of one message may still spend between them."""

    tags: ssize_t
    style_characters: ssize_t
    cascades: ssize_t
    links: ssize_t

    def __init__(self, tags: int = MAX_TAGS, links: int = MAX_LINKS) -> None:
        self.tags, self.style_characters, self.cascades, self.links = tags, 300_000, 2, links


class Page(Struct):
    text: str
    hidden: str
    markup: str
    links: list[Link]


def read_html(source: str, wanted: int, allowance: Allowance, flaws: list[str]) -> Page:
    """Stops soon after `wanted` characters of visible text."""
    source, unspent = source.replace(_BREAK, " "), Allowance(allowance.tags, allowance.links)
    scanner = _Scanner(source, allowance, None)
    page = _read(scanner, wanted, allowance, flaws)
    if allowance.cascades > 0 and scanner.needs_cascade(len(page.hidden) > _PREHEADER):
        allowance.cascades -= 1
        cascade = Cascade(scanner.styles.rules)
        styled = _read(_Scanner(source, unspent, cascade), wanted, unspent, [])
        return page if cascade.spent else styled
    return page


@cython.cfunc
def _read(scanner: _Scanner, wanted: int, allowance: Allowance, flaws: list[str]) -> Page:
    source, text = scanner.source, ""
    while scanner.position < len(source):
        if allowance.tags <= 0:
            flaws.append("too-many-tags")
            text += _finish([strip_tags(scanner.source[scanner.position :])])
            break
        seen = _finish(scanner.scan(_TAGS_A_ROUND))
        text += seen
        if scanner.position < len(source):
            wanted -= len(tidy(seen, wanted + 100, []))
            if wanted <= 0:
                break
    scanner.close_all()
    markup = tidy("".join(scanner.markup), MAX_MARKUP, []).replace("\n", " ")
    links = scanner.anchors.finish(allowance.links)
    allowance.links -= len(links)
    return Page(text, _finish(scanner.unseen), markup, links)


def _finish(texts: list[str]) -> str:
    return unescape("".join(texts).replace("\n", " ").replace(_BREAK, "\n"))


@cython.final
@cython.cclass
class _Tag:
    name: str
    kind: ssize_t
    parents: tuple[str, ...] | None
    code: ssize_t

    def __init__(self, name: str, kind: ssize_t, code: ssize_t) -> None:
        self.name, self.kind, self.code = name, kind, code
        self.parents = _CLOSED_BY_SIBLING.get(name)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_letter(byte: uchar) -> cython.bint:
    return ord("a") <= byte | 32 <= ord("z")


@cython.cfunc
def _code_of(data: bytes, start: ssize_t, end: ssize_t) -> ssize_t:
    """A name as a number, in whichever case it is written. 0 for one that no known tag can have."""
    code: ssize_t = 0
    for place in range(start, end):
        letter = data[place]
        if end - start > _LONGEST_NAME or not (_is_letter(letter) or letter in b"123456"):
            return 0
        code = code << 6 | (letter & 31) << 1 | (letter < ord("A"))
    return code


# By code, so that a name is found where it stands, without a copy.
_BUCKETS = cython.declare(ssize_t, 251)
_TAGS = cython.declare(list, [tuple[_Tag, ...]()] * _BUCKETS)
for _kind, _names in _NAMES.items():
    for _name in _names.split():
        _code = _code_of(_name.encode(), 0, len(_name))
        _TAGS[_code % _BUCKETS] += (_Tag(_name, _kind, _code),)


@cython.final
@cython.no_gc
@cython.freelist(32)
@cython.cclass
class _Element:
    name: str
    start: ssize_t  # of its attributes, in the source
    end: ssize_t
    parent: _Element
    look: Look | None  # None until it is known
    hidden: cython.bint  # as the look has these two
    gone: cython.bint
    link: Link | None
    styled: Styled | None  # with a cascade


@cython.final
@cython.cclass
class _Scanner:
    source: str
    position: ssize_t
    unseen: list[str]
    markup: list[str]  # the first start tags
    anchors: Anchors
    styles: Styles
    _data: bytes  # the source, to scan
    _cascade: Cascade | None
    _split_words: ssize_t
    _showing: list[str]  # the start tags around visible text, in pieces
    _hiding: list[str]  # and those that hide some
    _has_text: cython.bint
    _markup_room: ssize_t
    _allowance: Allowance
    _root: _Element
    _inner: _Element
    _seen: list[str]
    _comments_close: cython.bint

    def __init__(self, source: str, allowance: Allowance, cascade: Cascade | None) -> None:
        self.source, self._data, self.position = source, as_bytes(source), 0
        self.unseen, self.markup, self.anchors = [], [], Anchors()
        self._markup_room, self._allowance, self.styles = MAX_MARKUP, allowance, Styles()
        self._seen, self._comments_close = [], True
        self._root = self._inner = root = _Element()
        root.name, root.look, root.link = "", PLAIN, None
        root.hidden = root.gone = False
        self._split_words, self._has_text, self._showing, self._hiding = 0, False, [], []
        self._cascade, root.styled = cascade, cascade.root(source) if cascade else None

    @cython.cfunc
    def needs_cascade(self, hides_much: cython.bint) -> cython.bint:
        styles = self.styles
        if styles.outdone or (styles.rules and self._split_words > _FEW_SPLIT_WORDS):
            return True
        if not (styles.may_hide or (styles.may_show and hides_much)):
            return False
        return may_matter(styles, "".join(self._showing), "".join(self._hiding) * hides_much)

    @cython.cfunc
    def scan(self, most: ssize_t) -> list[str]:
        """The visible text, up to the end of so many more tags."""
        source, self._seen = self.source, []
        spaced: cython.bint = True  # whether blank text would show as a space
        tags: ssize_t = 0
        while tags < most and self.position < len(source):
            opening = self._next_tag()
            if opening > self.position:
                self._take_text(self.position, opening, spaced)
            self.position = opening
            if opening < len(source):
                spaced = self._take_tag(opening + 1)
                tags += 1
        self._allowance.tags -= tags
        return self._seen

    @cython.cfunc
    def close_all(self) -> cython.void:
        """One at a time: freeing a long chain from its end would overrun a small stack."""
        while self._inner is not self._root:
            self._inner = self._inner.parent

    @cython.cfunc
    def _next_tag(self) -> ssize_t:
        data, last = self._data, len(self._data) - 1
        for place in range(self.position, last):
            if data[place] == ord("<") and (
                _is_letter(data[place + 1]) or self.source[place + 1] in "!?/"
            ):
                return place
        return last + 1

    @cython.cfunc
    def _take_text(self, start: ssize_t, end: ssize_t, spaced: cython.bint) -> cython.void:
        if self._past_spaces(start) >= end:
            if spaced:
                self._seen.append(" ")
            return
        text, element = self.source[start:end], self._inner
        if self._is_hidden():
            if element.styled is None or not element.styled.other_layout:
                self.unseen += text, " "
        else:
            self._has_text = True
            self._seen.append(text)
            if element.link is not None and len(element.link.shown) < 1000:
                element.link.shown += text

    @cython.cfunc
    def _take_tag(self, start: ssize_t) -> cython.bint:
        """Moves past it. Returns whether blank text after it is a space."""
        source, data = self.source, self._data
        closes: cython.bint = data[start] == ord("/")
        end: ssize_t = start + closes
        if end == len(data) or not _is_letter(data[end]):
            self.position = self._past_comment(start)
            return True
        while end < len(data) and data[end] not in b"/>" and not _SPACES[data[end]]:
            end += 1
        tag, written, start = self._tag_at(start + closes, end), start, end
        raw: cython.bint = tag.kind == _RAW and not closes
        end = self._past(ord(">"), start) - 1 if raw else self._attributes_end(start)
        self.position = end + 1
        if closes:
            return self._leave(tag)
        if self._markup_room >= 0:
            shown = min(end, start + _MAX_TAG, self._past(ord(">"), start) - 1)
            piece = f"<{source[written : min(start, written + 30)]}{source[start:shown]}>"
            self.markup.append(piece)
            self._markup_room -= len(piece)
        return self._enter(tag, start, end)

    @cython.cfunc
    def _tag_at(self, start: ssize_t, end: ssize_t) -> _Tag:
        code = _code_of(self._data, start, end)
        tags: tuple[_Tag, ...] = _TAGS[code % _BUCKETS]
        tag: _Tag
        for tag in tags:
            if tag.code == code:
                return tag
        return _Tag(self.source[start : min(end, start + _MAX_TAG)].lower(), _INLINE, code)

    @cython.cfunc
    def _enter(self, tag: _Tag, start: ssize_t, end: ssize_t) -> cython.bint:
        source, kind, name = self.source, tag.kind, tag.name
        if kind >= _LINE and self._cascade is not None:  # it holds no text, but is a sibling
            self._open(name, start, end, False)
            self._inner = self._inner.parent
        if kind == _BLOCK:
            if tag.parents is not None and self._inner.name not in tag.parents:
                self._close(name)
            elif name == "form":
                self.anchors.add("action", source[start:end])
            self._open(name, start, end, False)
            self._seen.append(_BREAK)
            return False
        if kind == _INLINE:
            in_word: cython.bint = self._is_in_word(start - len(name) - 2, end + 1)
            self._split_words += in_word
            self._open(name, start, end, in_word)
            if start < end and source.startswith(" <", end + 1):  # it may hide a space in a word
                return not self._is_hidden()
        elif kind == _ANCHOR:
            link = self.anchors.add("href", source[start:end])
            if name == "a":
                if self._inner.name == "a":
                    self._close(name)
                self._open(name, start, end, False)
                self._inner.link = link
        elif kind == _LINE:
            self._seen.append(_BREAK)
        elif kind == _IMAGE:
            self.anchors.add_image(source[start:end], self._inner.link)
        elif kind == _RAW:
            self._take_raw(name, source[start:end])
        return True

    @cython.cfunc
    def _leave(self, tag: _Tag) -> cython.bint:
        seen, inner = self._seen, self._inner
        if tag.kind == _BLOCK and tag.name != "body":
            if inner.gone and seen and seen[len(seen) - 1] is _BREAK:
                seen.pop()  # a block that is not displayed does not break a word
            else:
                seen.append(_BREAK)
            self._close(tag.name)
            return False
        if tag.kind == _INLINE or tag.kind == _ANCHOR:
            self._close(tag.name)
        elif tag.name == "br":
            seen.append(_BREAK)
        return True

    @cython.cfunc
    def _take_raw(self, name: str, attributes: str) -> cython.void:
        start, allowance = self.position, self._allowance
        closing = _RAW_END[name].search(self.source, start)
        self.position = closing.start() if closing else len(self.source)
        if name == "title":
            self.unseen += self.source[start : self.position], _BREAK
        elif name == "style" and allowance.style_characters > 0:
            sheet = self.source[start : min(self.position, start + allowance.style_characters // 3)]
            media = read_attributes(attributes[:_MAX_STYLED], _MEDIA).get("media", "")
            allowance.style_characters -= len(sheet) + len(media) + 60
            if self._cascade is None:
                self.styles.add_sheet(sheet, media, self._has_text)

    @cython.cfunc
    def _is_in_word(self, before: ssize_t, after: ssize_t) -> cython.bint:
        source = self.source
        inside: cython.bint = before >= 0 and after < len(source)
        return inside and source[before].isalpha() and source[after].isalnum()

    @cython.cfunc
    def _open(self, name: str, start: ssize_t, end: ssize_t, in_word: cython.bint) -> cython.void:
        element: _Element = _Element.__new__(_Element)
        element.name, element.start, element.end = name, start, end
        element.parent, element.look, element.link = self._inner, None, self._inner.link
        element.styled, element.hidden, element.gone = self._inner.styled, False, False
        if self._cascade is not None and element.styled is not None:
            attributes = self.source[start : min(end, start + _MAX_STYLED)]
            element.styled = self._cascade.open(element.styled, name, attributes, in_word)
        self._inner = element

    @cython.cfunc
    def _close(self, name: str) -> cython.void:
        """The nearest element of this name, if there is one, and all that is open inside it."""
        element = self._inner
        for _ in range(_MAX_UNCLOSED):
            if element.name == name:
                self._inner = element.parent
                return
            # A stray end tag does not reach out of a table.
            if element is self._root or element.name == "table":
                return
            element = element.parent

    @cython.cfunc
    def _is_hidden(self) -> cython.bint:
        """Of the innermost element. Those around it that have no look yet get theirs too."""
        element: _Element = self._inner
        if element.look is None and self._cascade is not None and element.styled is not None:
            element.look = look = self._cascade.look(element.styled)
            element.hidden, element.gone = look.hidden, look.gone
        chain = []
        while element.look is None:
            chain.append(element)
            element = element.parent
        for element in reversed(chain):
            self._style(element, element.parent)
        return self._inner.hidden

    @cython.cfunc
    def _style(self, element: _Element, parent: _Element) -> cython.void:
        attributes = self.source[element.start : min(element.end, element.start + _MAX_STYLED)]
        element.look, element.hidden, element.gone = parent.look, parent.hidden, parent.gone
        if self._allowance.style_characters > 0 and parent.look is not None:
            self._allowance.style_characters -= len(attributes) + 60 if attributes else 0
            look = self.styles.look(parent.look, element.name, attributes)
            if look is not parent.look:
                element.look, element.hidden, element.gone = look, look.hidden, look.gone
        if not parent.gone:
            tags = self._hiding if element.hidden else self._showing
            tags += " <", element.name, " ", attributes

    @cython.cfunc
    def _attributes_end(self, place: ssize_t) -> ssize_t:
        """At the first ">" outside a quoted value. A quote that never closes is a mere letter."""
        data = self._data
        while place < len(data) and (letter := data[place]) != ord(">"):
            place += 1
            if letter == ord("=") and (place := self._past_spaces(place)) < len(data):
                quote = data[place]
                if quote in b"\"'" and (after := self._past(quote, place + 1)) <= len(data):
                    place = after
        return place

    @cython.cfunc
    def _past_comment(self, start: ssize_t) -> ssize_t:
        """Or any other tag with no name. Readers end one that is never closed at the next ">"."""
        data = self._data
        if self._comments_close and data.startswith(b"!--", start):
            for place in range(start + 3, len(data)):
                if data[place] == ord(">"):
                    last: ssize_t = place - 1 - (data[place - 1] == ord("!") and place > start + 5)
                    if data[last] == data[last - 1] == ord("-"):
                        return place + 1
            self._comments_close = False
        return self._past(ord(">"), start)

    @cython.cfunc
    def _past(self, letter: uchar, start: ssize_t) -> ssize_t:
        """The place after the next of this letter; with none, one more than the source's length."""
        data = self._data
        for place in range(start, len(data)):
            if data[place] == letter:
                return place + 1
        return len(data) + 1

    @cython.cfunc
    def _past_spaces(self, place: ssize_t) -> ssize_t:
        data, spaces = self._data, _SPACES
        while place < len(data) and spaces[data[place]]:
            place += 1
        return place
