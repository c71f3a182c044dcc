"""Which language a message is in, and whether its recipient gets good mail in that one."""

from functools import cache

lazy from eld import LanguageDetector

from spamd.checks.context import Context
from spamd.checks.known.languages import COMMON_WORDS

_CHARACTERS = 200
_FEWEST_BYTES = 100  # short notes and tables are often taken for foreign
_RARE_SHARE = 0.03
# The detector costs a fifth of a message's time, and most mail shows its language in a few words.
_COMMON = {code: frozenset(words.encode().split()) for code, words in COMMON_WORDS.items()}
_ANY_COMMON = frozenset[bytes]().union(*_COMMON.values())
_FEWEST_COMMON = 3
_CLEAR_SHARE = 0.75
_LATIN_BYTES = 1.15  # for each character, at most


def language_of(text: str) -> str:
    """Its ISO 639 code, or nothing if the text is too short or too mixed to tell."""
    start = text[:_CHARACTERS]
    if (size := len(start.encode(errors="replace"))) < _FEWEST_BYTES:
        return ""
    latin = size < _LATIN_BYTES * len(start)  # or an English footer would speak for the whole
    if code := latin and _by_common_words(start):
        return code
    found = detector().detect(start)
    return str(found.language) if found.is_reliable() else ""


def _by_common_words(text: str) -> str:
    found = _ANY_COMMON.intersection(text.lower().encode(errors="replace").split())
    fewest = max(_FEWEST_COMMON, _CLEAR_SHARE * len(found))
    for code, words in _COMMON.items():
        if len(found & words) >= fewest:
            return code
    return ""


@cache
def detector() -> LanguageDetector:
    return LanguageDetector()


def check(context: Context) -> list[str]:
    """Never the language itself, which would become a sign of spam for the whole site."""
    language = context.facts.language
    share = context.reputation.language_share(context.names, language) if language else None
    if share is None or share >= _RARE_SHARE:
        return []
    return ["rare-language" if share else "new-language"]
