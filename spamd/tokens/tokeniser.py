"""Every family of tokens, gathered."""

import unicodedata

from spamd.checks.signals import signals_of
from spamd.mail.domains import SUFFIXES_VERSION
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import targets_of
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.hashing import Tokens, hash_features, spell_features
from spamd.tokens.headers import header_features
from spamd.tokens.links import link_features
from spamd.tokens.text import text_features
from spamd.tokens.traits import trait_features

# Raise it when any excerpt would give other tokens: stored counts are then learned again.
TOKENS_VERSION = f"9/{unicodedata.unidata_version}/{SUFFIXES_VERSION}"


def tokenise(excerpt: Excerpt, salt: int, signals: list[str] | None = None) -> Tokens:
    """Given its signals, the checks need not run again."""
    return hash_features(_features(excerpt, signals), salt)


def spell(excerpt: Excerpt, salt: int) -> dict[int, tuple[str, str]]:
    return spell_features(_features(excerpt, None), salt)


def _features(excerpt: Excerpt, signals: list[str] | None) -> list[FeatureText]:
    targets = targets_of(excerpt)
    codes = "\n".join(signals_of(excerpt) if signals is None else signals).encode()
    return [
        *text_features(excerpt),
        *link_features(excerpt, targets),
        *trait_features(excerpt, targets),
        FeatureText(Family.SENDER, "", codes, Cut.LINES),  # so that labels adjust their weights
        *header_features(excerpt),  # last, as only they can run into the limit on tokens
    ]
