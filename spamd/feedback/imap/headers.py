"""What a stored message's header says about how it got where it is."""

import re
from email.utils import mktime_tz, parsedate_tz
from hashlib import blake2b

from spamd.mail.addresses import parse_addresses
from spamd.mail.headers import Field, skip_preamble, split_fields
from spamd.mail.lines import unify_lines
from spamd.mail.other_filters import PROVIDERS_SPAM_MARKS, SPAM_MARKS
from spamd.mail.subjects import strip_subject_tags
from spamd.store.tables.imap_state import Mark, TrackedMessage

_OTHER_FILTERS = {
    name: re.compile(pattern, re.I).match
    for name, pattern in (SPAM_MARKS | PROVIDERS_SPAM_MARKS).items()
}


def key_of(header: bytes, size: int) -> bytes:
    """The same for each copy of one delivery.

    A message's identity would not do: the same spam, sent again and missed, would pass for a
    rescue. The trace headers tell the two deliveries apart.
    """
    return blake2b(header + b"%d" % size, digest_size=12).digest()


def fields_of(header: bytes) -> list[Field]:
    data = unify_lines(header)
    return split_fields(data, skip_preamble(data), len(data))[0]


def start_tracking(header: bytes, size: int, arrived: float, addresses: set[str]) -> TrackedMessage:
    fields = fields_of(header)
    first = dict(reversed(fields))
    own = any(one.lower() in addresses for _, one in parse_addresses(first.get("from", "")))
    return TrackedMessage(
        arrived, size, _mark(fields, first), _time_of(first.get("received", "")), own
    )


def _mark(fields: list[Field], first: dict[str, str]) -> Mark:
    subject = first.get("subject", "")
    tagged = strip_subject_tags(subject) != subject and not subject.lower().startswith("re:")
    tagged = tagged or any(
        name in _OTHER_FILTERS and _OTHER_FILTERS[name](value) for name, value in fields
    )
    match first.get("x-pyspamd-result", "").partition(";")[0]:
        case "spam" | "reject":
            return Mark.SPAM
        case "":
            return Mark.SPAM if tagged else Mark.NONE
        case _ if tagged:  # by the sender, for all we know
            return Mark.DISPUTED
        case "ham":
            return Mark.CLEAN
        case "unsure":
            return Mark.UNSURE
    return Mark.NONE


def _time_of(received: str) -> float:
    try:
        parts = parsedate_tz(received.rpartition(";")[2][:100])
        return float(mktime_tz(parts)) if parts else 0
    except ValueError, OverflowError, IndexError:
        return 0
