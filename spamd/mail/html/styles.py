"""Enough of the cascade to tell whether a reader sees an element's text, on nearly every page."""

import re

import cython

from spamd.mail.html.looks import ATTRIBUTES, PLAIN, Look, declare, drop_comments, presented
from spamd.mail.html.sheets import DESKTOP, EVERY_SCREEN, rules_of, split_selectors
from spamd.mail.html.tags import read_attributes, unescape

_DOUBTS = (("color", "unknown"), ("font-size", "medium"))
_SHOWING = frozenset({"display", "visibility", "opacity"})
_SIMPLE_SELECTOR = re.compile(r"(?:[a-z][a-z0-9]*+)?([.#][\w-]++)")


@cython.final
@cython.cclass
class Styles:
    """One document's class and ID rules, and the looks of its elements."""

    rules = cython.declare(list, visibility="readonly")  # of all its sheets
    # The selectors of rules that are not followed here, and that could hide text or reveal it.
    may_hide = cython.declare(list, visibility="readonly")
    may_show = cython.declare(list, visibility="readonly")
    outdone = cython.declare(cython.bint, visibility="readonly")  # by an inline style
    _followed: dict[str, dict[str, str]]  # by ".class", "#id" or tag name
    _declared: dict[tuple[str, str], dict[str, str]]

    def __init__(self) -> None:
        self.rules, self.may_hide, self.may_show, self.outdone = [], [], [], False
        self._followed, self._declared = {}, {}

    def add_sheet(self, sheet: str, media: str, late: bool) -> None:
        """A late one comes after text that it may apply to."""
        self._declared.clear()
        self.rules += (rules := rules_of(sheet, media))
        for selectors, text, screens in rules:
            if screens & DESKTOP:
                self._add_rule(selectors, text, screens == EVERY_SCREEN, late)

    @cython.cfunc
    def _add_rule(self, selectors: str, text: str, always: bool, late: bool) -> cython.void:
        declared: dict[str, str] = {}
        important: dict[str, str] = {}
        beyond = declare(text, declared, important)
        declared.update(important)
        if not declared:
            return
        hides = PLAIN.child(declared).hidden
        shows = not hides and (beyond or not _SHOWING.isdisjoint(declared))
        selector: str
        for selector in split_selectors(selectors):
            simple = always and " " not in selector and _SIMPLE_SELECTOR.fullmatch(selector)
            if simple:
                self._followed.setdefault(simple[1], {}).update(declared)
            elif always and ":" not in selector:
                self._doubt(selector[-100:].rpartition(" ")[2].rpartition(">")[2], text)
            if late or beyond or not simple:
                if hides or beyond:
                    self.may_hide.append(selector)
                if shows:
                    self.may_show.append(selector)

    @cython.cfunc
    def _doubt(self, key: str, text: str) -> cython.void:
        """A rule that we do not match may only cast doubt on an inherited look."""
        for name, doubt in _DOUBTS:
            if name in text and key not in ("body", "html"):
                self._followed.setdefault(key, {}).setdefault(name, doubt)

    def look(self, parent: Look, name: str, attributes: str) -> Look:
        if not attributes and name not in self._followed:
            return parent
        declared = self._declared.get(key := (name, attributes))
        if declared is None:
            declared = self._declared[key] = self._declare(name, attributes)
        return parent.child(declared) if declared else parent

    @cython.cfunc
    def _declare(self, tag: str, attributes: str) -> dict[str, str]:
        """All that applies to an element, the stronger over the weaker."""
        values: dict[str, str] = read_attributes(attributes, ATTRIBUTES)
        style: str = values.pop("style", "")
        declared: dict[str, str] = presented(values) if values else {}
        if self._followed:
            self._follow(tag, declared)
            for name, mark in (("class", "."), ("id", "#")):
                for word in values[name].lower().split(None, 10) if name in values else ():
                    self._follow(mark + word, declared)
        if style:
            important: dict[str, str] = {}
            style = unescape(style) if "&#" in style else style
            self.outdone |= declare(drop_comments(style.lower()), declared, important)
            if important:
                declared.update(important)
        return declared

    @cython.cfunc
    def _follow(self, selector: str, declared: dict[str, str]) -> cython.void:
        if rule := self._followed.get(selector):
            declared.update(rule)
