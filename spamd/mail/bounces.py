"""Telling a bounce, and the message that it returns."""

import re

from spamd.mail.excerpt import Excerpt

_SEARCHED = 1 << 16
_MAIL_SYSTEM = re.compile(r"mailer-daemon|postmaster@|mail delivery|^<>$", re.I)
_MESSAGE_ID = re.compile(rb"\n>? ?Message-I[Dd]:\s{0,20}(<[^<>\s]{1,250}>)")


def is_bounce(excerpt: Excerpt) -> bool:
    report = any(part.content_type.endswith("delivery-status") for part in excerpt.parts)
    return report or _MAIL_SYSTEM.search(excerpt.header("from")) is not None


def bounced_id(excerpt: Excerpt, body: bytes) -> str:
    """Servers attach the message or its headers, or quote them in the text."""
    found = is_bounce(excerpt) and _MESSAGE_ID.search(body, 0, _SEARCHED)
    return found[1].decode("latin-1") if found else ""
