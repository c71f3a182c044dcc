"""Breaches of the standards that real mail programs do not commit.

A missing header counts only in mail that has come over the network: a saved copy may have lost it.
"""

import re

from spamd.checks.summary import Summary

_FLAWS = frozenset({"8bit-header", "bad-base64", "not-base64", "unknown-charset"})
_DATE = re.compile(  # RFC 5322, 3.3 and 4.3
    r"(?:\w{3}, ?)? ?\d\d? \w{3} (?:19|20)?\d\d \d\d?:\d\d(?::\d\d)?"
    r"(?: [+-](?:0\d|1[0-4])[0-5]\d| [A-Za-z]{1,5}|$)"
)


def check(summary: Summary) -> list[str]:
    headers, excerpt = summary.headers, summary.excerpt
    signals = [f"broken:{flaw}" for flaw in excerpt.flaws if flaw in _FLAWS]
    if (date := headers.get("date")) and not _DATE.match(date):
        signals.append("broken:date")
    sender = headers.get("from", "")
    if "@" in sender and not summary.author.alone:
        signals.append("broken:from")
    if summary.client and "message-id" not in headers:
        signals.append("broken:message-id")
    if headers.get("x-priority", "").startswith("1"):
        signals.append("high-priority")
    # Bulk mailers still pose as the Outlook Express of 2001.
    if "Outlook Express 6.00.2600" in headers.get("x-mailer", "") and " 200" not in (date or ""):
        signals.append("ancient-mailer")
    return signals
