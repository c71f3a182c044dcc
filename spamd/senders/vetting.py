"""Settles the facts about a message's sender, and their standing with each recipient. No DNS."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship, Facts
from spamd.model.model import Model
from spamd.model.precedents import Precedent
from spamd.model.reputation import Reputation
from spamd.senders import impersonation
from spamd.senders.authorship import authorship_by
from spamd.senders.language import language_of, language_remarks
from spamd.senders.lists import Lists
from spamd.senders.look_alikes import Familiar
from spamd.senders.networks import Entrance, Relays
from spamd.senders.results import trusted_checks
from spamd.senders.sent import full_name, plain_address, references_of
from spamd.store.correspondents import MOST_CORRESPONDENTS, AddressBooks, Ties
from spamd.tokens.domains import domain_of
from spamd.tokens.senders import author_of

_READERS = 20  # of one message, whose mail it is compared with
_FAMILIAR_SECONDS = 30
_FAMILIAR_USERS = 200
_BLANK = Model.empty(0)


class Vetter:
    """A reader is given as all the names that they go by; with none, it is the site."""

    def __init__(self, settings: Settings, users: Directory, books: AddressBooks) -> None:
        self._senders = settings.senders
        self._site_domain = settings.users.domain
        self._books = books
        self._familiar: dict[str, tuple[float, int, Familiar]] = {}  # the latest used last
        self.relays = Relays(settings.senders.relays)
        self.lists = Lists(settings.senders, users)

    def recorded(self, excerpt: Excerpt, entrance: Entrance) -> Facts:
        """What this site's own hosts wrote into the message."""
        facts = Facts(entrance.address)
        if self._senders.trusted_authserv_ids:
            checks = trusted_checks(excerpt, entrance, self._senders, self.relays)
            # Verifiers write no header on unsigned mail, so its absence is a result too.
            if checks is not None or not self._senders.verify:
                facts.checks = checks or []
                facts.authorship = authorship_by(facts.checks, excerpt)
        return facts

    def vetted(
        self,
        excerpt: Excerpt,
        readers: Sequence[list[str]],
        model: Model | None,
        client: str = "",
    ) -> Excerpt:
        """A copy with its facts settled, unless they are.

        Mail that is only learned has no model: by now that may hold its later relatives, and
        would tell more than it could have when the message came.
        """
        facts = excerpt.facts or self.recorded(excerpt, self.relays.entrance(excerpt, client))
        if facts.remarks is not None:
            return excerpt
        facts = replace(facts, language=language_of(excerpt))
        reputation = Reputation(model or _BLANK)
        remarks = _record_remarks(excerpt, facts, reputation) if model else []
        for names in readers[:_READERS]:
            ties = self._ties(excerpt, names)
            facts.correspondent |= ties.written_to
            remarks += _tie_remarks(ties, facts)
            remarks += language_remarks(facts.language, names, reputation)
            remarks += self._deceits(excerpt, facts, names, ties, reputation)
        facts.remarks = list(dict.fromkeys(remarks))
        return replace(excerpt, stamps=[], facts=facts, inner=[])

    def vouches(self, excerpt: Excerpt, names: list[str], model: Model) -> Precedent | None:
        if not excerpt.facts or excerpt.facts.authorship is not Authorship.PROVEN:
            return None
        address = author_of(excerpt).address
        if self._knows(names, address) and not Reputation(model).reported(names, address):
            return Precedent.CORRESPONDENT
        return None

    def _ties(self, excerpt: Excerpt, names: list[str]) -> Ties:
        if not any(names) or not self._senders.correspondents:
            return Ties()
        author = author_of(excerpt)
        address, name = plain_address(author.address), full_name(author.name)
        return self._books.ties(names, address, name, references_of(excerpt))

    def _knows(self, names: list[str], address: str) -> bool:
        wanted = bool(names) and self._senders.correspondents
        return wanted and self._books.ties(names, plain_address(address), "", ()).written_to

    def _deceits(
        self, excerpt: Excerpt, facts: Facts, names: list[str], ties: Ties, reputation: Reputation
    ) -> list[str]:
        author, familiar = author_of(excerpt), self._familiar_to(names)
        remarks = _resemblance("the From domain", author.domain, familiar)
        proven = facts.authorship is Authorship.PROVEN
        if remarks and proven and reputation.of_sender(author.domain).good:
            remarks = []
        if impersonation.came_by_list(excerpt):
            return remarks
        remarks += impersonation.name_remarks(author, names, ties, reputation)
        if (shown := impersonation.shown_address(author)) and domain_of(shown) in familiar.domains:
            remarks.append("the display name gives a familiar address that is not the sender's")
        reply = impersonation.diverted_reply(excerpt, author)
        if reply and not self._knows(names, reply):
            whose = "a familiar sender's" if author.domain in familiar.domains else "its"
            remarks.append(f"{whose} Reply-To leads to a stranger elsewhere")
            remarks += _resemblance("the Reply-To domain", domain_of(reply), familiar)
        remarks += _link_remarks(excerpt, facts, familiar, reputation)
        if ties.written_to:
            remarks += impersonation.style_remarks(reputation.familiarity(names, excerpt))
        return remarks

    def _familiar_to(self, names: list[str]) -> Familiar:
        """Their own domains, and those of their correspondents."""
        user, now = names[0] if names else "", time.monotonic()
        checked, count, familiar = self._familiar.pop(user, (0, 0, None))
        if not familiar or now - checked > _FAMILIAR_SECONDS:
            before, checked = count, now
            count = sum(map(self._books.count, names)) if self._senders.correspondents else 0
            if not familiar or count != before or count >= MOST_CORRESPONDENTS:
                domains = {domain_of(own) for own in (self._site_domain, user) if "." in own}
                domains.update(*map(self._books.domains, names if count else ()))
                familiar = Familiar(frozenset(domains))
        self._familiar[user] = checked, count, familiar
        if len(self._familiar) > _FAMILIAR_USERS:
            del self._familiar[next(iter(self._familiar))]
        return familiar


