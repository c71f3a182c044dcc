"""Where the links lead: whether they stay with the sender, and to what kind of place if not."""

from spamd.checks.known.brands import borrows_a_brand
from spamd.checks.known.hosts import HostKind
from spamd.checks.summary import Destination, Summary

_TELLING = frozenset(
    {HostKind.SHORTENER, HostKind.FREE_HOSTING, HostKind.CHEAP_SUFFIX, HostKind.ADDRESS}
)
_FEW_HOSTS = 3


def check(summary: Summary) -> list[str]:
    signals, foreign = [], summary.foreign_hosts
    if summary.destination is not Destination.NONE:
        signals.append(f"links:{summary.destination}")
    # Among many links, or the sender's own, such a one is an aside and not what the mail is for.
    if foreign and len(foreign) <= _FEW_HOSTS and summary.destination is not Destination.OWN:
        signals += [f"links-to:{kind}" for kind in sorted(_TELLING.intersection(foreign.values()))]
        if any(map(borrows_a_brand, foreign)):
            signals.append("links-to:brand-look-alike")
    return signals
