"""When a stored message arrived."""

import re
from datetime import UTC
lazy from email.utils import parsedate_to_datetime

from spamd.mail.lines import unify_lines

_RECEIVED = re.compile(rb"^Received:[^;]{0,1000}+;(.*+(?:\n[ \t].*+)?)", re.M | re.I)
_DATE = re.compile(rb"^Date:(.*+(?:\n[ \t].*+)?)", re.M | re.I)


def find_date(message: bytes) -> float | None:
    """When the newest hop took the message or, failing that, when the sender says it was sent."""
    return received_at(message) or _first_date(_DATE, message)


def received_at(message: bytes) -> float | None:
    return _first_date(_RECEIVED, message)


def _first_date(field: re.Pattern[bytes], message: bytes) -> float | None:
    head = unify_lines(message[:16_384]).lstrip().partition(b"\n\n")[0]
    return next(filter(None, (parse_date(found[1]) for found in field.finditer(head))), None)


def parse_date(text: bytes) -> float | None:
    try:
        moment = parsedate_to_datetime(text[:100].decode("latin-1"))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError, OverflowError, IndexError:
        return None
