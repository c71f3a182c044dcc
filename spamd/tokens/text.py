# cython: wraparound=False
"""Tokens of what the message says: its subject, its text, and text that a reader does not see."""

import re

import cython
from cython import ssize_t, uchar

from spamd.mail.excerpt import Excerpt
from spamd.mail.normalise import normalise
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.shapes import shape

_TEXT_CHARACTERS = 4500
_LETTER_BYTES = 1400
_STYLE_CHARACTERS = 1200
_UNSEEN_CHARACTERS = 800

_SIGNS = {ord("@"): ord("a"), ord("$"): ord("s"), ord("|"): ord("i"), ord("!"): ord("i")}
_SIGN_FOR_LETTER = re.compile(rb"(?<=[a-z|!]).[@$]?[a-z][a-z0-9@$|!]*+(?![.-][a-z])")
_SPACED_OUT = re.compile(rb"(?<![a-z0-9])[a-z](?:([ ._*-])[a-z0-9])(?:\1[a-z0-9]){2,}(?![a-z0-9])")
_SHORTEST_SPACED_OUT = 7


def text_features(excerpt: Excerpt) -> list[FeatureText]:
    subject, text = excerpt.header("subject"), excerpt.text
    words = undisguise(normalise(excerpt.with_attached_text(text, _TEXT_CHARACTERS)))
    return [
        FeatureText(
            Family.SUBJECT, "subject", undisguise(normalise(subject)), Cut.PROSE, Family.SUBJECT
        ),
        FeatureText(Family.WORDS, "", words, Cut.PROSE, Family.PAIRS),
        FeatureText(Family.LETTERS, "letters", words[:_LETTER_BYTES], Cut.LETTERS),
        FeatureText(Family.STYLE, "subject shape", shape(subject), Cut.SPACES),
        FeatureText(Family.STYLE, "shape", shape(text[:_STYLE_CHARACTERS]), Cut.SPACES),
        # Under labels of their own, so that hiding good words in spam borrows nothing from them.
        FeatureText(Family.UNSEEN, "hidden", normalise(excerpt.hidden[:_UNSEEN_CHARACTERS])),
        FeatureText(
            Family.UNSEEN, "plain part", normalise(excerpt.alternative[:_UNSEEN_CHARACTERS])
        ),
    ]


def undisguise(text: bytes) -> bytes:
    """`v|@gra` and `v.i.a.g.r.a` as one word. The hasher sees to digits and to a single split."""
    plain = bytearray(text.replace(b"\n", b" "))
    alternating: ssize_t = 0  # how many bytes have now been letters and gaps by turns
    longest: ssize_t = 0
    before: uchar = 0
    for place in range(len(text)):
        byte: uchar = text[place]
        if byte in b"@$|!" and _SIGN_FOR_LETTER.match(text, place):
            plain[place] = byte = _SIGNS[byte]
        alternating = (alternating + 1) * (_is_letter(byte) != _is_letter(before))
        longest, before = max(longest, alternating), byte
    text = bytes(plain)
    return _SPACED_OUT.sub(_close_up, text) if longest >= _SHORTEST_SPACED_OUT else text


@cython.cfunc
@cython.inline
def _is_letter(byte: uchar) -> cython.bint:
    return (ord("a") <= byte) & (byte <= ord("z")) | (ord("0") <= byte) & (byte <= ord("9"))


def _close_up(word: re.Match[bytes]) -> bytes:
    return word[0][::2]
