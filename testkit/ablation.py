"""The filter with one part taken out, to show what that part earns."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from msgspec.structs import replace

from spamd.evaluation.feedback import Feedback
from spamd.model import scorer
from spamd.model.calibration import Calibration
from spamd.tokens import tokeniser
from spamd.tokens.feature_text import Family, FeatureText

# For each part of the scorer, the module constants that switch it off. A constant that is gone
# stops the run. One that other modules import by name has to be listed for each of them.
SCORER_PARTS: dict[str, dict[str, object]] = {
    "counts": {"spamd.model.scorer._BAYES": 0},
    "surprise": {"spamd.model.scorer._SURPRISE": 0},
    "revisiting": {
        "spamd.model.learner._REVISITS": 0,
        "spamd.model.learner._REVISITS_AFTER_A_MISTAKE": 0,
    },
    "family-weights": {"spamd.model.scorer._WEIGHTS": [1] * len(scorer._WEIGHTS)},
    "family-damping": {"spamd.model.scorer._FAMILY_REACH": 1e6},
    "nearness": {"spamd.model.scorer._NEARNESS": [1] * len(scorer._NEARNESS)},
    "opening": {"spamd.model.scorer._PLAIN_OPENING": [1e6] * len(scorer._PLAIN_OPENING)},
    "known-share": {"spamd.model.scorer._KNOWN_POWER": 0},
    "calibration": {"spamd.training.model_updater.calibrate": lambda _: Calibration()},
    "label-doubt": {
        "spamd.model.learner._HARMLESS_NOISE": 1,
        "spamd.model.learner._MAILBOX_NOISE": 0,
    },
    "starter": {"spamd.model.starter.starter.Starter.log_odds": lambda *_: 0.0},
    "presuming": {"spamd.model.presuming._ENOUGH": 0},
    "overrides": {"spamd.model.overrides.OverrideKeys.override": lambda *_: None},
}
# Some parts are there for conditions that clean mail with true labels does not show.
FOR_FEEDBACK = {
    "presuming": Feedback.ERRORS,
    "calibration": Feedback.ERRORS,
    "label-doubt": Feedback.NOISY,
}
FOR_PADDING = ("nearness", "opening")
FAMILIES = {family.name.lower(): family for family in Family}
PARTS = [*FAMILIES, *SCORER_PARTS]


@contextmanager
def without(part: str) -> Iterator[None]:
    """The empty name takes nothing out."""
    with ExitStack() as patches:
        for name, value in _patches(part).items():
            patches.enter_context(patch(name, value))
        yield


def _patches(part: str) -> dict[str, object]:
    if part not in FAMILIES:
        return SCORER_PARTS[part] if part else {}
    family, every_feature = FAMILIES[part], tokeniser._features

    def other_features(*given: object) -> list[FeatureText]:
        """Pairs are cut from the text of their words, and so go when the words do."""
        return [
            replace(feature, pairs=None) if feature.pairs is family else feature
            for feature in every_feature(*given)
            if feature.family is not family
        ]

    return {"spamd.tokens.tokeniser._features": other_features}
