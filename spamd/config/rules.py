"""The postmaster's rules."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import fields

from spamd.config.section import Section
lazy from spamd.config.patterns import expression_for

Patterns = Annotated[tuple[str, ...], Meta(extra={"or_one": True})]  # any of them will do


class Conditions(Section, frozen=True):
    """All that are set must hold."""

    sender: Patterns = field(default=(), name="from")
    to: Patterns = ()
    subject: Patterns = ()
    text: Patterns = ()
    header: Patterns = ()
    link: Patterns = ()
    attachment: Patterns = ()
    client: Patterns = ()
    signal: Patterns = ()

    def by_key(self) -> dict[str, tuple[str, ...]]:
        return {key: patterns for name, key in _KEYS if (patterns := getattr(self, name))}


class Rule(Section, frozen=True, kw_only=True):
    name: str
    conditions: Conditions = field(name="if")
    then: Literal["allow", "tag", "hold", "reject"]
    until: date | None = None  # the last day on which it holds

    @property
    def expired(self) -> bool:
        return self.until is not None and self.until < date.today()


_KEYS = [(one.name, one.encode_name) for one in fields(Conditions)]


def rule_faults(rules: tuple[Rule, ...]) -> Iterator[tuple[str, str]]:
    names = set()
    for index, rule in enumerate(rules):
        if rule.name in names or not rule.name.strip():
            yield f"rules[{index}].name", "give each rule a name of its own"
        names.add(rule.name)
        if not (conditions := rule.conditions.by_key()):
            yield f"rules[{index}].if", "it would match all mail; give it a condition"
        for key, patterns in conditions.items():
            for pattern in patterns:
                try:
                    expression_for(key, pattern)
                except ValueError as error:
                    yield f"rules[{index}].if.{key}", f"{pattern[:60]!r}: {error}"
