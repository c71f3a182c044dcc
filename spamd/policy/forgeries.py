"""Mail that fails its From domain's own policy, or that forges one of this site's domains."""

from spamd.config import Senders
from spamd.decision import Action, Reason
from spamd.mail.author import author_of
from spamd.mail.domains import host_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.policy.match import Match

_ACTIONS = {"quarantine": Action.TAG, "reject": Action.REJECT}


def forgery_of(excerpt: Excerpt, senders: Senders) -> Match | None:
    """Mail from a private address has no client, and may be from a printer or a web server."""
    facts = excerpt.facts
    if not facts or not facts.client or facts.authorship is not Authorship.UNPROVEN:
        return None
    host = host_of(author_of(excerpt).address)
    if any(f".{host}".endswith(f".{host_of(domain)}") for domain in senders.own_domains):
        return Match(Action.REJECT, Reason.OWN_DOMAIN_FORGED, host)
    for check in facts.checks if senders.enforce_dmarc else ():
        if check.policy:
            return Match(_ACTIONS[check.policy], Reason.DMARC, f"{host}: p={check.policy}")
    return None
