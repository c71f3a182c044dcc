"""A verdict taken apart into what each token gave to it."""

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
    calibration, scores = scored.calibration, prediction.scores
    share = calibration.site + calibration.familiar * scores.familiar / (scores.site or 1)
    weights = share * model.trained * scored.weights.weigh(prediction.sums, *model.learned)
    spellings = spell(scored.excerpt, model.salt)
    clues = []
    for key, place, sums, weight in zip(
        keys.tolist(), places, prediction.sums.tolist(), weights.tolist(), strict=True
    ):
        if (sums[0] or sums[1]) and share:
            label, text = spellings[key]
            family = Family(place % FAMILIES).name.lower()
            text = f"{label}: {text}" if label else describe(text) if family == "sender" else text
            clues.append(Clue(family, text, sums[0], sums[1], weight))
    if resemblance := calibration.resemblance * scores.resemblance:
        clues.append(
            Clue("resemblance", "much of it has been seen in spam alone", 0, 0, resemblance)
        )
    if scored.starter:
        signals, words = scored.starter.shares(scored.excerpt, scored.signals)
        shares = [*((describe(code), weight) for code, weight in signals), *words]
        clues += [
            Clue("starter", text, 0, 0, calibration.starter * one) for text, one in shares if one
        ]
    return calibration.offset, sorted(clues, key=lambda clue: -abs(clue.weight))
