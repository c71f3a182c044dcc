# cython: wraparound=False
"""Text as the plain letters that a reader would take it for."""

import re
import unicodedata
from functools import lru_cache

import cython
from cython import ssize_t

# Letters of other alphabets, each followed by the Latin one that it passes for.
_LOOK_ALIKES = (
    "аaвbсcԁdеeёeһhнhіiїiјjкkӏlмmпnоoрpԛqгrѕsтtѵvԝwхxуyүyьb"
    "αaβbϲcεeηnιiϳjκkμuνvοoρpτtυuωwχxγyζz"
    "ΗhΜmΝnΥyոnսuօoցgհhզq"
    "ᎪaᏴbᏟcᎠdᎬeᏀgᎻhᎥiᎫjᏦkᏞlᎷmᏢpᎡrᏚsᎢtᏙvᎳwᎩyᏃz"
)
_AS_LATIN = str.maketrans(_LOOK_ALIKES[::2], _LOOK_ALIKES[1::2])
_AS_LATIN |= {ord(chr(k).upper()): v for k, v in _AS_LATIN.items() if chr(k) not in "ημνυ"}
_LATIN_NAME = re.compile(r"(?:LATIN|INDICATOR) .*LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT )?(\w)\b")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"
_LONGEST_WORD = 200  # bytes, that are worth their room in the cache
_TYPESET = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-"}


def normalise(text: str) -> bytes:
    """Lower-case UTF-8, in which every symbol, and each letter of an unspaced script, is a word."""
    if text.isascii():
        return text.encode().lower()
    data: bytes = text.encode(errors="surrogatepass")
    pieces: list[bytes] = []
    size = len(data)
    done: ssize_t = 0
    place: ssize_t = 0
    while place < size:
        start = place
        while place < size and data[place] > 127:
            place += 1
        if place > start:
            among_latin = _is_latin(data, start - 1) or _is_latin(data, place)
            fold = _normalise_word if place - start <= _LONGEST_WORD else _normalise_run
            pieces += data[done:start], fold(data[start:place], among_latin)
            done = place
        place += 1
    pieces.append(data[done:])
    return b"".join(pieces).lower()


@cython.cfunc
def _is_latin(data: bytes, place: ssize_t) -> cython.bint:
    return 0 <= place < len(data) and ord("a") <= data[place] | 32 <= ord("z")


def _normalise_run(data: bytes, among_latin: bool) -> bytes:
    run = data.decode(errors="surrogatepass")
    letters = run.translate(_AS_LATIN) if among_latin else run
    return "".join(map(_normalise_letter, letters)).encode()


_normalise_word = lru_cache(maxsize=4096)(_normalise_run)


@lru_cache(maxsize=16384)
def _normalise_letter(letter: str) -> str:
    name, kind = unicodedata.name(letter, ""), unicodedata.category(letter)
    if kind in ("Cf", "Me") or letter in _BLANK_LETTERS or name.startswith(("COMBINING", "VARIAT")):
        return ""
    if kind[0] in "ZC":
        return " "
    if latin := _LATIN_NAME.search(name):
        return latin[1]
    plain = _TYPESET.get(letter) or unicodedata.normalize("NFKC", letter).casefold()
    if plain.isascii() or (kind[0] in "LM" and not name.startswith(_UNSPACED)):
        return plain[:4]  # a few signs stand for whole phrases
    return f" {plain[:4]} "
