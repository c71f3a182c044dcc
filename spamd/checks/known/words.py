# cython: wraparound=False
"""Finding listed words in a text, quickly and in any script."""

import re
import string

import cython
from cython import ssize_t, uchar

from spamd.mail.normalise import normalise

_BETWEEN_WORDS = (string.punctuation + string.whitespace).encode()
# A capital I passes for an l, and a zero for an o, so each pair counts as one letter.
_PLAIN = cython.declare(
    bytes, bytes.maketrans(b"l0" + _BETWEEN_WORDS, b"io" + b" " * len(_BETWEEN_WORDS))
)
_UNSPACED = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_BUCKETS = cython.declare(ssize_t, 1 << 13)


def words_of(text: str) -> bytes:
    """With one space before, between and after them."""
    letters: bytes = normalise(text)
    words, plain = bytearray(b" ") * (len(letters) + 2), _PLAIN
    count: ssize_t = 1
    before: uchar = ord(" ")
    for byte in letters:
        words[count] = letter = plain[byte]
        count += (letter != ord(" ")) | (before != ord(" "))
        before = letter
    return bytes(words[: count + (before != ord(" "))])


@cython.cfunc
def _bucket(words: bytes, start: ssize_t, end: ssize_t) -> ssize_t:
    bucket: ssize_t = 0
    for place in range(start, end):
        bucket = (bucket * 33 + words[place]) & (_BUCKETS - 1)
    return bucket


@cython.final
@cython.cclass
class Words:
    """Groups of words and phrases, each under a name."""

    # By the bucket of its longest word: where that stands in it, the entry, and its group.
    _entries: list[tuple[tuple[int, bytes, str], ...]]
    _unspaced: dict[str, str]
    _any_unspaced: re.Pattern[str]

    def __init__(self, groups: dict[str, list[str]]) -> None:
        self._entries, self._unspaced = [()] * _BUCKETS, {}
        for name, entries in groups.items():
            for entry in entries:
                if _UNSPACED.search(entry):
                    self._unspaced[entry] = name
                else:
                    words = words_of(entry)
                    longest = max(words.split(), key=len)
                    bucket = _bucket(longest, 0, len(longest))
                    self._entries[bucket] += ((words.find(b" %s " % longest) + 1, words, name),)
        self._any_unspaced = re.compile("|".join(map(re.escape, self._unspaced)) or "(?!)")

    def found_in(self, text: str, words: bytes) -> set[str]:
        """The names of the groups. `words` are those of the text."""
        names = set()
        start: ssize_t = 0
        offset: ssize_t
        entries: tuple[tuple[int, bytes, str], ...]
        for end in range(len(words)):
            if words[end] == ord(" "):
                entries = self._entries[_bucket(words, start, end)]
                for offset, entry, name in entries:
                    if offset <= start and words.startswith(entry, start - offset):
                        names.add(name)
                start = end + 1
        if not text.isascii() and _UNSPACED.search(text):
            names.update(map(self._unspaced.__getitem__, self._any_unspaced.findall(text)))
        return names
