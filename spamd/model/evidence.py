"""A verdict taken apart into what each token gave to it."""

import numpy as np
from msgspec import Struct

from spamd.checks.descriptions import describe
from spamd.model.scored_message import Prediction, ScoredMessage
from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import FAMILIES
from spamd.tokens.tokeniser import spell


class Clue(Struct, gc=False):
    family: str
    text: str  # from the mail: escape it before showing it
    spam: int
    ham: int
    weight: float  # its share of the log odds


def gather_clues(scored: ScoredMessage, prediction: Prediction) -> tuple[float, list[Clue]]:
    """The log odds of a message with no known token, and the known tokens, strongest first."""
    model, (keys, places) = scored.model, scored.tokens
    base = model.calibration.offset
    weights = model.calibration.slope * scored.profile.weigh(prediction.sums, *model.learned)
    spellings = spell(scored.excerpt, model.salt)
    clues = []
    for place in np.argsort(-np.abs(weights), kind="stable"):
        key, (spam, ham, _, _) = int(keys[place]), prediction.sums[place].tolist()
        if spam or ham:
            label, text = spellings[key]
            family = Family(places[place] % FAMILIES).name.lower()
            text = f"{label}: {text}" if label else describe(text) if family == "sender" else text
            clues.append(Clue(family, text, spam, ham, float(weights[place])))
    return base, clues
