"""One message as the site's model sees it, and as each person's own labels change that."""

import time
from collections.abc import Iterable

from msgspec import Struct

from spamd.decision import Reason
from spamd.mail.excerpt import Excerpt
from spamd.model import scorer
from spamd.model.model import Model
from spamd.model.overrides import SAY_SPAM, OverrideKeys, overridden, owner_key
from spamd.model.scorer import FeatureWeights, Sums
from spamd.tokens.hashing import Tokens
from spamd.tokens.tokeniser import tokenise

_LEAN, _LEAN_MESSAGES = 1.0, 10


class Prediction(Struct, gc=False):
    log_odds: float
    sums: Sums
    refusable: bool = False  # it scores far above any good mail so far
    users: list[str] = []  # the names under which this person has given labels


class ScoredMessage:
    def __init__(self, model: Model, excerpt: Excerpt, tokens: Tokens | None = None) -> None:
        self.model, self.excerpt = model, excerpt
        self.tokens = tokens or tokenise(excerpt, model.salt)
        self.profile = FeatureWeights(self.tokens.places)
        self.override_keys = OverrideKeys(excerpt, self.tokens, model.salt)
        self.slots = model.table.find(self.tokens.keys)
        self.sums = model.table.read(self.slots)
        self.score = self.profile.score(self.sums, *model.learned)

    def predict(self, names: Iterable[str]) -> Prediction:
        """For the person who goes by these names; with none, for anyone."""
        model, sums, score = self.model, self.sums, self.score
        if not model.trained:
            # No verdict; the odds only lean towards the one class that has been seen.
            ham, spam = model.learned
            lean = _LEAN * (spam - ham) / (spam + ham + _LEAN_MESSAGES)
            return Prediction(score + lean, sums)
        users = []
        for name in names:
            spam, ham, private, _ = model.table.row(owner := owner_key(model.salt, name))
            if spam or ham:
                users.append(name)
            if private:
                sums = scorer.overlay(sums, model.table.look_up(self.tokens.keys ^ owner))
        if sums is not self.sums:
            score = self.profile.score(sums, *model.learned)
        refusable = min(score, self.score) > model.refusal_floor
        return Prediction(model.calibration.log_odds(score), sums, refusable, users)

    def override(self, prediction: Prediction, threshold: float, now: float) -> Reason | None:
        suspect = prediction.log_odds > threshold
        return self.override_keys.override(self.model.table, prediction.users, now, suspect)

    def log_odds(self, names: Iterable[str], threshold: float) -> float:
        """With any override."""
        prediction = self.predict(names)
        if self.model.trained and (reason := self.override(prediction, threshold, time.time())):
            return overridden(prediction.log_odds, reason in SAY_SPAM, threshold)
        return prediction.log_odds
