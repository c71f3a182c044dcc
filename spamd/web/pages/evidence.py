"""Finding a verdict's clues again in the text that they came from."""

import heapq
import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from spamd.mail.normalise import normalise
from spamd.model.evidence import Clue

_MARKED = 24  # different words; more would hide the ones that matter
_FAINTEST = 0.1  # of the strongest
_STRONG = 0.4
# A letter of a script that has no spaces, or a word with whatever disguises it.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(
    rf"([{_UNSPACED}]|[^\W{_UNSPACED}](?:[^\W{_UNSPACED}]|[\xad\u0300-\u036f\u200b-\u200d\u2060])*)"
)


class Piece(NamedTuple):
    text: str
    weight: float = 0.0  # 0 for text that is not marked
    strong: bool = False


def marked(text: str, clues: list[Clue], subject: bool = False) -> list[Piece]:
    """The whole text, in pieces. A word has its own weight, and half of each pair that it is in."""
    families = ("subject",) if subject else ("words", "pairs")
    weights: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for clue in clues:
        if clue.family in (*families, "starter"):
            text_of = clue.text.removeprefix("subject: " if subject else "")
            weights[tuple(_WORD.findall(text_of))] += clue.weight
    parts = _WORD.split(text)
    words = [normalise(word).decode().strip() for word in parts[1::2]]
    totals = defaultdict(float, {word: weights.get((word,), 0.0) for word in words})
    for pair in set(pairwise(words)) & weights.keys():
        for word in pair:
            totals[word] += weights[pair] / 2
    chosen = dict(heapq.nlargest(_MARKED, totals.items(), key=lambda item: abs(item[1])))
    strongest = max(map(abs, chosen.values()), default=0.0)
    pieces: list[Piece] = []
    plain = [parts[0]]
    for written, word, after in zip(parts[1::2], words, parts[2::2], strict=True):
        weight = chosen.get(word, 0.0)
        if abs(weight) > _FAINTEST * strongest:
            strong = abs(weight) > _STRONG * strongest
            pieces += Piece("".join(plain)), Piece(written, weight, strong)
            plain = [after]
        else:
            plain += written, after
    return [*pieces, Piece("".join(plain))]
