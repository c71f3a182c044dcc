"""Which language a message is in, and whether its recipient gets good mail in that one."""

from functools import cache

lazy from eld import LanguageDetector

from spamd.checks.context import Context

_CHARACTERS = 200
_FEWEST_BYTES = 100  # short notes and tables are often taken for foreign
_RARE_SHARE = 0.03
# The detector costs a tenth of a message's time, and most mail shows its language in a few words.
_ENGLISH = frozenset(
    b"""
    about and any are been but can from has have it just new not of our please that the there they
    this to what when which with would wrote: you your
    """.split()
)
_FEWEST_ENGLISH = 3


def language_of(text: str) -> str:
    """Its ISO 639 code, or nothing if the text is too short or too mixed to tell."""
    start = text[:_CHARACTERS]
    if len(encoded := start.encode(errors="replace")) < _FEWEST_BYTES:
        return ""
    if len(_ENGLISH.intersection(encoded.lower().split())) >= _FEWEST_ENGLISH:
        return "en"
    found = _detector().detect(start)
    return str(found.language) if found.is_reliable() else ""


@cache
def _detector() -> LanguageDetector:
    return LanguageDetector()


def check(context: Context) -> list[str]:
    """Never the language itself, which would become a sign of spam for the whole site."""
    language = context.facts.language
    share = context.reputation.language_share(context.names, language) if language else None
    if share is None or share >= _RARE_SHARE:
        return []
    return ["rare-language" if share else "new-language"]
