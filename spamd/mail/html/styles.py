"""Enough of CSS to tell whether a reader sees an element's text, on nearly every page."""

import re
from functools import lru_cache
from html import unescape

import cython
from cython import ssize_t
from msgspec import Struct

from spamd.mail.html.tags import read_attributes

Colour = tuple[int, int, int]
Declarations = dict[str, str]


class Look(Struct, frozen=True, gc=False):
    """A colour that we cannot know, such as that of a picture, is None."""

    gone: bool  # for good
    invisible: bool  # a child may undo it
    size: float  # of the font, in pixels
    colour: Colour | None
    background: Colour | None
    hidden: bool  # by any of those


PLAIN = Look(False, False, 16.0, (0, 0, 0), (255, 255, 255), False)

_TRANSPARENT = (-1, -1, -1)
_SMALLEST_LEGIBLE = 4.0
_LEAST_CONTRAST = 30  # summed over red, green and blue
_MAX_RULES = 1000

_NAMED = {
    "black": "000000", "blue": "0000ff", "gray": "808080", "green": "008000", "grey": "808080",
    "red": "ff0000", "silver": "c0c0c0", "white": "ffffff", "yellow": "ffff00", "navy": "000080",
    "snow": "fffafa", "ivory": "fffff0", "ghostwhite": "f8f8ff", "whitesmoke": "f5f5f5",
    "azure": "f0ffff", "mintcream": "f5fffa", "floralwhite": "fffaf0",
}  # fmt: skip
# The property that each attribute sets, and to what, unless it is to the attribute's own value.
_PRESENTATION = {
    "background": ("background-image", "url("),
    "bgcolor": ("background-color", None),
    "color": ("color", None),
    "hidden": ("display", "none"),
    "href": ("color", "blue"),  # links have a colour of their own
    "size": ("font-size", "medium"),  # even <font size=1> is legible
    "text": ("color", None),
}
ATTRIBUTES = frozenset({"style", "class", "id", *_PRESENTATION})
PROPERTIES = frozenset(
    """
    background background-color background-image color display font font-size height left
    max-height max-width opacity overflow position text-indent top visibility width
    """.split()  # noqa: SIM905
)
_DOUBTS = (("color", "unknown"), ("font-size", "medium"))
_SIDES = ("height", "max-height", "width", "max-width")
_UNITS = {"pt": 4 / 3, "pc": 16.0, "in": 96.0, "cm": 38.0, "mm": 3.8, "rem": 16.0, "vw": 6.0}

