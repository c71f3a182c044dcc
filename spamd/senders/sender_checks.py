"""Gathers what the site knows of a message's sender, and runs the checks that need it."""

import time
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from spamd.auth.authorship import authorship_by
from spamd.auth.networks import BorderHop, Relays
from spamd.auth.results import trusted_checks
from spamd.checks.context import Context, Relationship
from spamd.checks.familiar_domains import FamiliarDomains
from spamd.checks.language import detector, language_of
from spamd.checks.signals import arrival_signals
from spamd.config import Settings
from spamd.mail.author import author_of, full_name, plain_address
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship, Facts
from spamd.model.model import Model
from spamd.model.reputation import Reputation
from spamd.senders.sent import references_of
from spamd.store.queries.correspondents import MOST_CORRESPONDENTS, Correspondents
from spamd.types import Envelope
lazy from spamd.auth.lookups import DnsLookups

_READERS = 20  # of one message, whose mail it is compared with
_FAMILIAR_SECONDS = 30
_FAMILIAR_USERS = 200
_BLANK = Model.empty(0)


class SenderChecks:
    """A reader is given as all the names that they go by; with none, it is the site."""

    def __init__(self, settings: Settings, correspondents: Correspondents) -> None:
        self._senders = settings.senders
        self._site_domain = settings.users.domain
        self._correspondents = correspondents
        self._familiar: dict[str, tuple[float, int, FamiliarDomains]] = {}  # the latest used last
        self.relays = Relays(settings.senders.relays)

    def warm_up(self) -> None:
        """Load what commands load only when they need it, so that no message waits for that."""
        detector()
        FamiliarDomains(frozenset({domain_of("example.org")})).resembled_by("exemple.org")
        if self._senders.uses_dns:
            _ = self._dns

    async def ask_dns(self, envelope: Envelope, message: bytes, excerpt: Excerpt) -> None:
        """Gives the excerpt the facts that need the DNS, and those that they rest on."""
        border = self.relays.border_hop(excerpt, envelope.client, envelope.helo)
        excerpt.facts = facts = self._recorded(excerpt, border)
        # Over spamc, an empty sender may only mean that nobody named one.
        sender = envelope.sender if envelope.sender or envelope.client else None
        await self._dns.complete(facts, message, excerpt, border, sender)

    def with_facts(
        self, excerpt: Excerpt, readers: Sequence[list[str]], model: Model | None, client: str = ""
    ) -> Excerpt:
        """A copy with its facts settled, unless they are.

        Mail that is only learned has no model: by now that may hold its later relatives, and
        would tell more than it could have when the message came.
        """
        facts = excerpt.facts or self._recorded(excerpt, self.relays.border_hop(excerpt, client))
        if facts.signals is not None:
            return excerpt
        facts, author = replace(facts), author_of(excerpt)
        reputation, signals = Reputation(model or _BLANK), []
        # Telling the language is slow, and only of use beside what its readers usually get.
        if any(reputation.language_share(names, "") is not None for names in readers[:_READERS]):
            facts.language = language_of(excerpt.text)
        for names in readers[:_READERS]:
            relationship, familiar = self._relationship(excerpt, names), self._familiar_to(names)
            facts.correspondent |= relationship.written_to
            known = relationship, familiar, self.writes_to, self._knows_sent_mail, reputation
            signals += arrival_signals(Context(excerpt, facts, author, names, *known, bool(model)))
        facts.signals = list(dict.fromkeys(signals))
        return replace(excerpt, auth_headers=[], facts=facts, inner=[])

    def is_proven_correspondent(self, excerpt: Excerpt, names: list[str], model: Model) -> bool:
        if not excerpt.facts or excerpt.facts.authorship is not Authorship.PROVEN:
            return False
        address = author_of(excerpt).address
        return self.writes_to(names, address) and not Reputation(model).reported(names, address)

    @cached_property
    def _dns(self) -> DnsLookups:
        return DnsLookups(self._senders)

    def _recorded(self, excerpt: Excerpt, border: BorderHop) -> Facts:
        """What this site's own hosts wrote into the message."""
        facts = Facts(border.address)
        if self._senders.trusted_authserv_ids:
            checks = trusted_checks(excerpt, border, self._senders, self.relays)
            # Verifiers write no header on unsigned mail, so its absence is a result too.
            if checks is not None or not self._senders.verify:
                facts.checks = checks or []
                facts.authorship = authorship_by(facts.checks, excerpt)
        return facts

    def _relationship(self, excerpt: Excerpt, names: list[str]) -> Relationship:
        if not any(names) or not self._senders.correspondents:
            return Relationship()
        author = author_of(excerpt)
        address, name = plain_address(author.address), full_name(author.name)
        return self._correspondents.relationship(names, address, name, references_of(excerpt))

    def writes_to(self, names: list[str], address: str) -> bool:
        if not names or not self._senders.correspondents:
            return False
        return self._correspondents.relationship(names, plain_address(address), "", ()).written_to

    def _knows_sent_mail(self, names: list[str]) -> bool:
        return self._senders.correspondents and any(map(self._correspondents.count, names))

    def _familiar_to(self, names: list[str]) -> FamiliarDomains:
        """Their own domains, and those of their correspondents."""
        user, now = names[0] if names else "", time.monotonic()
        checked, count, familiar = self._familiar.pop(user, (0, 0, None))
        if not familiar or now - checked > _FAMILIAR_SECONDS:
            before, checked = count, now
            count = (
                sum(map(self._correspondents.count, names)) if self._senders.correspondents else 0
            )
            if not familiar or count != before or count >= MOST_CORRESPONDENTS:
                domains = {domain_of(own) for own in (self._site_domain, user) if "." in own}
                domains.update(*map(self._correspondents.domains, names if count else ()))
                familiar = FamiliarDomains(frozenset(domains))
        self._familiar[user] = checked, count, familiar
        if len(self._familiar) > _FAMILIAR_USERS:
            del self._familiar[next(iter(self._familiar))]
        return familiar
