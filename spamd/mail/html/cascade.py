"""The whole cascade of CSS, for the few pages whose plain class and ID rules do not tell all.

It costs several times as much as `Styles`, so a page is read with that first. The reader is taken
to sit at a desktop. What only a phone hides is taken for layout, unless it stands inside a word.
"""

import re
from collections import Counter

from msgspec import Struct

from spamd.mail.html.looks import (
    ATTRIBUTES,
    PLAIN,
    Declarations,
    Look,
    declare,
    drop_comments,
    presented,
    vanishes,
)
from spamd.mail.html.selectors import Element, Matcher, Selector, parse_selector
from spamd.mail.html.sheets import DESKTOP, PHONE, Rule, split_selectors
from spamd.mail.html.styles import Styles
from spamd.mail.html.tags import read_attributes, unescape

_MAX_RULES = 1000
_MAX_DEPTH = 200  # deeper elements count as children of the one at this depth
_MAX_VARIABLES = 100
_MOST_SEARCHED = 3_000_000  # selectors times characters of tags
_STEPS, _STEPS_OF_A_VARIABLE = 150_000, 20
_INLINE = 1 << 30  # the specificity of a style attribute

_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,((?:[^()]++|\((?!\s*--)[^()]*+\))*+))?\)")


class _Rule(Struct, gc=False):
    selector: Selector
    order: int
    screens: int
    declared: tuple[Declarations, Declarations]  # the ordinary ones, and the important


class Styled(Struct, gc=False):
    """An open element. Its look and variables are None until text turns up inside it."""

    element: Element
    parent: Styled | None
    depth: int
    in_word: bool = False
    look: Look | None = None
    variables: dict[str, str] = {}
    other_layout: bool = False  # it is hidden here, and shown on a phone
    last_child: Element | None = None
    children: Counter[str] | None = None


def may_matter(styles: Styles, shown: str, hidden: str) -> bool:
    """Whether a rule that `styles` passes over could hide some of this page, or reveal some.

    `shown` has the start tags around visible text, and `hidden` those that hide text which is worth
    revealing.
    """
    if (len(styles.may_hide) + len(styles.may_show)) * len(shown + hidden) > _MOST_SEARCHED:
        return True  # the cascade is then the quicker way to find out, as its steps are bounded
    shown, hidden = (
        unescape(tags).lower() if "&#" in tags else tags.lower() for tags in (shown, hidden)
    )
    cases = (styles.may_hide, shown, shown), (styles.may_show, hidden, shown + hidden)
    return any(
        _may_match(selector, own, around)
        for selectors, own, around in cases
        if own
        for selector in filter(None, map(parse_selector, selectors))
    )


def _may_match(selector: Selector, own: str, around: str) -> bool:
    """By the tags of the elements in question, and of those around them. Siblings hold anything.

    Templates carry many rules for what the page does not hold.
    """
    tags = own
    for compound in selector.compounds:
        implied = compound.tag in ("", "html", "body", "tbody")
        if tags and not (
            (implied or f"<{compound.tag} " in tags)
            and all((value or name) in tags for name, _, value in compound.attributes)
        ):
            return False
        tags = "" if compound.combinator in ("+", "~") else around
    return True


class Cascade:
    def __init__(self, rules: list[Rule]) -> None:
        self._rules: dict[str, list[_Rule]] = {}
        self._matcher = Matcher(_STEPS)
        attributes, order = set(ATTRIBUTES), 0
        for selectors, text, screens in rules:
            if order >= _MAX_RULES or not any(declared := _parse(text)):
                continue
            for selector in filter(None, map(parse_selector, split_selectors(selectors))):
                rule, order = _Rule(selector, order, screens, declared), order + 1
                self._rules.setdefault(selector.compounds[0].key, []).append(rule)
                for compound in selector.compounds:
                    for tested in (compound, *compound.excluded):
                        attributes.update(name for name, _, _ in tested.attributes)
        self._attributes = frozenset(attributes)

    @property
    def spent(self) -> bool:
        return self._matcher.steps < 0

    def root(self, source: str) -> Styled:
        """With the elements that a browser supplies where the page has none."""
        root = Styled(Element("", {}), None, 0, look=PLAIN)
        for name in ("html", "body"):
            if not re.search(f"<{name}", source, re.I):
                root = self.open(root, name, "", False)
        return root

    def open(self, parent: Styled, name: str, attributes: str, in_word: bool) -> Styled:
        if name == "tr" and parent.element.name == "table":
            parent = self.open(parent, "tbody", "", False)
        if parent.depth >= _MAX_DEPTH and parent.parent:
            parent = parent.parent
        if "&#" in attributes:
            attributes = unescape(attributes)
        values = read_attributes(attributes.lower(), self._attributes) if attributes else {}
        children = parent.children = parent.children or Counter()
        children[""] += 1
        children[name] += 1
        numbers = children[""], children[name]
        element = Element(name, values, parent.element, parent.last_child, *numbers)
        parent.last_child = Element(name, values, parent.element, None, *numbers)
        return Styled(element, parent, parent.depth + 1, in_word)

    def look(self, styled: Styled) -> Look:
        if self.spent:
            return PLAIN  # this reading is thrown away
        if styled.look is None:
            assert styled.parent
            around = self.look(styled.parent)
            declared, only_here = self._declare(styled)
            styled.variables = styled.parent.variables
            own = {name: value for name, value in declared.items() if name.startswith("--")}
            if own and len(styled.variables) < _MAX_VARIABLES:
                styled.variables = styled.variables | own
            for name, value in declared.items():
                if "var(" in value and name not in own:
                    declared[name] = _resolve(value, styled.variables)
                    self._matcher.steps -= _STEPS_OF_A_VARIABLE
            if vanishes(declared):
                declared["display"] = "none"
            styled.look = around.child(declared) if declared else around
            styled.other_layout = styled.parent.other_layout or (only_here and not around.hidden)
        return styled.look

    def _declare(self, styled: Styled) -> tuple[Declarations, bool]:
        """All that applies, the stronger over the weaker, and whether only a desktop hides it."""
        element, matcher = styled.element, self._matcher
        values = element.attributes
        keys = ["*", element.name, "#" + values.get("id", "")]
        keys += ["." + word for word in values.get("class", "").split(None, 30)[:30]]
        found = [
            (rule.selector.specificity, rule.order, rule.screens, rule.declared)
            for key in dict.fromkeys(keys)
            for rule in self._rules.get(key, ())
            if matcher.matches(rule.selector.compounds, element)
            and (rule.screens & DESKTOP or styled.in_word)
        ]
        if style := values.get("style"):
            found.append((_INLINE, 0, DESKTOP | PHONE, _parse(drop_comments(style))))
        found.sort()
        declared, only_here = presented(values), False
        for importance in (0, 1):
            for _, _, screens, both in found:
                declared.update(both[importance])
                matcher.steps -= len(both[importance]) // 4
                if display := both[importance].get("display"):
                    only_here = display == "none" and not screens & PHONE and not styled.in_word
        return declared, only_here


def _parse(text: str) -> tuple[Declarations, Declarations]:
    both: tuple[Declarations, Declarations] = {}, {}
    declare(text, *both, variables=True)
    return both


def _resolve(value: str, variables: dict[str, str]) -> str:
    for _ in range(4):  # a variable may name another, or itself
        value = _VARIABLE.sub(lambda use: variables.get(use[1], use[2] or ""), value, 4)[:200]
    return value.strip()
