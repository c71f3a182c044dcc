"""A verdict taken apart into what each token gave to it."""

from msgspec import Struct
from msgspec.structs import replace

from spamd.checks.descriptions import describe
from spamd.mail.excerpt import Attachment, Excerpt
from spamd.mail.links import targets_of
from spamd.model.scored_message import Prediction, ScoredMessage
from spamd.model.starter.words import spell_words
from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import FAMILIES, spell_features
from spamd.tokens.links import link_features
from spamd.tokens.text import text_features
from spamd.tokens.tokeniser import spell


class Clue(Struct, gc=False):
    family: str
    text: str  # from the mail: escape it before showing it
    spam: int
    ham: int
    weight: float  # its share of the log odds
    attachment: str = ""  # the file that it was found in, if the message itself lacks it
    signal: str = ""  # its code, if it is one


def gather_clues(scored: ScoredMessage, prediction: Prediction) -> tuple[float, list[Clue]]:
    """The log odds of a message with no known token, and the known tokens, strongest first."""
    model, (keys, places) = scored.model, scored.tokens
    calibration, scores = scored.calibration, prediction.scores
    share = calibration.site + calibration.familiar * scores.familiar / (scores.site or 1)
    weights = share * model.trained * scored.weights.weigh(prediction.sums, *model.learned)
    spellings = spell(scored.excerpt, model.salt)
    clues, found_in = [], _attachments_by_spelling(scored.excerpt)
    for key, place, sums, weight in zip(
        keys.tolist(), places, prediction.sums.tolist(), weights.tolist(), strict=True
    ):
        if (sums[0] or sums[1]) and share:
            label, text = spellings[key]
            file = found_in.get((label, text), "")
            family = Family(place % FAMILIES).name.lower()
            code = text if family == "sender" and not label else ""
            text = f"{label}: {text}" if label else describe(text) if code else text
            clues.append(Clue(family, text, sums[0], sums[1], weight, file, code))
    if resemblance := calibration.resemblance * scores.resemblance:
        clues.append(
            Clue("resemblance", "much of it has been seen in spam alone", 0, 0, resemblance)
        )
    if scored.starter:
        signals, words = scored.starter.shares(scored.excerpt, scored.signals)
        weight = calibration.starter
        clues += [
            Clue("starter", describe(code), 0, 0, weight * one, signal=code)
            for code, one in signals
            if one
        ]
        clues += [
            Clue("starter", text, 0, 0, weight * one, found_in.get(("", text), ""))
            for text, one in words
            if one
        ]
    return calibration.offset, sorted(clues, key=lambda clue: -abs(clue.weight))


def _attachments_by_spelling(excerpt: Excerpt) -> dict[tuple[str, str], str]:
    """For each token that only an attachment gives, that file's name."""
    telling = [one for one in excerpt.attachments if one.text or one.links]
    if not telling:
        return {}
    attached = {link.target for one in telling for link in one.links}
    links = [link for link in excerpt.links if link.target not in attached]

    def spellings(files: list[Attachment]) -> set[tuple[str, str]]:
        more = [link for one in files for link in one.links]
        part = replace(excerpt, attachments=files, links=links + more)
        features = [*text_features(part), *link_features(part, targets_of(part))]
        return {*spell_features(features, 0).values(), *(("", word) for word in spell_words(part))}

    own = spellings([])
    return {
        spelling: file.name or f"an attached {file.kind} file"
        for file in reversed(telling)
        for spelling in spellings([file]) - own
    }
