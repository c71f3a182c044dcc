# cython: wraparound=False
"""Feature texts to tokens: a salted key of 53 bits, and a place: a zone of the text and a family.

Two neighbouring words hash as if written together, and in prose a digit hashes as the letter that
it resembles, so that `V1AG RA` gives the key of `viagra`.
"""

import string
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import cython
import numpy as np
from cython import longlong, short, ssize_t, uchar, ulonglong, ushort
from numpy.typing import NDArray

from spamd.tokens.feature_text import Cut, Family, FeatureText

Keys = NDArray[np.int64]
Places = NDArray[np.int16]

KEY_BITS = 53
MOST_TOKENS = 20_000  # of one message; real mail has a tenth of this
ZONES, FAMILIES = 64, 16
# Zone 0 is all that is not text. The others widen as the text goes on; each starts at this byte.
ZONE_STARTS = np.square(np.arange(-1, ZONES - 1).clip(0) * 2)

_MARKS = string.punctuation.encode()
_WRAP = cython.declare(ulonglong, 0xFFFFFFFFFFFFFFFF)  # the arithmetic is that of 64 bits
_SPARE_BITS = cython.declare(ssize_t, 64 - KEY_BITS)
_FAMILIES = cython.declare(ssize_t, FAMILIES)
_FIRST_LETTER = cython.declare(uchar, len(_MARKS) + 1)
_FIRST_OF_THE_TEXT = cython.declare(ssize_t, Family.WORDS)
_ZONE_AT = cython.declare(
    bytes, bytes(ZONE_STARTS.searchsorted(np.arange(ZONE_STARTS.max()), "right").astype("B") - 1)
)
_LAST_BYTE = cython.declare(ssize_t, len(_ZONE_AT) - 1)
_LETTERS = Cut.LETTERS


class Tokens(NamedTuple):
    keys: Keys  # distinct, never zero
    places: Places  # zone * FAMILIES + family, where each first stood


def key_of(salt: int, *parts: object) -> int:
    """The key of anything that is not a word."""
    digest = blake2b(ascii(parts).encode(), digest_size=8, key=salt.to_bytes(8)).digest()
    return int.from_bytes(digest) >> 64 - KEY_BITS | 1


def hash_features(features: list[FeatureText], salt: int) -> Tokens:
    return _Cutter(features, salt, None).tokens


def spell_features(features: list[FeatureText], salt: int) -> dict[int, tuple[str, str]]:
    """The label and the text behind each key."""
    spellings: list[tuple[str, str]] = []
    keys = _Cutter(features, salt, spellings).tokens.keys
    return dict(zip(keys.tolist(), spellings, strict=True))


@cython.locals(keys=cython.slonglong[::1], places=short[::1])
def sum_of_keys(tokens: Tokens, families: ssize_t) -> int:
    """One key for all the tokens of some families, each of which is a bit of the number."""
    keys, places = tokens.keys.data, tokens.places.data
    total: ulonglong = 0
    for index in range(len(keys)):
        family = places[index] & (_FAMILIES - 1)
        total += keys[index] * ((families >> family) & 1)
    return total & (_WRAP >> _SPARE_BITS)


def _alphabet(cut: Cut) -> bytes:
    """What each byte hashes as: 0 between words, and below the letters if it is a word alone."""
    codes = bytearray(_FIRST_LETTER) + bytes(range(_FIRST_LETTER, 256))
    if cut is Cut.LINES:
        codes[ord(" ")] = 127
    if cut in (Cut.PROSE, Cut.FIELDS):
        for number, mark in enumerate(_MARKS, 1):
            codes[mark] = number if cut is Cut.PROSE else 0
    if cut is Cut.PROSE:
        for digit, letter in zip(b"01l345", b"oiieas", strict=True):
            codes[digit] = letter
    return bytes(codes)


_ALPHABETS = cython.declare(list, [_alphabet(cut) for cut in Cut])


@lru_cache(maxsize=16)
def _secrets(salt: int) -> tuple[int, int]:
    """The base of the polynomial hash, and where a label's starts. Only this site knows them."""
    return key_of(salt, "base") << 64 - KEY_BITS | 5, key_of(salt, "label")


