# cython: wraparound=False
"""CSS declarations, and what they make of an element's look: whether a reader sees its text."""

from __future__ import annotations

import re
from functools import lru_cache

import cython
from cython import ssize_t

from spamd.mail.html.tags import SPACES, as_bytes

Declarations = dict[str, str]

# A colour is its red, green and blue as one number, or one of these.
_UNKNOWN = cython.declare(ssize_t, -1)  # such as that of a picture
_TRANSPARENT = cython.declare(ssize_t, -2)
_SMALLEST_LEGIBLE = cython.declare(cython.double, 4.0)
_LEAST_CONTRAST = cython.declare(ssize_t, 30)  # summed over red, green and blue
_SPACES = cython.declare(bytes, SPACES)
_MAX_VALUE = cython.declare(ssize_t, 200)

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

_ZERO = r"-?(?:0*+\.0\d*+|0++)(?![.\d])"
# The values with which these properties leave nothing to see.
_VANISHING = {
    "transform": re.compile(
        rf"(?:scale[xy]?|matrix)\(\s*{_ZERO}|scale\([^,)]*+,\s*{_ZERO}|translate[xy]?\(\s*-\d{{4}}"
    ),
    "scale": re.compile(rf"(?:^|\s){_ZERO}"),
    "clip-path": re.compile(
        rf"inset\(\s*(?:[5-9]\d|100)%\s*\)|inset\([^)]*100%|(?:circle|ellipse)\(\s*{_ZERO}"
        rf"|polygon\((?:[\s,]*+{_ZERO}(?:px|%)?)++\s*\)"
    ),
    "clip": re.compile(r"rect\((?:[\s,]*+[01](?:px)?){4}\s*\)"),
    "filter": re.compile(rf"opacity\(\s*{_ZERO}"),
    "content-visibility": re.compile("hidden"),
}
_PROPERTIES = frozenset(
    """
    background background-color background-image color display font font-size height left
    max-height max-width opacity overflow position text-indent top visibility width
    """.split()  # noqa: SIM905
).union(_VANISHING)
_SIDES = ("height", "max-height", "width", "max-width")
_UNITS = {"pt": 4 / 3, "pc": 16.0, "in": 96.0, "cm": 38.0, "mm": 3.8, "rem": 16.0, "vw": 6.0}

_LENGTH = re.compile(r"(-?(?:\d{1,6}(?:\.\d{1,6})?|\.\d{1,6}))([a-z%]*)")
_FONT_SIZE = re.compile(r"(?<![\w./])(?:0(?![\w.])|[\d.]{1,8}(?:px|pt|r?em|%))")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_RGB = re.compile(
    r"rgba?\( ?(\d{1,3})[ ,]+(\d{1,3})[ ,]+(\d{1,3})(?:[ ,/]+(0?\.0\d*|0) ?\)|( ?\)))?"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)


@cython.final
@cython.no_gc
@cython.freelist(32)
@cython.cclass
class Look:
    gone = cython.declare(cython.bint, visibility="readonly")  # for good
    hidden = cython.declare(cython.bint, visibility="readonly")  # in any way
    _invisible: cython.bint  # a child may undo it
    _size: float  # of the font, in pixels
    _colour: ssize_t
    _background: ssize_t

    def __init__(self) -> None:
        self.gone = self.hidden = self._invisible = False
        self._size, self._colour, self._background = 16.0, 0, 0xFFFFFF

    def child(self, declared: dict[str, str]) -> Look:
        """Of an element inside this one."""
        look: Look = Look.__new__(Look)
        look.gone, look._invisible, look._size = self.gone, self._invisible, self._size
        look._colour, look._background = self._colour, self._background
        pictured: cython.bint = False
        for name, value in declared.items():
            look._take(name, value, declared)
            if name == "background-image" or name == "background":
                pictured |= ("url(" if name == "background" else "(") in value
        if pictured:
            look._background = _UNKNOWN
        look.hidden = look.gone or look._invisible or look._is_illegible()
        return look

    @cython.cfunc
    def _take(self, name: str, value: str, declared: dict[str, str]) -> cython.void:
        if name == "color":
            if not value.startswith(("inherit", "current")):
                self._colour = _parse_colour(value[:60])
        elif name == "font-size":
            self._size = pixels(value[:20], self._size)
        elif name in ("background-color", "background"):
            colour: ssize_t = _parse_colour(value[:60])
            if colour != _TRANSPARENT and value not in ("", "none", "inherit"):
                self._background = colour
        elif name == "display":
            self.gone |= value.startswith("none")
        elif name == "visibility":
            self._invisible = value.startswith(("hidden", "collapse"))
        elif name == "opacity":
            self.gone |= pixels(value[:20], 1.0) < 0.1
        elif name == "overflow" and value.startswith("hidden"):
            self.gone |= min([pixels(declared.get(side, "")[:20], 600.0) for side in _SIDES]) <= 1
        elif name == "text-indent" or (name in ("left", "top") and "position" in declared):
            self.gone |= pixels(value[:20], 16.0) <= -500
        elif name == "font" and (length := _FONT_SIZE.search(value)):
            self._size = pixels(length[0], self._size)

    @cython.cfunc
    def _is_illegible(self) -> cython.bint:
        colour, background = self._colour, self._background
        if self._size < _SMALLEST_LEGIBLE or colour == _TRANSPARENT:
            return True
        contrast: ssize_t = 0
        shift: ssize_t
        for shift in range(0, 24, 8):
            apart: ssize_t = (colour >> shift & 255) - (background >> shift & 255)
            contrast += max(apart, -apart)
        return colour != _UNKNOWN and background != _UNKNOWN and contrast < _LEAST_CONTRAST


