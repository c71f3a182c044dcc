"""Puts labels into a model, takes them out, and goes back over earlier ones.

Going back is what makes the order of learning unimportant: a message is taken out, scored by all
the others, and put back with the step that it needs now.
"""

import time
from collections.abc import Callable
from operator import attrgetter
from random import Random

import numpy as np
from msgspec.structs import replace

from spamd.config import Costs
from spamd.mail.excerpt import Excerpt
from spamd.model import scorer
from spamd.model.calibration import Scored
from spamd.model.model import Model
from spamd.model.precedents import SITE, owner_key
from spamd.model.reputation import reputation_keys
from spamd.model.scorer import Profile, Sums
from spamd.model.sharing import is_doubted, only_swell_a_crowd, scope_in_a_crowd, scopes_of
from spamd.model.steps import Basis, Opinion, Scope, Step, Steps
from spamd.model.table import Slots
from spamd.model.tally import Tally
from spamd.model.verdict import tag_threshold
from spamd.model.view import View
from spamd.tokens.hashing import Keys
from spamd.tokens.tokeniser import tokenise

PRIVATE_MESSAGES = 500  # for each user; the oldest then count only as precedents

_REVISITS, _REVISITS_AFTER_A_MISTAKE = 1, 8
_CANDIDATES = 5  # for each revisit; the one with the largest step has most to gain
_LEAST_CHANGE = scorer.STEP_UNIT // 100  # of a step, that is worth writing
_PRIVATE_SPAM_CREDIT = 0.6  # few good messages stand against it among one person's lessons
_SHED_CANDIDATES = 8
_KEPT_ANYWAY = 100
_PRIVATE_SHARE = 0.25  # in a full model, the private lessons for each shared one
_TOKENS_FOR_A_SKETCH = 300  # of a full model's; one takes up to some 70


