"""All that scoring needs, in one buffer: a few figures about the site, then the token table."""

import math
from typing import Any, Literal, Self

import numpy as np

from spamd.model import scorer
from spamd.model.calibration import Calibration
from spamd.model.table import TokenTable
from spamd.tokens.hashing import MOST_TOKENS
from spamd.tokens.tokeniser import TOKENS_VERSION

# Sums made under another recipe cannot be added to or taken from.
RECIPE = f"{TOKENS_VERSION}/{scorer.SCORER_VERSION}"

_FIGURES = np.dtype(
    [
        ("salt", "i8"),
        ("ham", "i8"),
        ("spam", "i8"),
        ("presumed_ham", "i8"),
        ("presumed_spam", "i8"),
        ("tokens", "i8"),
        ("sole_user", "S320"),
        ("refusal_floor", "f8"),
        ("calibration", "f8", len(Calibration._fields)),
    ]
)
_TABLE_START = 512


class Model:
    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer
        self.figures = np.frombuffer(buffer, _FIGURES, 1)[0]
        self.table = TokenTable(buffer[_TABLE_START:])
        self.salt = int(self.figures["salt"])
        # Scoring reads the figures through these, as NumPy takes twenty times as long.
        self._learned = self._span("ham", 2, "q")
        self._floor = self._span("refusal_floor", 1, "d")
        self._calibration = self._span("calibration", len(Calibration._fields), "d")

    @classmethod
    def empty(cls, salt: int, tokens: int = 0) -> Self:
        buffer = np.zeros(_TABLE_START + TokenTable.size_for(tokens), np.uint8)
        np.frombuffer(buffer, _FIGURES, 1)[0] = (salt, 0, 0, 0, 0, 0, b"", math.inf, Calibration())
        return cls(buffer)

    @staticmethod
    def tokens_in(size: int) -> int:
        """How many it can hold in this many bytes, with room for the message in hand."""
        return TokenTable.tokens_in(size - _TABLE_START) - MOST_TOKENS

    @property
    def learned(self) -> tuple[int, int]:
        """How many good messages and how much spam the sums hold."""
        return self._learned[0], self._learned[1]

    @property
    def labelled(self) -> tuple[int, int]:
        """As `learned`, less the mail whose class is only presumed."""
        ham, spam = self.learned
        return ham - int(self.figures["presumed_ham"]), spam - int(self.figures["presumed_spam"])

    @property
    def trained(self) -> bool:
        return min(self.learned) > 0

    @property
    def calibration(self) -> Calibration:
        return Calibration(*self._calibration)

    @property
    def refusal_floor(self) -> float:
        """The score below which nothing is refused, whatever the costs."""
        return float(self._floor[0])

    @property
    def sole_user(self) -> str:
        """The only person who has given labels, if any: mail for nobody named is theirs."""
        return bytes(self.figures["sole_user"]).decode(errors="ignore")

    def _span(self, first: str, count: int, kind: Literal["q", "d"]) -> Any:
        assert _FIGURES.fields
        start = _FIGURES.fields[first][1]
        return memoryview(self.buffer)[start : start + 8 * count].cast(kind)
