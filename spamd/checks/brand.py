"""A well-known brand, claimed from an address that is not theirs, or speaking from one that is."""

from spamd.checks.known.brands import NAMES, borrows_a_brand, brands_in, owners_of
from spamd.checks.known.hosts import UNREMARKABLE, HostKind
from spamd.checks.summary import Destination, Summary
from spamd.mail.domains import domain_of, host_of
from spamd.mail.facts import Authorship

_LURES = frozenset({"threat", "verify", "prize", "parcel", "payment"})


def check(summary: Summary) -> list[str]:
    author = summary.author
    if summary.brands:
        return [f"brand-domain:{_support(summary)}"]
    if not author.domain or summary.threaded:
        return []
    signals = ["brand-look-alike"] * borrows_a_brand(host_of(author.address))
    # People put their employer in their name, and write about brands. A claim asks for something.
    lure = not _LURES.isdisjoint(summary.topics)
    if named := brands_in(author.name):
        if not _speaks_for(summary, named):
            signals.append("brand-claimed:name" if lure else "brand-named")
    elif lure and not summary.named and NAMES.found_in(summary.opening, summary.words):
        in_subject = brands_in(summary.opening.partition("\n")[0])
        signals.append("brand-claimed:subject" if in_subject else "brand-claimed:text")
    return signals


def _speaks_for(summary: Summary, brands: frozenset[str]) -> bool:
    """Another firm may send for a brand. It then says so, or leads only to the brand's site."""
    author = summary.author
    if "via " in author.name or any(one.replace(" ", "") in author.domain for one in brands):
        return True  # a look-alike domain has a signal of its own
    hosts = [
        host
        for host, kind in summary.foreign_hosts.items()
        if kind not in UNREMARKABLE and kind is not HostKind.MAILING_SERVICE
    ]
    return bool(hosts) and all(brands & owners_of(domain_of(host)) for host in hosts)


def _support(summary: Summary) -> str:
    """What speaks for the From address being true. Every such brand signs its mail."""
    excerpt = summary.excerpt
    if summary.signed:
        proven = excerpt.facts and excerpt.facts.authorship is Authorship.PROVEN
        return "proven" if proven else "signed"
    relayed = any(summary.brands & owners_of(domain_of(hop.name)) for hop in excerpt.relays)
    if summary.client and not relayed:
        return "unsigned"
    if summary.destination is Destination.ELSEWHERE:
        return "links-elsewhere"
    return "own-links" if summary.own_links else "claimed"