def _resemblance(what: str, domain: str, familiar: Familiar) -> list[str]:
    if not familiar.resembled_by(domain):
        return []
    return ["a look-alike of our domain or a correspondent's", f"{what} is a look-alike"]


def _link_remarks(
    excerpt: Excerpt, facts: Facts, familiar: Familiar, reputation: Reputation
) -> list[str]:
    """Honest senders count clicks too, in a domain that they have proven or that is well known."""
    remarks = []
    for named, domain in impersonation.false_links(excerpt):
        if reputation.of_link(domain).good:
            continue
        if named in familiar.domains or reputation.of_sender(named).good:
            remarks.append("a link names a familiar site, and goes to another")
        elif not any(x.result == "pass" and domain_of(x.domain) == domain for x in facts.checks):
            remarks.append("a link names one site, and goes to another")
    return remarks


def _tie_remarks(ties: Ties, facts: Facts) -> list[str]:
    remarks = ["it answers a message that they sent"] if ties.answers else []
    if ties.written_to and facts.authorship is not Authorship.UNPROVEN:
        remarks.append(f"from someone they write to, authorship {facts.authorship}")
    return remarks


def _record_remarks(excerpt: Excerpt, facts: Facts, reputation: Reputation) -> list[str]:
    """None is made on a linked domain's record. Its own tokens say as much, and saying it twice
    cost more good mail than it caught spam."""
    if facts.authorship is Authorship.UNKNOWN:
        return []
    record = reputation.of_sender(author_of(excerpt).domain)
    if facts.authorship is Authorship.UNPROVEN:
        return ["the From domain has been authenticated before, and is not now"] * bool(record.ham)
    known = record.spam or record.ham
    kind = "a good" if record.good else "a bad" if record.bad else "a mixed" if known else "no"
    return [f"the authenticated domain has {kind} record"]
