"""How times, numbers, verdicts and strangers' text are put before a reader."""

import re
import time

from spamd.decision import probability_of
from spamd.store.records import Kind

KINDS = {
    Kind.HAM: "Good",
    Kind.UNSURE: "Unsure",
    Kind.UNTAGGED: "Spam, not tagged",
    Kind.SPAM: "Tagged",
    Kind.HOLD: "Held",
    Kind.REJECT: "Refused",
    Kind.UNSCORED: "Unscored",
    Kind.UNDELIVERED: "Not delivered",
}
# Controls, and the signs that turn text round, as in a file name that hides its type.
_STEERING = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    return _STEERING.sub("\ufffd", text.replace("\r\n", "\n"))


def when(moment: float) -> str:
    return time.strftime("%-d %b %H:%M", time.localtime(moment))


def chance(log_odds: float) -> str:
    """Of spam. It is never rounded to a certainty."""
    share = probability_of(log_odds)
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
