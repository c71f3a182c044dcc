"""An attachment that leads where only spam has led. A QR code has next to no other evidence."""

from spamd.checks.context import Context
from spamd.checks.known.hosts import HostKind, host_kind
from spamd.mail.domains import domain_of
from spamd.mail.links import target_of

_FEWEST_SPAM = 3
_ONE_OWNER = HostKind.OTHER, HostKind.CHEAP_SUFFIX


def check(context: Context) -> list[str]:
    for file in context.excerpt.attachments:
        for host in {target_of(link).host for link in file.links}:
            record = context.reputation.of_link(domain_of(host))
            if record.bad and record.spam >= _FEWEST_SPAM and host_kind(host) in _ONE_OWNER:
                return ["attached:spam-link"]
    return []