class Learner:
    def __init__(
        self, model: Model, steps: list[Step], excerpt_of: Callable[[int], Excerpt]
    ) -> None:
        """The model must hold exactly these steps, which are given oldest first."""
        self.tally = Tally(model)
        self.steps = Steps(steps)
        self._excerpt_of = excerpt_of
        self._lots = Random(len(steps))

    @property
    def model(self) -> Model:
        return self.tally.model

    def hold(self, message: int, opinions: list[Opinion], delivered: Scored | None = None) -> None:
        """Make the model hold just these opinions of a message, which are given oldest first."""
        held = self.steps.by_message.get(message, [])
        before = {step.opinion for step in held}
        newcomers = [opinion for opinion in opinions if opinion not in before]
        withdrawn = before.difference(opinions)
        if not newcomers and not withdrawn:
            return
        users = dict.fromkeys(opinion.user for opinion in (*opinions, *withdrawn))
        trusted = list(filter(self.steps.trusted, users))
        if not withdrawn and only_swell_a_crowd(newcomers, held):
            self._join(held[0], newcomers)
        else:
            self._place(message, opinions, delivered)
        for user in trusted:
            if not self.steps.trusted(user):
                self._unshare(user)

    def shed(self, most_tokens: int) -> bool:
        """If the model is over its size, let go of a message that teaches it next to nothing.

        Private lessons beyond their share go first, from whoever has most, as do the sketches
        of corrections that it has already let go of.
        """
        if self.model.figures["tokens"] <= most_tokens:
            return False
        if len(sketched := self.steps.sketched) * _TOKENS_FOR_A_SKETCH > most_tokens:
            self._reduce_to_precedent(next(iter(sketched.values())), Scope.FADED)
            return True
        (ham, spam), private = self.model.learned, self.steps.private.values()
        if sum(map(len, private)) > _PRIVATE_SHARE * (ham + spam):
            self._reduce_to_precedent(next(iter(max(private, key=len).values())))
            return True
        if ham + spam <= _KEPT_ANYWAY:
            return False
        self._reduce_to_precedent(
            min(
                self.steps.shared_by_lot(self._lots, _SHED_CANDIDATES),
                key=lambda step: (step.size + 1) / (spam if step.opinion.is_spam else ham) ** 3,
            )
        )
        return True

    def _unshare(self, user: str) -> None:
        shared = [s for s in self.steps if s.opinion.user == user and s.scope is Scope.SHARED]
        for step in shared:
            held = self.steps.by_message[step.message]
            self._place(step.message, [one.opinion for one in held], None)

    def _place(self, message: int, opinions: list[Opinion], first: Scored | None) -> None:
        excerpt = self._excerpt_of(message)
        view = View(self.model, excerpt)
        earlier = list(self.steps.by_message.get(message, ()))
        # Asked first: without this message's label, its giver may have too few to be judged by.
        trusted = {opinion.user for opinion in opinions if self.steps.trusted(opinion.user)}
        for step in earlier:
            self._leave(step, view)
            if step.first_score is not None:
                first = Scored(step.time, step.first_score, step.first_tagged)
        if earlier:
            view = View(self.model, excerpt)
        calibration, trained = self.model.calibration, self.model.trained
        tagged = calibration.log_odds(view.score) > tag_threshold(Costs())
        when, score, tagged, _ = first or Scored(time.time(), view.score, tagged)
        doubts = {step.opinion: step.doubted for step in earlier}
        added, scopes = [], scopes_of(opinions, trusted, view, self.steps)
        for opinion, scope in zip(opinions, scopes, strict=True):
            doubted = doubts.get(opinion, is_doubted(opinion, view))
            first_score = score if first or trained else None
            added.append(Step(message, opinion, scope, 0, doubted, first_score, tagged, when))
        # The shared step first: a private one has to outweigh it.
        for step in sorted(added, key=attrgetter("scope"), reverse=True):
            self._enter(step, view)
        self._settle(added)

    def _join(self, earlier: Step, opinions: list[Opinion]) -> None:
        """Placing them all again would take time by the square of their number."""
        view = View(self.model, self._excerpt_of(earlier.message))
        added = [
            replace(
                earlier,
                opinion=opinion,
                scope=scope_in_a_crowd(opinion, view, self.steps),
                size=0,
                doubted=is_doubted(opinion, view),
            )
            for opinion in opinions
        ]
        for step in added:
            self._enter(step, view)
        self._settle(added)

    def _settle(self, added: list[Step]) -> None:
        for step in added:
            if step.scope > Scope.NOBODY:
                self._go_back(step)
            if len(private := self.steps.private.get(step.opinion.user, {})) > PRIVATE_MESSAGES:
                self._reduce_to_precedent(next(iter(private.values())))

    def _enter(self, step: Step, view: View) -> None:
        self._file(step, view, 1)
        if step.scope > Scope.NOBODY:
            slots = self._claim(step, view)
            if step.scope is Scope.SHARED:
                step.size = self._size(step, view.score)
            else:
                others = self.model.table.read(slots)
                step.size = self._size(step, self._score(step, slots, others, view.profile))
            self.tally.add(slots, self._imprint(step, view.profile))
            self.tally.keep_footprint((step.message, self._owner(step)), slots, view.profile)
        self._count(step, 1)
        self.steps.add(step)

    def _leave(self, step: Step, view: View) -> None:
        self._file(step, view, -1)
        if step.scope > Scope.NOBODY:
            slots = self._claim(step, view)
            self.tally.add(slots, -self._imprint(step, view.profile))
            self.tally.drop_footprint((step.message, self._owner(step)))
        self._count(step, -1)
        self.steps.remove(step)

    def _claim(self, step: Step, view: View) -> Slots:
        if step.scope is Scope.SHARED:
            return self.tally.claim(view.tokens.keys, view)
        return self.tally.claim(view.tokens.keys ^ self._owner(step))

    def _file(self, step: Step, view: View, sign: int) -> None:
        """Count a label in or out of its precedents, and of its user's row."""
        opinion, keys = step.opinion, []
        if opinion.user != SITE:
            keys.append(owner_key(self.model.salt, opinion.user))
        if opinion.basis >= Basis.FOUND:
            firm = opinion.basis >= Basis.TOLD
            # It may be a slip in a long batch, and would bind everyone.
            slip = step.doubted and opinion.user == SITE and opinion.basis is Basis.TOLD
            period, faded = 0 if slip else opinion.period, step.scope is Scope.FADED
            for user in {opinion.user, SITE if step.scope is Scope.SHARED else opinion.user}:
                keys += view.likeness.keys(user, opinion.is_spam, firm, period, faded)
        keys += reputation_keys(view.excerpt, self.model.salt, opinion, step.scope is Scope.SHARED)
        change = np.zeros((len(keys), 4), np.int32)
        change[:, 0 if opinion.is_spam else 1] = sign
        change[:1, 2] = sign * (step.scope is Scope.OWN)
        self.tally.add(self.tally.claim(np.array(keys, np.int64)), change)

    def _count(self, step: Step, sign: int) -> None:
        if step.scope is Scope.SHARED:
            self.model.figures["spam" if step.opinion.is_spam else "ham"] += sign

    def _reduce_to_precedent(self, step: Step, scope: Scope = Scope.NOBODY) -> None:
        view = View(self.model, self._excerpt_of(step.message))
        self._leave(step, view)
        self._enter(replace(step, scope=scope, size=0), view)

    def _go_back(self, step: Step) -> None:
        surprise = min(1, step.size / scorer.STEP_UNIT)
        for _ in range(int(_REVISITS + _REVISITS_AFTER_A_MISTAKE * surprise)):
            candidates = self.steps.beside(step, self._lots, _CANDIDATES)
            self._revisit(max(candidates, key=attrgetter("size")))

    def _revisit(self, step: Step) -> None:
        """The sums are changed in a copy, so that readers never see the message missing."""
        name = step.message, self._owner(step)
        if not (footprint := self.tally.footprint(name)):
            keys, places = tokenise(self._excerpt_of(step.message), self.model.salt)
            found = self.model.table.find(keys ^ self._owner(step))
            footprint = self.tally.keep_footprint(name, found, Profile(places))
        slots, profile = footprint
        others, before = self.model.table.read(slots), self._imprint(step, profile)
        others -= before
        size = self._size(step, self._score(step, slots, others, profile))
        if abs(size - step.size) > _LEAST_CHANGE:
            step.size = size
            self.tally.add(slots, self._imprint(step, profile) - before)
            self.steps.changed.add(step.message)

    def _score(self, step: Step, slots: Slots, sums: Sums, profile: Profile) -> float:
        if step.scope is Scope.OWN:
            shared: Keys = self.model.table.keys.take(slots) ^ self._owner(step)
            sums = scorer.overlay(self.model.table.look_up(shared), sums)
        return profile.score(sums, *self.model.learned)

    def _size(self, step: Step, score: float) -> int:
        is_spam = step.opinion.is_spam
        if step.scope is Scope.OWN:
            credit = _PRIVATE_SPAM_CREDIT if is_spam else 1.0
        else:
            credit = self.model.calibration.credit(score, is_spam)
        return scorer.step_for(score, is_spam, *self.model.learned, credit)

    def _owner(self, step: Step) -> int:
        return owner_key(self.model.salt, step.opinion.user) if step.scope is Scope.OWN else 0

    @staticmethod
    def _imprint(step: Step, profile: Profile) -> Sums:
        return profile.imprint(step.opinion.is_spam, step.size)
