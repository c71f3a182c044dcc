"""What the From and Reply-To addresses are like."""

import re

from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.summary import Summary
from spamd.mail.addresses import first_address
from spamd.mail.domains import domain_of, host_of

_TELLING = (HostKind.CHEAP_SUFFIX, HostKind.FREE_HOSTING, HostKind.INSTITUTION)
_UNPRONOUNCEABLE = re.compile(r"[bcdfgj-np-tvwxz]{7}|q[bcdfghjkmnpxz][a-z]{3}|(?:\d+[a-z]+){3}")
# Not a year or a birthday, which people choose.
_NUMBERED = re.compile(r"[a-z](?!(?:19|20)\d\d$|[01]\d[0-3]\d$)\d{3,}$")


def check(summary: Summary) -> list[str]:
    _, address, domain, _ = summary.author
    if "." not in domain:
        return []
    signals = [f"sender-at:{summary.author_kind}"] if summary.author_kind in _TELLING else []
    if summary.named:
        signals.append("sender-named")
    else:
        mailbox, _, host = address[:200].partition("@")
        if _UNPRONOUNCEABLE.search(host):
            signals.append("random-sender:host")
        if "+" not in mailbox and _UNPRONOUNCEABLE.search(mailbox):
            signals.append("random-sender:mailbox")
        elif mailbox[-1:].isdigit() and _NUMBERED.search(mailbox):
            signals.append("random-sender:number")
    return signals + _reply_to(summary)


def _reply_to(summary: Summary) -> list[str]:
    author, headers = summary.author, summary.headers
    reply = first_address(headers.get("reply-to", "")[:200].lower())
    if not reply or reply == author.address or "via " in author.name:
        return []  # a list that rewrites From moves the writer here
    if summary.signed and summary.own_links:
        return []  # a service that writes on a customer's behalf
    if host_kind(host_of(reply)) is HostKind.FREE_MAIL:
        return ["reply-to:free-mail"]
    elsewhere = domain_of(reply) != author.domain and not summary.discussion
    return ["reply-to:other-domain"] if elsewhere else []
