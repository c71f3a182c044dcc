"""What the site knows of a sender, as one recipient sees it. Some checks compare mail with it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec import Struct

from spamd.checks.familiar_domains import FamiliarDomains
from spamd.mail.author import Author
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Facts

_ONE_SIDED = 10


class Relationship(NamedTuple):
    """What one message has to do with one user's own mail."""

    written_to: bool = False  # its From address
    namesake: bool = False  # a correspondent has its display name
    answers: bool = False  # it refers to a message that they sent


class LabelCounts(Struct, gc=False):
    spam: int
    ham: int

    @property
    def good(self) -> bool:
        return self.ham > _ONE_SIDED * self.spam

    @property
    def bad(self) -> bool:
        return self.spam > _ONE_SIDED * self.ham


class Labelled(Protocol):
    """What labelled mail has shown. `spamd.model.reputation` explains each question."""

    def of_sender(self, domain: str) -> LabelCounts: ...
    def of_link(self, domain: str) -> LabelCounts: ...
    def name_count(self, names: list[str], display_name: str, *sender: str) -> int: ...
    def language_share(self, names: list[str], language: str) -> float | None: ...
    def style_fit(self, names: list[str], excerpt: Excerpt) -> float | None: ...


class Context(Struct, gc=False):
    excerpt: Excerpt
    facts: Facts
    author: Author
    names: list[str]  # all that the recipient goes by; none for the site
    relationship: Relationship
    familiar: FamiliarDomains  # their own, and their correspondents'
    writes_to: Callable[[list[str], str], bool]
    knows_sent_mail: Callable[[list[str]], bool]
    reputation: Labelled
    arriving: bool  # mail that is only learned has no reputation to go by
