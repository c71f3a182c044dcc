"""A verdict taken apart into what each token gave to it."""

import numpy as np
from msgspec import Struct

from spamd.model.view import Finding, View
from spamd.tokens.hashing import FAMILIES
from spamd.tokens.strand import Family
from spamd.tokens.tokeniser import spell


class Clue(Struct, gc=False):
    family: str
    text: str  # from the mail: escape it before showing it
    spam: int
    ham: int
    weight: float  # its share of the log odds


def gather_clues(view: View, finding: Finding) -> tuple[float, list[Clue]]:
    """The log odds of a message with no known token, and the known tokens, strongest first."""
    model, (keys, places) = view.model, view.tokens
    base = model.calibration.offset
    weights = model.calibration.slope * view.profile.weigh(finding.sums, *model.learned)
    spellings = spell(view.excerpt, model.salt)
    clues = []
    for place in np.argsort(-np.abs(weights), kind="stable"):
        key, (spam, ham, _, _) = int(keys[place]), finding.sums[place].tolist()
        if spam or ham:
            label, text = spellings[key]
            family = Family(places[place] % FAMILIES).name.lower()
            text = f"{label}: {text}" if label else text
            clues.append(Clue(family, text, spam, ham, float(weights[place])))
    if finding.precedent:
        rest = finding.ruling.log_odds - base - float(weights.sum())
        spam = int(finding.precedent.is_spam)
        clues.insert(0, Clue("precedent", finding.precedent.value, spam, 1 - spam, rest))
    return base, clues
