"""What labelled mail has shown of senders: of domains, names, languages and styles.

Like precedents, these are rows of the token table. So they are at hand without a query, and are
stored, undone and erased with the labels that they rest on.
"""

import re
from functools import lru_cache

import numpy as np
from msgspec import Struct

from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.model.model import Model
from spamd.model.precedents import SITE
from spamd.model.scorer import Floats
from spamd.model.steps import Basis, Opinion
from spamd.tokens.domains import domain_of
from spamd.tokens.fold import fold
from spamd.tokens.hashing import key_of
from spamd.tokens.links import targets_of
from spamd.tokens.senders import author_of, is_unproven
from spamd.tokens.style import Habit, habits_of

_LINK_DOMAINS = 6
_ONE_SIDED = 10
_NAME_WORD = re.compile(rb"[a-z\x80-\xff]{2,}")
_PROFILE_MESSAGES = 8  # from fewer, a sender's habits cannot be told from chance


class Record(Struct, gc=False):
    spam: int
    ham: int

    @property
    def good(self) -> bool:
        return self.ham > _ONE_SIDED * self.spam

    @property
    def bad(self) -> bool:
        return self.spam > _ONE_SIDED * self.ham


class Reputation:
    """Reads the rows. A question about a person takes all the names that they go by."""

    def __init__(self, model: Model) -> None:
        self._table, self._salt = model.table, model.salt

    def of_sender(self, domain: str) -> Record:
        """Of the mail that was proven to be the domain's."""
        return self._record("sender", SITE, domain)

    def of_link(self, domain: str) -> Record:
        return self._record("link", SITE, domain)

    def reported(self, names: list[str], address: str) -> bool:
        """Whether mail from it was reported more often than it was rescued."""
        records = [self._record("reported", name, address) for name in (*names, SITE)]
        return sum(record.spam - record.ham for record in records) > 0

    def name_count(self, names: list[str], display_name: str, *sender: str) -> int:
        """The good mail that bore this name: in all, or from one address or domain."""
        return self._ham("name", [*names, SITE], display_name, *sender)

    def language_count(self, names: list[str], *language: str) -> int:
        """The good mail in one language, or in any that could be told."""
        return self._ham("language", names, *language)

    def familiarity(self, names: list[str], excerpt: Excerpt) -> Floats | None:
        """For each `Habit`, how usual this message's are for its sender, from 0 to 1."""
        address = author_of(excerpt).address
        counts = {name: self._record("style", name, address).ham for name in (*names, SITE)}
        if (messages := sum(counts.values())) < _PROFILE_MESSAGES:
            return None
        keys, habits = habits_of(excerpt, self._salt)
        seen = np.zeros(len(keys))
        for name in filter(counts.get, counts):
            seen += self._table.look_up(keys ^ _key(self._salt, "style", name, address))[:, 1]
        usual = np.bincount(habits, np.sqrt(seen / messages), len(Habit))
        familiarity: Floats = (usual + 0.5) / (np.bincount(habits, minlength=len(Habit)) + 1)
        return familiarity

    def _ham(self, kind: str, names: list[str], *parts: str) -> int:
        ham = 0
        for name in names:
            ham += self._table.row(_key(self._salt, kind, name, *parts))[1]
        return ham

    def _record(self, *parts: str) -> Record:
        return Record(*self._table.row(_key(self._salt, *parts))[:2])


def reputation_keys(excerpt: Excerpt, salt: int, opinion: Opinion, shared: bool) -> list[int]:
    """The rows that count a label."""
    if not (facts := excerpt.facts):
        return []
    author, user, rows = author_of(excerpt), opinion.user, list[tuple[str, ...]]()
    if shared:
        rows += [("link", SITE, domain) for domain in link_domains(excerpt)]
        if facts.authorship is Authorship.PROVEN:
            rows.append(("sender", SITE, author.domain))
    # A forgery's report is not held against the person whose address it took.
    theirs = facts.authorship is Authorship.PROVEN or (user != SITE and not is_unproven(excerpt))
    if theirs and opinion.basis >= (Basis.TOLD if opinion.is_spam else Basis.ACTED):
        rows.append(("reported", user, author.address))
    if opinion.is_spam:
        return [_key(salt, *row) for row in rows]
    if facts.language:
        rows += ("language", user), ("language", user, facts.language)
    # A forgery that went unnoticed must not vouch for the next one.
    heeded = opinion.basis >= Basis.FOUND or facts.authorship is Authorship.PROVEN
    if heeded and author.alone and (name := plain_name(author.name)):
        rows += [("name", user, name, *more) for more in ((), (author.domain,), (author.address,))]
    keys = [_key(salt, *row) for row in rows]
    if heeded and facts.correspondent:
        profile = _key(salt, "style", user, author.address)
        keys += profile, *(habits_of(excerpt, salt).keys ^ profile).tolist()
    return keys


def link_domains(excerpt: Excerpt) -> list[str]:
    """Where a click leads."""
    hosts = dict.fromkeys([one.host for one in targets_of(excerpt) if not one.link.image])
    return list(dict.fromkeys([domain_of(host) for host in hosts if "." in host]))[:_LINK_DOMAINS]


@lru_cache(maxsize=256)
def plain_name(name: str) -> str:
    """The same for "Berg, Anna" and "ANNA BERG", and whatever look-alike letters they use."""
    return b" ".join(sorted(_NAME_WORD.findall(fold(name[:100])))).decode(errors="ignore")


_key = lru_cache(maxsize=4096)(key_of)
