"""Every family of tokens, gathered."""

import unicodedata

from spamd.mail.domains import SUFFIXES_VERSION
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import targets_of
from spamd.tokens.feature_text import FeatureText
from spamd.tokens.hashing import Tokens, hash_features, spell_features
from spamd.tokens.headers import header_features
from spamd.tokens.links import link_features
from spamd.tokens.signals import signal_features
from spamd.tokens.text import text_features
from spamd.tokens.traits import trait_features

# Raise it when any excerpt would give other tokens: stored counts are then learned again.
TOKENS_VERSION = f"7/{unicodedata.unidata_version}/{SUFFIXES_VERSION}"


def tokenise(excerpt: Excerpt, salt: int) -> Tokens:
    return hash_features(_features(excerpt), salt)


def tokenise_batch(excerpts: list[Excerpt], salt: int) -> list[Tokens]:
    return [hash_features(features, salt) for features in list(map(_features, excerpts))]


def spell(excerpt: Excerpt, salt: int) -> dict[int, tuple[str, str]]:
    return spell_features(_features(excerpt), salt)


def _features(excerpt: Excerpt) -> list[FeatureText]:
    targets = targets_of(excerpt)
    return [
        *text_features(excerpt),
        *link_features(excerpt, targets),
        *trait_features(excerpt, targets),
        *signal_features(excerpt, targets),
        *header_features(excerpt),  # last, as only they can run into the limit on tokens
    ]
