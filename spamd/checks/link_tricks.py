"""Links that are made to look like something else. No record of the site's is needed for these."""

from spamd.checks.known.brands import owners_of
from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.summary import Destination, Summary
from spamd.mail.domains import domain_of, host_of, named_domain

_CHECKED = 12
_NEXT_TO_NO_TEXT = 120  # characters


def check(summary: Summary) -> list[str]:
    if summary.destination in (Destination.OWN, Destination.MAILING_SERVICE):
        return []  # these count clicks, under any text
    signals, excerpt = set(), summary.excerpt
    for target in summary.links[:_CHECKED]:
        shown = target.link.shown
        if target.login:
            signals.add("link-with-login")
        if target.path.startswith(("/wp-", "/.well-known/")) and "/uploads/" not in target.path:
            signals.add("link-into-site-software")
        named = named_domain(shown.lower()) if "." in shown else ""
        if named and named != domain_of(target.host) and named not in target.path:
            signals.add("link-text-false:brand" if owners_of(named) else "link-text-false:other")
    if summary.links and len(excerpt.text) < _NEXT_TO_NO_TEXT:
        signals.update(["linked-image-alone"] * any(link.image for link in excerpt.links))
    if summary.author.domain and summary.author_kind is not HostKind.FREE_MAIL:
        for link in excerpt.links[:_CHECKED]:
            button = link.target.startswith("mailto:") and link.shown and "@" not in link.shown
            if button and host_kind(host_of(link.target.partition("?")[0])) is HostKind.FREE_MAIL:
                signals.add("button-mails-free-address")
    return sorted(signals)
