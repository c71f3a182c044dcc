"""One message as the starter and the site see it, and as one person's labels change that."""

from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from spamd.checks.signals import signals_of
from spamd.decision import Reason
from spamd.mail.excerpt import Excerpt
from spamd.model import scorer
from spamd.model.calibration import SITE_ALONE, Calibration, Scores
from spamd.model.model import Model
from spamd.model.overrides import OverrideKeys, owner_key
from spamd.model.scorer import FeatureWeights, Sums
from spamd.model.starter.starter import shipped
from spamd.tokens.hashing import Tokens
from spamd.tokens.tokeniser import tokenise


class Prediction(Struct, gc=False):
    log_odds: float
    sums: Sums
    scores: Scores
    refusable: bool = False  # it scores far above any good mail so far
    users: list[str] = []  # the names under which this person has given labels


class ScoredMessage:
    def __init__(
        self,
        model: Model,
        excerpt: Excerpt,
        starter: bool = True,
        signals: list[str] | None = None,
        tokens: Tokens | None = None,
    ) -> None:
        self.model, self.excerpt = model, excerpt
        self.signals = signals_of(excerpt) if signals is None else signals
        self.tokens = tokens or tokenise(excerpt, model.salt, self.signals)
        self.weights = FeatureWeights(self.tokens.places)
        self.override_keys = OverrideKeys(model, excerpt, self.tokens)
        self.starter = shipped() if starter else None
        self._starter_score = self.starter.log_odds(excerpt, self.signals) if self.starter else 0.0
        self.look_up(model)

    @classmethod
    def of_each(cls, model: Model, excerpts: list[Excerpt], starter: bool) -> list[Self]:
        """A stage at a time, which keeps each stage's code in the processor's cache."""
        checked = [(one, signals_of(one)) for one in excerpts]
        cut = [(one, signals, tokenise(one, model.salt, signals)) for one, signals in checked]
        return [cls(model, one, starter, signals, tokens) for one, signals, tokens in cut]

    def look_up(self, model: Model) -> None:
        """Again, after the model has changed."""
        self.model, self.slots = model, model.table.find(self.tokens.keys)
        self.override_keys.table = model.table
        self.sums = model.table.read(self.slots)
        self.scores = self.scores_with(self.sums)

    @property
    def has_verdict(self) -> bool:
        return bool(self.starter) or self.model.trained

    @property
    def calibration(self) -> Calibration:
        return self.model.calibration if self.starter else SITE_ALONE

    def predict(self, names: Iterable[str]) -> Prediction:
        """For the person who goes by these names; with none, for anyone."""
        model, sums, users = self.model, self.sums, []
        for name in names:
            spam, ham, private, _ = model.table.row(owner := owner_key(model.salt, name))
            if spam or ham:
                users.append(name)
            if private:
                sums = scorer.overlay(sums, model.table.look_up(self.tokens.keys ^ owner))
        scores = self.scores if sums is self.sums else self.scores_with(sums)
        refusable = min(scores.site, self.scores.site) > model.refusal_floor
        log_odds = self.calibration.log_odds(scores) * self.has_verdict
        return Prediction(log_odds, sums, scores, refusable, users)

    def override(self, prediction: Prediction, threshold: float, now: float) -> Reason | None:
        return self.override_keys.override(prediction.users, now, prediction.log_odds, threshold)

    def scores_with(self, sums: Sums) -> Scores:
        site = self.weights.score(sums, *self.model.learned)
        return Scores.of(
            self._starter_score, site if self.model.trained else site._replace(score=0.0)
        )
