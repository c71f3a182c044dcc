"""Domains that a reader could take for others."""

import unicodedata
from functools import lru_cache

lazy from rapidfuzz import distance, process

from spamd.mail.normalise import normalise

_SAME_SHAPES = str.maketrans("01i5", "olls", "- ")
_SAME_PAIRS = (("rn", "m"), ("vv", "w"), ("cl", "d"))
# Shorter names lie this close by chance, as do ups and usps.
_ONE_SLIP_FROM, _TWO_SLIPS_FROM = 5, 11
_ANSWERS = 300


class FamiliarDomains:
    """Some registered domains, ready to be compared."""

    def __init__(self, domains: frozenset[str]) -> None:
        self.domains = domains
        self._by_shape = {_shape(domain): domain for domain in sorted(domains)}
        self._by_length: dict[int, list[str]] = {}
        for shape in self._by_shape:
            self._by_length.setdefault(len(shape), []).append(shape)
        self._answers: dict[str, str] = {}

    def resembled_by(self, domain: str) -> str:
        """The one that this domain looks like without being it, if any."""
        if (found := self._answers.get(domain)) is None:
            if len(self._answers) >= _ANSWERS:
                self._answers.clear()
            found = self._answers[domain] = self._search(domain)
        return found

    def _search(self, domain: str) -> str:
        if not self.domains or domain in self.domains or not (shape := _shape(domain)):
            return ""
        slips = (len(shape) >= _ONE_SLIP_FROM) + (len(shape) >= _TWO_SLIPS_FROM)
        if found := self._by_shape.get(shape):
            # example.de beside example.com is as a rule the same firm, and easily told apart.
            suffixes = [one.partition(".")[2] for one in (domain, found)]
            renamed = domain.partition(".")[0] != found.partition(".")[0]
            return found if renamed or (slips and _nearest(suffixes[0], suffixes[1:], 1)) else ""
        lengths = range(max(len(shape) - slips, _ONE_SLIP_FROM), len(shape) + slips + 1)
        for shapes in filter(None, map(self._by_length.get, lengths)):
            if nearest := _nearest(shape, shapes, slips):
                return self._by_shape[nearest]
        return ""


@lru_cache(maxsize=4096)
def _shape(domain: str) -> str:
    """The name without its suffix, with one letter for all that look the same."""
    name = domain.partition(".")[0][:63]
    if not name.isascii():
        name = normalise(f"a{unicodedata.normalize('NFD', name)}").decode()[
            1:
        ]  # as among Latin letters
    for pair, letter in _SAME_PAIRS:
        name = name.replace(pair, letter)
    return name.translate(_SAME_SHAPES)


def _nearest(text: str, choices: list[str], slips: int) -> str:
    # The restricted form of Damerau-Levenshtein, which is many times faster to compute.
    found = process.extractOne(text, choices, scorer=distance.OSA.distance, score_cutoff=slips)
    return found[0] if found else ""
