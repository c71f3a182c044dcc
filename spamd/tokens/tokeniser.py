"""Every family of tokens, gathered."""

import unicodedata

from spamd.mail.excerpt import Excerpt
from spamd.tokens.domains import SUFFIXES_VERSION
from spamd.tokens.hashing import Tokens, hash_strands, spell_strands
from spamd.tokens.headers import header_strands
from spamd.tokens.links import link_strands, targets_of
from spamd.tokens.senders import sender_strands
from spamd.tokens.strand import Strand
from spamd.tokens.text import text_strands
from spamd.tokens.traits import trait_strands

# Raise it when any excerpt would give other tokens: stored counts are then learned again.
TOKENS_VERSION = f"6/{unicodedata.unidata_version}/{SUFFIXES_VERSION}"


def tokenise(excerpt: Excerpt, salt: int) -> Tokens:
    return hash_strands(_strands(excerpt), salt)


def tokenise_batch(excerpts: list[Excerpt], salt: int) -> list[Tokens]:
    return [hash_strands(strands, salt) for strands in list(map(_strands, excerpts))]


def spell(excerpt: Excerpt, salt: int) -> dict[int, tuple[str, str]]:
    return spell_strands(_strands(excerpt), salt)


def _strands(excerpt: Excerpt) -> list[Strand]:
    targets = targets_of(excerpt)
    return [
        *text_strands(excerpt),
        *link_strands(excerpt, targets),
        *trait_strands(excerpt, targets),
        *sender_strands(excerpt, targets),
        *header_strands(excerpt),  # last, as only they can run into the limit on tokens
    ]
