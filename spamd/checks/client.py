"""Whether the host that handed the message over looks like a mail server, and like the sender's."""

import re

from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.summary import Summary
from spamd.mail.domains import domain_of

_RECENT = re.compile(r" 20(?:2[3-9]|[3-9]\d) ")


def check(summary: Summary) -> list[str]:
    if not (hop := summary.client) or not hop.helo:
        return []
    own = summary.author.domain
    if own and domain_of(hop.name) == own:
        return ["client:senders-own"]
    if summary.signed:
        return []
    # Since 2024 the large providers take no unsigned mail, so all careful senders sign.
    headers = summary.headers
    unsigned = "dkim-signature" not in headers and _RECENT.search(headers.get("date", ""))
    signals = ["never-signed"] if unsigned and own and not summary.discussion else []
    bare = "." not in hop.helo or hop.helo[-1] in "]0123456789"
    if bare or host_kind(hop.helo) is HostKind.LOCAL:
        return [*signals, "client:nameless"]
    return signals + ["client:poses-as-domain"] * (hop.helo == own)
