"""One message as the site's model sees it, and as each person's own lessons change that."""

from collections.abc import Iterable

from msgspec import Struct

from spamd.config import Costs
from spamd.mail.excerpt import Excerpt
from spamd.model import scorer
from spamd.model.model import Model
from spamd.model.precedents import Likeness, Precedent, owner_key
from spamd.model.scorer import Profile, Sums
from spamd.model.verdict import Ruling, rule, tag_threshold
from spamd.tokens.hashing import Tokens
from spamd.tokens.tokeniser import tokenise

_LEAN, _LEAN_MESSAGES = 1.0, 10
_PRECEDENT_MARGIN = 1.0  # in log odds, beyond the line that a precedent carries a message over


class Finding(Struct, gc=False):
    ruling: Ruling
    sums: Sums
    precedent: Precedent | None = None  # only if it changed the odds


class View:
    def __init__(self, model: Model, excerpt: Excerpt, tokens: Tokens | None = None) -> None:
        self.model, self.excerpt = model, excerpt
        self.tokens = tokens or tokenise(excerpt, model.salt)
        self.profile = Profile(self.tokens.places)
        self.likeness = Likeness(excerpt, self.tokens, model.salt)
        self.slots = model.table.find(self.tokens.keys)
        self.sums = model.table.read(self.slots)
        self.score = self.profile.score(self.sums, *model.learned)

    def find(
        self,
        names: Iterable[str],
        costs: Costs,
        time: float,
        refusable: bool = False,
        standing: Precedent | None = None,
    ) -> Finding:
        """The verdict for the person who goes by these names; with none, for anyone."""
        model, sums, score = self.model, self.sums, self.score
        if not model.trained:
            # No verdict; the odds only lean towards the one class that has been seen.
            ham, spam = model.learned
            lean = _LEAN * (spam - ham) / (spam + ham + _LEAN_MESSAGES)
            return Finding(Ruling(log_odds=score + lean, unscored="untrained"), sums)
        users = []
        for name in names:
            spam, ham, private, _ = model.table.row(owner := owner_key(model.salt, name))
            if spam or ham:
                users.append(name)
            if private:
                sums = scorer.overlay(sums, model.table.look_up(self.tokens.keys ^ owner))
        if sums is not self.sums:
            score = self.profile.score(sums, *model.learned)
        log_odds = model.calibration.log_odds(score)
        threshold = tag_threshold(costs)
        suspect = log_odds > threshold
        if precedent := standing or self.likeness.precedent(model.table, users, time, suspect):
            settled = _settle(log_odds, precedent, threshold)
            if settled != log_odds:
                return Finding(rule(settled, costs), sums, precedent)
        refusable = refusable and min(score, self.score) > model.refusal_floor
        return Finding(rule(log_odds, costs, refusable), sums)


def _settle(log_odds: float, precedent: Precedent, threshold: float) -> float:
    if precedent.is_spam:
        return max(log_odds, threshold + _PRECEDENT_MARGIN)
    return min(log_odds, min(threshold, 0) - _PRECEDENT_MARGIN)
