"""What a category is learned from: the sender, the recipients, the subject and the text."""

import numpy as np
from numpy.typing import NDArray

from spamd.mail.excerpt import Excerpt
from spamd.mail.normalise import normalise
from spamd.tokens.feature_text import Family, FeatureText
from spamd.tokens.hashing import FAMILIES, Tokens, hash_features, spell_features

Floats = NDArray[np.float32]

_SALT = 1  # a sender gains nothing from a collision that plain words would not give them
_HEADERS = "from", "list-id", "to", "cc", "subject"
_HEADER_CHARACTERS, _TEXT_CHARACTERS = 600, 4500
_FADING = 0.08  # of a word's weight, with each zone of the text that lies before it
_FAMILY_WEIGHTS = np.zeros(FAMILIES, np.float32)
_FAMILY_WEIGHTS[[Family.SENDER, Family.ADDRESSES, Family.SUBJECT, Family.WORDS]] = (
    0.45,
    0.45,
    0.7,
    1,
)
_FAMILY_WEIGHTS /= np.linalg.norm(_FAMILY_WEIGHTS)


def essentials(excerpt: Excerpt) -> Excerpt:
    """All that a label needs to keep of its message."""
    headers = [(name, excerpt.header(name)[:_HEADER_CHARACTERS]) for name in _HEADERS]
    return Excerpt(headers, text=excerpt.with_attached_text(excerpt.text, _TEXT_CHARACTERS))


def tokens_of(excerpt: Excerpt) -> Tokens:
    return hash_features(_features(excerpt), _SALT)


def words_of(excerpt: Excerpt) -> dict[int, str]:
    """The words of the text, by their keys."""
    spelled = spell_features(_features(excerpt)[-1:], _SALT)
    return {key: word for key, (_, word) in spelled.items()}


def tf_idf(tokens: Tokens, documents: Floats, total: int) -> Floats:
    """`documents` says how many of the user's messages had each token."""
    zones, families = np.divmod(tokens.places, FAMILIES)
    values = (np.log((total + 2) / (documents + 1)) + 0.3) / (1 + _FADING * zones)
    lengths = np.sqrt(np.bincount(families, values * values, FAMILIES) + 1e-9)
    return np.asarray(values * (_FAMILY_WEIGHTS / lengths)[families], np.float32)


def _features(excerpt: Excerpt) -> list[FeatureText]:
    kept = essentials(excerpt)
    author, list_id, to, cc, subject = (value for _, value in kept.headers)
    return [
        FeatureText(Family.SUBJECT, "subject", normalise(subject), pairs=Family.SUBJECT),
        FeatureText(Family.SENDER, "from", normalise(f"{author} {list_id}"), pairs=Family.SENDER),
        FeatureText(Family.ADDRESSES, "to", normalise(f"{to} {cc}"), pairs=Family.ADDRESSES),
        FeatureText(Family.WORDS, "", normalise(f"{subject}\n{kept.text}")),
    ]
