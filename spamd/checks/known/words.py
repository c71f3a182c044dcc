"""Finding listed words in a text, quickly and in any script."""

import re
import string

from spamd.mail.normalise import normalise

# A capital I passes for an l, and a zero for an o, so each pair counts as one letter.
_PLAIN = bytes.maketrans(
    b"l0" + string.punctuation.encode(), b"io" + b" " * len(string.punctuation)
)
_UNSPACED = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


def words_of(text: str) -> list[bytes]:
    return normalise(text).translate(_PLAIN).split()


class Words:
    """Groups of words, each under a name."""

    def __init__(self, groups: dict[str, list[str]]) -> None:
        self._words: dict[bytes, str] = {}
        self._phrases: dict[bytes, list[tuple[bytes, str]]] = {}  # by their longest word
        self._unspaced: dict[str, str] = {}
        for name, entries in groups.items():
            for entry in entries:
                if _UNSPACED.search(entry):
                    self._unspaced[entry] = name
                elif len(words := words_of(entry)) == 1:
                    self._words[words[0]] = name
                else:
                    phrase = b" %s " % b" ".join(words)
                    self._phrases.setdefault(max(words, key=len), []).append((phrase, name))
        self._any_unspaced = re.compile("|".join(map(re.escape, self._unspaced)) or "(?!)")
        self._wanted = frozenset(self._words) | frozenset(self._phrases)

    def found_in(self, text: str, words: list[bytes]) -> set[str]:
        """The names of the groups. `words` are those of the text."""
        names, joined = set(), b""
        for word in self._wanted.intersection(words):
            if word in self._words:
                names.add(self._words[word])
            for phrase, name in self._phrases.get(word, ()):
                if phrase in (joined := joined or b" %s " % b" ".join(words)):
                    names.add(name)
        if not text.isascii() and _UNSPACED.search(text):
            names.update(map(self._unspaced.__getitem__, self._any_unspaced.findall(text)))
        return names
