"""Whom a message is addressed to, and whether a stranger speaks in the name of their domain."""

import re

from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.summary import Destination, Summary
from spamd.mail.addresses import first_address
from spamd.mail.domains import domain_of

_GREETED = re.compile(r"(?:^|\b(?:[Dd]ear|[Hh]ello|[Hh]i|[Aa]ttention)[,:]? )([\w.+@-]*\w)")
_ELSEWHERE = (Destination.ELSEWHERE, Destination.WRITTEN_OUT)


def check(summary: Summary) -> list[str]:
    author, to = summary.author, summary.headers.get("to", "")[:200].lower()
    if summary.undisclosed:
        return ["recipients-undisclosed"]
    if not author.domain or summary.threaded or not (address := first_address(to)):
        return []
    domain = domain_of(address)
    if domain == author.domain and summary.destination not in _ELSEWHERE:
        return []
    signals = _address_shown(summary, address)
    if domain != author.domain and (where := _domain_claimed(summary, domain)):
        signals.append(f"recipient-domain-claimed:{where}")
    return signals


def _domain_claimed(summary: Summary, domain: str) -> str:
    if host_kind(domain) is HostKind.FREE_MAIL:
        return ""
    name = summary.author.name
    if domain in name and "via " not in name:
        return "name"
    if summary.destination is Destination.OWN or "account" not in summary.topics:
        return ""  # registrars, hosts and monitors name the domain too
    subject, _, text = summary.opening.lower().partition("\n")
    for where, words in ("subject", subject), ("text", text):
        if words.count(domain) > sum(words.count(mark + domain) for mark in "@/."):
            return where
    return ""


def _address_shown(summary: Summary, address: str) -> list[str]:
    """Who knows nothing else of the reader puts their address where a name would go."""
    signals, mailbox = [], address.partition("@")[0]
    if address in summary.headers.get("subject", "").lower():
        signals.append("recipient-address:subject")
    start = summary.excerpt.text[:120]
    if mailbox in start and not {address, mailbox}.isdisjoint(_GREETED.findall(start)):
        signals.append("recipient-address:greeting")
    if summary.destination in _ELSEWHERE and summary.links[0].link.target.endswith(address):
        signals.append("recipient-address:link")
    return signals
