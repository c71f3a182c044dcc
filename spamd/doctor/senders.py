"""Whether the filter can tell who really sent a message."""

import time

from spamd.auth.dns_lists import probes, public_name, refusal_in
from spamd.auth.resolver import NoAnswerError, Resolver
from spamd.config import Settings
from spamd.config.senders import OwnLists, Senders, parse_entry
from spamd.doctor.findings import Findings, ok, problem, warning
from spamd.store.queries.stored import Queries

PROPOSAL = (
    "If your mail server checks SPF, DKIM or DMARC, put the first word of its "
    "Authentication-Results headers in senders.trusted_authserv_ids. Otherwise set "
    "senders.verify: true, and the daemon checks them with DNS queries."
)
_RECENT_DAYS = 7
_NEVER_ALLOWED = warning(
    "Allowed addresses and domains never count, as nothing checks who really sent a message.",
    PROPOSAL,
)


def check_senders(settings: Settings) -> Findings:
    senders = settings.senders
    if senders.trusted_authserv_ids:
        yield ok(f"Results are taken from {', '.join(senders.trusted_authserv_ids)}.")
    if senders.verify:
        yield ok("The daemon checks SPF, DKIM, DMARC and ARC where no trusted host has.")
    if not senders.authenticates and _allows_by_name(senders):
        yield _NEVER_ALLOWED
    elif not senders.authenticates:
        yield ok(f"Senders are not authenticated, which is optional. {PROPOSAL}")
    by_milter = any(listener.protocol == "milter" for listener in settings.listeners)
    if by_milter and senders.trusted_authserv_ids and not senders.forged_results_removed:
        yield warning(
            "A milter is shown your server's results among the sender's headers, so they are "
            "not believed.",
            "See that the verifier runs first and deletes headers that arrive with its name on "
            "them. Then set senders.forged_results_removed: true.",
        )
    if senders.client_lists or senders.link_lists:
        yield from _check_lists(senders)


def _check_lists(senders: Senders) -> Findings:
    resolver = Resolver(senders.nameservers)
    for question in probes(senders):
        zone = public_name(question.zone)
        try:
            records = resolver.ask(question.name, "A", time.monotonic() + senders.dns_seconds)
        except NoAnswerError:
            yield warning(
                f"The DNS list {zone} does not answer.", "Check its name, and senders.nameservers."
            )
            continue
        if code := refusal_in(records):
            yield problem(
                f"The DNS list {zone} refuses this site's queries ({code}), so it catches nothing.",
                "Name a resolver of your own in senders.nameservers, or subscribe to the list.",
            )
        else:
            yield ok(f"The DNS list {zone} answers.")


def check_passed_over(settings: Settings) -> Findings:
    """Allow entries that did not count, or cannot. Those of the configuration are checked above."""
    queries = Queries(settings)
    if not settings.senders.authenticates:
        if any(isinstance(parse_entry(entry), str) for entry in queries.allow_entries()):
            yield _NEVER_ALLOWED
        return
    for entry in queries.unproven_allows(_RECENT_DAYS):
        yield warning(
            f"Mail matched `{entry}`, but nothing proved its sender, so the entry did not count.",
            "Ask the sender to sign with DKIM, or allow their server's address instead.",
        )


def _allows_by_name(senders: Senders) -> bool:
    owners: list[Senders | OwnLists] = [senders, *senders.users.values()]
    return any(isinstance(parse_entry(text), str) for owner in owners for text in owner.allow)
