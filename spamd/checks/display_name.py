"""A display name that does not go with its address."""

import re

from spamd.checks.summary import Summary
from spamd.mail.addresses import first_address
from spamd.mail.author import NAME_WORD
from spamd.mail.domains import domain_of

_TITLES = frozenset({"barr", "barrister", "capt", "engr", "miss", "mr", "mrs", "ms", "sgt", "sir"})
_OFFICES = frozenset(
    """
    account accounts admin administrator alert bank billing department dept desk helpdesk notice
    notification office reward rewards security server service support team webmail
    """.split()  # noqa: SIM905
)
_DECORATION = re.compile("[\u2190-\u21ff\u2300-\u2bff\U0001f000-\U0001faff!*~#$]|^_|_[a-z]+_")


def check(summary: Summary) -> list[str]:
    name, address, domain, _ = summary.author
    if not name or "." not in domain or "via " in name:
        return []
    if shown := first_address(name[:200]):
        return ["display-name:other-address"] * (domain_of(shown) != domain)
    if summary.named or domain == domain_of(first_address(summary.headers.get("to", "")[:200])):
        return []
    signals, words = [], NAME_WORD.findall(name)
    if words and not any(word[:4] in address for word in words):
        signals.append("display-name:unrelated")
    if name.partition(" ")[0].partition(".")[0] in _TITLES:
        signals.append("display-name:title")
    if not _OFFICES.isdisjoint(words) and "daemon" not in address:
        signals.append("display-name:office")
    if _DECORATION.search(name):
        signals.append("display-name:decorated")
    return signals