_LENGTH = re.compile(r"(-?(?:\d{1,6}(?:\.\d{1,6})?|\.\d{1,6}))([a-z%]*)")
_FONT_SIZE = re.compile(r"(?<![\w./])(?:0(?![\w.])|[\d.]{1,8}(?:px|pt|r?em|%))")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_RGB = re.compile(
    r"rgba?\( ?(\d{1,3})[ ,]+(\d{1,3})[ ,]+(\d{1,3})(?:[ ,/]+(0?\.0\d*|0) ?\)|( ?\)))?"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_AT_RULE = re.compile(r"@[^{;]*+(?:;|\{(?:[^{}]++|\{[^{}]*+\}?)*+\}?|\Z)")
_FOR_THE_CASCADE = re.compile(r"var\(|scale|clip|matrix|translate|opacity\(", re.I)
SIMPLE_SELECTOR = re.compile(r"(?:[a-z][a-z0-9]*+)?([.#][\w-]++)")


@cython.final
@cython.cclass
class Styles:
    """One document's style rules, and the looks of its elements."""

    rules = cython.declare(dict, visibility="readonly")  # by ".class", "#id" or tag name
    outdone = cython.declare(cython.bint, visibility="readonly")  # by an inline style
    _declared: dict[tuple[str, str], Declarations]

    def __init__(self) -> None:
        self.rules, self.outdone, self._declared = {}, False, {}

    def add_sheet(self, sheet: str) -> None:
        sheet = drop_comments(sheet.lower().replace("<!--", "").replace("-->", ""))
        self._declared.clear()
        # Conditional rules are for other screens and for dark mode.
        for rule in _AT_RULE.sub("", sheet).split("}", _MAX_RULES)[:_MAX_RULES]:
            selectors, _, text = rule.partition("{")
            if declared := _parse(text[:500]):
                for selector in selectors.split(",", 30)[:30]:
                    self._add_rule(selector.strip()[-100:], declared, text[:500])

    def _add_rule(self, selector: str, declared: Declarations, text: str) -> None:
        if simple := SIMPLE_SELECTOR.fullmatch(selector):
            self.rules.setdefault(simple[1], {}).update(declared)
        elif ":" not in selector:
            # We do not match the other kinds, so they may only cast doubt on an inherited look.
            key = selector.rpartition(" ")[2].rpartition(">")[2]
            for name, doubt in _DOUBTS:
                if name in text and key not in ("body", "html"):
                    self.rules.setdefault(key, {}).setdefault(name, doubt)

    def look(self, parent: Look, name: str, attributes: str) -> Look:
        declared = self._declared.get(key := (name, attributes))
        if declared is None:
            declared = self._declared[key] = self._declare(name, attributes)
        return apply(parent, declared) if declared else parent

    @cython.cfunc
    def _declare(self, tag: str, attributes: str) -> Declarations:
        """All that applies to an element, the stronger over the weaker."""
        values: dict[str, str] = read_attributes(attributes, ATTRIBUTES)
        declared: dict[str, str] = presented(values)
        if self.rules:
            selectors = [tag]
            for name, mark in (("class", "."), ("id", "#")):
                if name in values:
                    selectors += [mark + word for word in values[name].lower().split(None, 10)]
            for selector in selectors:
                if selector in self.rules:
                    declared.update(self.rules[selector])
        if style := values.get("style"):
            if "(" in style or "cale" in style:
                self.outdone = self.outdone or bool(_FOR_THE_CASCADE.search(style))
            declared.update(_parse(drop_comments(unescape(style) if "&#" in style else style)))
        return declared


@cython.ccall
def presented(attributes: dict[str, str]) -> Declarations:
    """What the old attributes of HTML, such as `bgcolor`, declare."""
    declared: dict[str, str] = {}
    for name, value in attributes.items():
        if meaning := _PRESENTATION.get(name):
            declared[meaning[0]] = meaning[1] or value.strip().lower()
    return declared


@cython.ccall
def drop_comments(css: str) -> str:
    return _COMMENT.sub("", css) if "*" in css else css


@cython.cfunc
def _parse(css: str) -> Declarations:
    """Those that bear on whether text is seen, in lower case."""
    css, declared = css.lower(), {}
    start: ssize_t = 0
    while start < len(css):
        end = css.find(";", start)
        end = len(css) if end < 0 else end
        while start < end and css[start].isspace():
            start += 1
        colon = css.find(":", start, end)
        if colon > 0 and (name := css[start:colon].rstrip()) in PROPERTIES:
            mark = css.find("!", colon, end)
            declared[name] = css[colon + 1 : end if mark < 0 else mark].strip()
        start = end + 1
    return declared


@cython.ccall
def apply(parent: Look, declared: dict[str, str]) -> Look:
    gone, invisible, size = parent.gone, parent.invisible, parent.size
    colour, background = parent.colour, parent.background
    for name, value in declared.items():
        if name == "color":
            if not value.startswith(("inherit", "current")):
                colour = _parse_colour(value[:60])
        elif name == "font-size":
            size = pixels(value[:20], size)
        elif name in ("background-color", "background"):
            found = _parse_colour(value[:60])
            if found is not _TRANSPARENT and value not in ("", "none", "inherit"):
                background = found
        elif name == "display":
            gone = gone or value.startswith("none")
        elif name == "visibility":
            invisible = value.startswith(("hidden", "collapse"))
        elif name == "opacity":
            gone = gone or pixels(value[:20], 1.0) < 0.1
        elif name == "overflow" and value.startswith("hidden"):
            sides = [pixels(declared.get(side, "")[:20], 600.0) for side in _SIDES]
            gone = gone or min(sides) <= 1
        elif name == "text-indent" or (name in ("left", "top") and "position" in declared):
            gone = gone or pixels(value[:20], 16.0) <= -500
        elif name == "font" and (length := _FONT_SIZE.search(value)):
            size = pixels(length[0], size)
    if "(" in declared.get("background-image", "") or "url(" in declared.get("background", ""):
        background = None
    hidden = gone or invisible or size < _SMALLEST_LEGIBLE or _blends(colour, background)
    return Look(gone, invisible, size, colour, background, hidden)


@lru_cache(maxsize=1024)
def _blends(colour: Colour | None, background: Colour | None) -> bool:
    if colour == _TRANSPARENT:
        return True
    if colour is None or background is None:
        return False
    return sum(abs(a - b) for a, b in zip(colour, background, strict=True)) < _LEAST_CONTRAST


@lru_cache(maxsize=1024)
def pixels(value: str, whole: float) -> float:
    """A length, where relative ones are shares of `whole`. Keywords count as legible."""
    length = _LENGTH.match(value)
    if length is None:
        return whole if value.startswith("inherit") else 16.0
    number, unit = float(length[1]), length[2]
    if unit in ("em", "ex", "%"):
        return number * whole / (100 if unit == "%" else 1)
    return number * _UNITS.get(unit, 1.0)


@lru_cache(maxsize=1024)
def _parse_colour(value: str) -> Colour | None:
    value = value.strip()
    if value.startswith("transparent"):
        return _TRANSPARENT
    if digits := _HEX.match(_NAMED.get(value.partition(" ")[0], value)):
        six = digits[1] if len(digits[1]) == 6 else "".join(digit * 2 for digit in digits[1])
        red, green, blue = bytes.fromhex(six)
        return red, green, blue
    if channels := _RGB.match(value):
        if channels[4]:
            return _TRANSPARENT
        if channels[5]:
            return int(channels[1]), int(channels[2]), int(channels[3])
    return None
