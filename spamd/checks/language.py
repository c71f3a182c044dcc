"""Which language a message is in, and whether its recipient gets good mail in that one."""

import pycld2

from spamd.checks.context import Context
from spamd.mail.excerpt import Excerpt

_CHARACTERS = 400
_FEWEST_BYTES, _LEAST_PERCENT = 100, 80  # short notes and tables are often taken for foreign
_RARE_SHARE = 0.03


def language_of(excerpt: Excerpt) -> str:
    """Its ISO 639 code, or nothing if the text is too short or too mixed to tell."""
    try:
        sure, letters, shares = pycld2.detect(excerpt.text[:_CHARACTERS], isPlainText=True)
    except pycld2.error:  # control characters and non-characters
        return ""
    _, code, percent, _ = shares[0]
    clear = sure and letters >= _FEWEST_BYTES and percent >= _LEAST_PERCENT
    return str(code) if clear and code != "un" else ""


def check(context: Context) -> list[str]:
    """Never the language itself, which would become a sign of spam for the whole site."""
    language = context.facts.language
    share = context.reputation.language_share(context.names, language) if language else None
    if share is None or share >= _RARE_SHARE:
        return []
    return ["rare-language" if share else "new-language"]