@cython.final
@cython.cclass
class _Cutter:
    tokens = cython.declare(object, visibility="readonly")
    _keys = cython.declare(cython.slonglong[::1])
    _places = cython.declare(short[::1])
    _seen = cython.declare(ushort[::1])  # a hash set of the keys so far, by their number from 1
    _last_slot: ssize_t
    _count: ssize_t
    _room: ssize_t
    _base: ulonglong
    _tag: ulonglong  # sets the words of the feature text in hand apart from those of others
    _feature: FeatureText
    _spellings: list[tuple[str, str]] | None

    def __init__(
        self, features: list[FeatureText], salt: int, spellings: list[tuple[str, str]] | None
    ) -> None:
        room: ssize_t = 0
        for feature in features:
            room += len(feature.text) * (1 if feature.pairs is None else 2)
        room = min(room, MOST_TOKENS)
        size: ssize_t = 2
        while 2 * size < 3 * room:
            size *= 2
        keys, places = np.empty(room, np.int64), np.empty(room, np.int16)
        self._keys, self._places = keys.data, places.data
        self._seen = np.zeros(size, np.uint16).data
        self._count, self._room, self._last_slot = 0, room, size - 1
        self._spellings = spellings
        self._base, first_tag = _secrets(salt)
        for feature in features:
            self._begin(feature, first_tag)
            if feature.cut is _LETTERS:
                self._cut_letters(feature.text, feature.family)
            else:
                pairs = -1 if feature.pairs is None else feature.pairs
                self._cut_words(feature.text, _ALPHABETS[feature.cut], feature.family, pairs)
        self.tokens = Tokens(keys[: self._count], places[: self._count])

    @cython.cfunc
    def _begin(self, feature: FeatureText, tag: ulonglong) -> cython.void:
        label: str = feature.label
        for letter in label:
            tag = self._stirred(tag + ord(letter))
        self._feature, self._tag = feature, tag

    @cython.cfunc
    def _cut_words(
        self, text: bytes, alphabet: bytes, family: ssize_t, pairs: ssize_t
    ) -> cython.void:
        base, size = self._base, len(text)
        word: ulonglong = 0
        code: uchar
        position: ssize_t = 0
        previous: ssize_t = -1  # where the word before started
        while position < size:
            start, code = position, alphabet[text[position]]
            position += 1
            if not code:
                continue
            pair, word = (word * base + code) & _WRAP, code
            if code >= _FIRST_LETTER:
                while position < size and (code := alphabet[text[position]]) >= _FIRST_LETTER:
                    pair, word = (pair * base + code) & _WRAP, (word * base + code) & _WRAP
                    position += 1
            if pairs >= 0 and previous >= 0:
                self._add(pair, pairs, previous, position)
            self._add(word, family, start, position)
            previous = start

    @cython.cfunc
    def _cut_letters(self, text: bytes, family: ssize_t) -> cython.void:
        run: ulonglong = 0
        for end in range(len(text)):
            run = (run & 0xFFFFFF) << 8 | text[end]
            if end >= 3:
                self._add(run, family, end - 3, end + 1)

    @cython.cfunc
    @cython.inline
    def _add(self, hashed: ulonglong, family: ssize_t, start: ssize_t, end: ssize_t) -> cython.bint:
        """Whether it is new. Without a result, each call would have to ask for errors."""
        key: longlong = self._stirred(self._stirred(hashed) ^ self._tag) >> _SPARE_BITS
        slot: ssize_t = key & self._last_slot
        while number := self._seen[slot]:
            if self._keys[number - 1] == key:
                return False
            slot = (slot + 1) & self._last_slot
        count = self._count
        if not key or count == self._room:
            return False
        zone: ssize_t = _ZONE_AT[min(start, _LAST_BYTE)] if family >= _FIRST_OF_THE_TEXT else 0
        self._keys[count], self._places[count] = key, zone * _FAMILIES + family
        self._seen[slot] = self._count = count + 1
        if self._spellings is not None:
            self._spellings.append(_spelling(self._feature, start, end))
        return True

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _stirred(self, hashed: ulonglong) -> ulonglong:
        return ((hashed ^ (hashed >> 32)) * self._base) & _WRAP


def _spelling(feature: FeatureText, start: int, end: int) -> tuple[str, str]:
    return feature.label, feature.text[start:end].decode(errors="ignore")
