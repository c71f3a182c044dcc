"""The words that the starter reads, and their keys, which are the same at every site.

They leave out what tells one collection of mail from another, and not spam from good mail: years
and other numbers, addresses, links and a list's footer.
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spamd.mail.excerpt import Excerpt
from spamd.mail.lists import without_footer
from spamd.mail.normalise import normalise
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.hashing import hash_features, spell_features

_SALT = 1
_CHARACTERS = 1500  # so that good text at the end of a spam changes little
_SHORT = 30  # tokens; a note of a few words is little evidence, however telling they are
# A sender who can be held to account may well write of sales and passwords, so words count half.
_ACCOUNTABLE = frozenset(
    """
    brand-domain:own-links brand-domain:proven brand-domain:signed client:senders-own
    links:mailing-service links:own signature-aligned unsubscribe:mailing-service unsubscribe:own
    """.split()  # noqa: SIM905
)
_AFTER_A_MARK = re.compile(rb"[@:](?:(?<=@)|//)\S+")
_PLAIN = bytes.maketrans(b"123456789", b"0" * 9)

WordKeys = NDArray[np.uint32]


def word_keys(excerpt: Excerpt) -> WordKeys:
    """Of each word and each pair of words in the subject and the start of the text."""
    return hash_features(_features(excerpt), _SALT).keys.astype(np.uint32)


def spell_words(excerpt: Excerpt) -> list[str]:
    """In the order of their keys."""
    return [text for _, text in spell_features(_features(excerpt), _SALT).values()]


def scale_for(tokens: int, signals: Iterable[str]) -> float:
    """What each counts for in a message with so many, and with these signals."""
    return float((tokens + _SHORT) ** -0.5) * (1 if _ACCOUNTABLE.isdisjoint(signals) else 0.5)


def _features(excerpt: Excerpt) -> list[FeatureText]:
    text = excerpt.with_attached_text(without_footer(excerpt), _CHARACTERS)
    words = normalise(f"{excerpt.header('subject')[:200]} {text}")
    if b"@" in words or b"://" in words:
        words = _AFTER_A_MARK.sub(b"", words.replace(b"https:", b":").replace(b"http:", b":"))
    return [FeatureText(Family.WORDS, "", words.translate(_PLAIN), Cut.FIELDS, Family.PAIRS)]
