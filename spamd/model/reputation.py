"""What labelled mail has shown of senders: of domains, names, languages and styles.

Like overrides, these are rows of the token table. So they are at hand without a query, and are
stored, undone and erased with the labels that they rest on.
"""

from functools import lru_cache

import numpy as np

from spamd.checks.context import LabelCounts
from spamd.mail.author import author_of, is_unproven, plain_name
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.mail.links import link_domains
from spamd.mail.lists import forwarder_of, list_of
from spamd.model.labels import SITE, Basis, UserLabel
from spamd.model.model import Model
from spamd.model.scorer import Floats
from spamd.tokens.hashing import key_of
from spamd.tokens.style import Habit, habits_of

HABIT_WEIGHTS = np.array([0.45, 0.25, 0.05, 0.1, 0.15])  # docs/senders.md has what they catch
_LANGUAGE_MESSAGES = 10
_PROFILE_MESSAGES = 8  # from fewer, a sender's habits cannot be told from chance


class Reputation:
    """Reads the rows. A question about a person takes all the names that they go by."""

    def __init__(self, model: Model) -> None:
        self._table, self._salt = model.table, model.salt

    def of_sender(self, domain: str) -> LabelCounts:
        """Of the mail that was proven to be the domain's."""
        return self._record("sender", SITE, domain)

    def of_link(self, domain: str) -> LabelCounts:
        return self._record("link", SITE, domain)

    def reported(self, names: list[str], address: str) -> bool:
        """Whether mail from it was reported more often than it was rescued."""
        records = [self._record("reported", name, address) for name in (*names, SITE)]
        return sum(record.spam - record.ham for record in records) > 0

    def name_count(self, names: list[str], display_name: str, *sender: str) -> int:
        """The good mail that bore this name: in all, or from one address or domain."""
        return self._ham("name", [*names, SITE], display_name, *sender)

    def language_share(self, names: list[str], language: str) -> float | None:
        """Of their good mail, or else the site's. None while there is too little of either."""
        for readers in (names, [SITE]):
            if (total := self._ham("language", readers)) >= _LANGUAGE_MESSAGES:
                return self._ham("language", readers, language) / total
        return None

    def knows_route(self, excerpt: Excerpt, name: str = "") -> bool:
        """Whether good mail has come from this client: any, or that of a list or forwarder."""
        records = [self._record("route", SITE, route, name) for route in _routes(excerpt)]
        return any(record.ham for record in records)

    def style_fit(self, names: list[str], excerpt: Excerpt) -> float | None:
        """How well it fits the way that its sender writes, from 0 to 1."""
        familiarity = self.familiarity(names, excerpt)
        return None if familiarity is None else float(familiarity @ HABIT_WEIGHTS)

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

    def _record(self, *parts: str) -> LabelCounts:
        return LabelCounts(*self._table.row(_key(self._salt, *parts))[:2])


def reputation_keys(excerpt: Excerpt, salt: int, label: UserLabel, shared: bool) -> list[int]:
    """The rows that count a label."""
    if not (facts := excerpt.facts):
        return []
    author, user, rows = author_of(excerpt), label.user, list[tuple[str, ...]]()
    if shared:
        rows += [("link", SITE, domain) for domain in link_domains(excerpt)]
        if facts.authorship is Authorship.PROVEN:
            rows.append(("sender", SITE, author.domain))
    # A forgery's report is not held against the person whose address it took.
    theirs = facts.authorship is Authorship.PROVEN or (user != SITE and not is_unproven(excerpt))
    if theirs and label.basis >= (Basis.TOLD if label.is_spam else Basis.ACTED):
        rows.append(("reported", user, author.address))
    if label.is_spam:
        return [_key(salt, *row) for row in rows]
    passers = sorted({"", list_of(excerpt), forwarder_of(excerpt)})
    rows += [("route", SITE, route, name) for route in _routes(excerpt) for name in passers]
    if facts.language:
        rows += ("language", user), ("language", user, facts.language)
    # A forgery that went unnoticed must not vouch for the next one.
    heeded = label.basis >= Basis.FOUND or facts.authorship is Authorship.PROVEN
    if heeded and author.alone and (name := plain_name(author.name)):
        rows += [("name", user, name, *more) for more in ((), (author.domain,), (author.address,))]
    keys = [_key(salt, *row) for row in rows]
    if heeded and facts.correspondent:
        style = _key(salt, "style", user, author.address)
        keys += style, *(habits_of(excerpt, salt).keys ^ style).tolist()
    return keys


def _routes(excerpt: Excerpt) -> list[str]:
    """The client's address, and its domain by reverse DNS, which holds as a list moves hosts."""
    client, hop = excerpt.facts and excerpt.facts.client, excerpt.client_hop()
    return [route for route in (client, hop and domain_of(hop.name)) if route]


_key = lru_cache(maxsize=4096)(key_of)
