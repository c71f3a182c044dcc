"""Asking for credentials, money or a call, beside where the answer would go.

A real service asks for the same things, but on its own site.
"""

from spamd.checks.summary import Destination, Summary
from spamd.mail.links import PHONE

_REQUESTS = {
    "credentials": {"account", "verify"},
    "rescue": {"account", "threat"},
    "payment": {"payment"},
    "parcel": {"parcel"},
    "prize": {"prize"},
}
_SEARCHED = 2500  # characters, for a number to call
_ELSEWHERE = (Destination.ELSEWHERE, Destination.WRITTEN_OUT, Destination.UNNAMED_OWN)


def check(summary: Summary) -> list[str]:
    topics = summary.topics
    if not topics or summary.threaded:
        return []
    asked = [name for name, needed in _REQUESTS.items() if needed <= topics]
    signals = [f"asks-for:{name}" for name in asked] if summary.destination in _ELSEWHERE else []
    if summary.discussion and "account" in topics and asked:
        signals.append("asks-a-list")
    if "extortion" in topics and "coin" in topics and not summary.links:
        signals.append("asks-for:ransom")
    if summary.named:
        return signals
    disputable = {"payment", "cancel"} <= topics or (
        "antivirus" in topics and not topics.isdisjoint(("payment", "renewal"))
    )
    if disputable and not summary.own_links and PHONE.search(_start(summary)):
        signals.append("asks-for:call-back")
    return signals + ["nameless-greeting"] * ("greeting" in topics)


def _start(summary: Summary) -> str:
    return summary.opening + summary.excerpt.with_attached_text(summary.own_text, _SEARCHED)
