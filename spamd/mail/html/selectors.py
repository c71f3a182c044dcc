"""CSS selectors, matched against an element, its ancestors and the sibling before it."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

_MAX_LENGTH = 200
_CHARACTERS_A_STEP = 64  # of an attribute that is tested
_PIECE = re.compile(
    r"""\s*+(?P<combinator>[>+~])\s*+|(?P<space>\s++)|(?P<tag>[a-z][\w-]*+|\*)"""
    r"""|(?P<mark>[.#])(?P<word>[\w-]++)"""
    r"""|\[\s*+(?P<attribute>[\w-]++)\s*+"""
    r"""(?:(?P<operator>[~|^$*]?=)\s*+(?P<value>"[^"]*+"|'[^']*+'|[^\s\]]++)\s*+[is]?\s*+)?\]"""
    r"""|:(?P<pseudo>[\w-]++)(?:\((?P<argument>[^()]*+)\))?"""
)
_NTH = re.compile(r"(?:(\d{0,4})n\+?)?(\d{1,4})?")
_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "": lambda found, wanted: True,
    "=": str.__eq__,
    "~=": lambda found, wanted: wanted in found.split(),
    "|=": lambda found, wanted: f"{found}-".startswith(f"{wanted}-"),
    "^=": str.startswith,
    "$=": str.endswith,
    "*=": str.__contains__,
}
_ID, _CLASS, _TAG = 1 << 16, 1 << 8, 1  # what each adds to a selector's specificity


class Element(Struct, gc=False):
    name: str
    attributes: dict[str, str]  # in lower case
    parent: Element | None = None
    previous: Element | None = None  # which has no `previous` of its own, so chains stay short
    number: int = 1  # among its siblings
    number_of_type: int = 1


class Compound(Struct, gc=False):
    """What one element must be, and how it stands to the compound on its left."""

    combinator: str = ""
    tag: str = ""
    attributes: list[tuple[str, str, str]] = []  # name, operator and value
    excluded: list[Compound] = []
    positions: list[tuple[bool, int, int]] = []  # whether of its type, and the a and b of an+b

    @property
    def key(self) -> str:
        """A class, ID or tag that every element which fits has; otherwise "*"."""
        for name, operator, wanted in self.attributes:
            if (name, operator) in (("class", "~="), ("id", "=")):
                return ("." if name == "class" else "#") + wanted
        return self.tag or "*"


class Selector(Struct, gc=False):
    compounds: list[Compound]  # from the right
    specificity: int


class Matcher:
    """Gives up on every match once its steps are spent."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def matches(self, compounds: list[Compound], element: Element, place: int = 0) -> bool:
        compound = compounds[place]
        if self.steps < 0 or not self._fits(compound, element):
            return False
        if place + 1 == len(compounds):
            return True
        other = element.previous if compound.combinator in "+~" else element.parent
        while other is not None and self.steps >= 0:
            if self.matches(compounds, other, place + 1):
                return True
            other = other.parent if compound.combinator == " " else None
        return False

    def _fits(self, compound: Compound, element: Element) -> bool:
        self.steps -= 1
        if compound.tag and compound.tag != element.name:
            return False
        for name, operator, wanted in compound.attributes:
            if (found := element.attributes.get(name)) is None:
                return False
            self.steps -= 1 + len(found) // _CHARACTERS_A_STEP
            if not _OPERATORS[operator](found, wanted):
                return False
        for of_type, step, first in compound.positions:
            self.steps -= 1
            past = (element.number_of_type if of_type else element.number) - first
            if past < 0 or (past % step if step else past):
                return False
        return not (compound.excluded and any(self._fits(x, element) for x in compound.excluded))


@lru_cache(maxsize=2048)
def parse_selector(text: str) -> Selector | None:
    """Of lower-case text. None if it needs what we do not know, such as where the pointer is."""
    compounds, specificity, place = [Compound()], 0, 0
    if not 0 < len(text) <= _MAX_LENGTH:
        return None
    while place < len(text):
        if (piece := _PIECE.match(text, place)) is None:
            return None
        place, compound = piece.end(), compounds[-1]
        if piece["combinator"] or piece["space"]:
            compounds.append(Compound(piece["combinator"] or " "))
        elif piece["tag"]:
            compound.tag = piece["tag"].strip("*")
            specificity += _TAG * bool(compound.tag)
        elif piece["mark"] == "#":
            compound.attributes.append(("id", "=", piece["word"]))
            specificity += _ID
        else:
            specificity += _CLASS
            if piece["mark"]:
                compound.attributes.append(("class", "~=", piece["word"]))
            elif piece["attribute"]:
                value = (piece["value"] or "").strip("\"'")
                compound.attributes.append((piece["attribute"], piece["operator"] or "", value))
            elif not _add_pseudo_class(compound, piece["pseudo"], piece["argument"] or ""):
                return None
    return Selector(compounds[::-1], specificity)


def _add_pseudo_class(compound: Compound, name: str, argument: str) -> bool:
    of_type = name.endswith("-of-type")
    if name == "root":
        compound.tag = "html"
    elif name == "link":
        compound.attributes.append(("href", "", ""))
    elif name in ("first-child", "first-of-type"):
        compound.positions.append((of_type, 0, 1))
    elif name in ("nth-child", "nth-of-type"):
        formula = argument.replace(" ", "").replace("even", "2n").replace("odd", "2n+1")
        if not (nth := _NTH.fullmatch(formula)):
            return False
        step = 0 if nth[1] is None else int(nth[1] or 1)
        compound.positions.append((of_type, step, int(nth[2] or 0)))
    elif name == "not" and (inner := parse_selector(argument.strip())):
        compound.excluded.append(inner.compounds[0])
        return len(inner.compounds) == 1
    else:
        return False
    return True
