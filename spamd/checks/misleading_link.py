"""A link whose text names one site, and that leads to another."""

import re
from urllib.parse import unquote

from spamd.checks.context import Context
from spamd.mail.domains import domain_of, named_domain
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import Target, targets_of


def check(context: Context) -> list[str]:
    """Honest senders count clicks too, in a domain that they have proven or that is well known."""
    signals, reputation, results = [], context.reputation, context.facts.checks
    for named, domain in false_links(context.excerpt):
        if reputation.of_link(domain).good:
            continue
        if named in context.familiar.domains or reputation.of_sender(named).good:
            signals.append("familiar-link-diverted")
        elif not any(one.result == "pass" and domain_of(one.domain) == domain for one in results):
            signals.append("link-diverted")
    return signals


def false_links(excerpt: Excerpt) -> list[tuple[str, str]]:
    """Each site that a link names, with the other domain that it leads to.

    A gateway that rewrites links is no deceit: it carries the named site in its address.
    """
    links = [link for link in excerpt.links if "." in link.shown and not link.image]
    return [
        (named, domain)
        for target in (targets_of(Excerpt(links=links)) if links else ())
        if (named := named_domain(target.link.shown.lower()))
        and (domain := domain_of(target.host)) != named
        and "." in domain
        and not _carries(target, named)
    ]


def _carries(target: Target, named: str) -> bool:
    inner = unquote(target.link.target.lower()).partition(target.host)[2]
    return any(domain_of(host) == named for host in re.findall(r"https?:/+([\w.-]+)", inner))