PLAIN = Look()


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _outline(first: ssize_t, length: ssize_t) -> ssize_t:
    return (first & 31) << 5 | length & 31


# Most properties are of no interest, and their first letter and length show that without a copy.
_MAY_BE_READ = cython.declare(bytearray, bytearray(1024))
for _name in _PROPERTIES:
    _MAY_BE_READ[_outline(ord(_name[0]), len(_name))] = 1


def declare(
    css: str, ordinary: dict[str, str], important: dict[str, str], variables: bool = False
) -> bool:
    """Enter those that bear on whether text is seen, from lower-case text without comments.

    Returns whether any is left to the cascade: a variable's use, or a way to vanish.
    """
    data: bytes = as_bytes(css)
    size, spaces = len(data), _SPACES
    place: ssize_t = 0
    beyond: cython.bint = False
    while place < size:
        while place < size and spaces[data[place]]:
            place += 1
        start = place
        while place < size and data[place] not in b":;":
            place += 1
        end = colon = place
        while end > start and spaces[data[end - 1]]:
            end -= 1
        while place < size and data[place] not in b"!;":
            place += 1
        mark = place
        while place < size and data[place] != ord(";"):
            place += 1
        if colon < mark and (
            data[start] == ord("-") or _MAY_BE_READ[_outline(data[start], end - start)]
        ):
            name = css[start + 8 * css.startswith("-webkit-", start, end) : end]
            if name in _PROPERTIES or (variables and name.startswith("--")):
                value: str = css[colon + 1 : mark].strip()
                (important if mark < place else ordinary)[name] = value = value[:_MAX_VALUE]
                if "var(" in value or _vanishes_by(name, value):
                    beyond = True
        place += 1
    return beyond


def vanishes(declared: Declarations) -> bool:
    return any(_vanishes_by(name, value) for name, value in declared.items())


@cython.cfunc
def _vanishes_by(name: str, value: str) -> cython.bint:
    return name in _VANISHING and _VANISHING[name].search(value) is not None


def presented(attributes: dict[str, str]) -> Declarations:
    """What the old attributes of HTML, such as `bgcolor`, declare."""
    declared: dict[str, str] = {}
    for name, value in attributes.items():
        if meaning := _PRESENTATION.get(name):
            declared[meaning[0]] = meaning[1] or value.strip().lower()
    return declared


def drop_comments(css: str) -> str:
    return _COMMENT.sub("", css) if "*" in css else css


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
def _parse_colour(value: str) -> int:
    value = value.strip()
    if value.startswith("transparent"):
        return _TRANSPARENT
    if digits := _HEX.match(_NAMED.get(value.partition(" ")[0], value)):
        return int(digits[1] if len(digits[1]) == 6 else "".join([d * 2 for d in digits[1]]), 16)
    if channels := _RGB.match(value):
        if channels[4]:
            return _TRANSPARENT
        if channels[5]:
            return int.from_bytes([min(int(one), 255) for one in channels.group(1, 2, 3)])
    return _UNKNOWN
