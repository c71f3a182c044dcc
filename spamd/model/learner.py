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
from spamd.model.calibration import HoldoutScore
from spamd.model.counts import TokenCounts
from spamd.model.model import Model
from spamd.model.overrides import SITE, owner_key
from spamd.model.reputation import reputation_keys
from spamd.model.scored_message import ScoredMessage
from spamd.model.scorer import FeatureWeights, Sums
from spamd.model.sharing import is_doubted, only_swell_a_crowd, scope_in_a_crowd, scopes_of
from spamd.model.table import Slots
from spamd.model.updates import Basis, Scope, Update, Updates, UserLabel
from spamd.tokens.hashing import Keys
from spamd.tokens.tokeniser import tokenise

PRIVATE_MESSAGES = 500  # for each user; the oldest then count only as overrides

_REVISITS, _REVISITS_AFTER_A_MISTAKE = 1, 8
_CANDIDATES = 5  # for each revisit; the one with the largest step has most to gain
_LEAST_CHANGE = scorer.STEP_UNIT // 100  # of a step, that is worth writing
_PRIVATE_SPAM_CREDIT = 0.6  # few good messages stand against it among one person's labels
_EVICTION_CANDIDATES = 8
_KEPT_ANYWAY = 100
_PRIVATE_SHARE = 0.25  # in a full model, the private labels for each shared one
_TOKENS_FOR_A_SKETCH = 300  # of a full model's; one takes up to some 70


class Learner:
    def __init__(
        self, model: Model, updates: list[Update], excerpt_of: Callable[[int], Excerpt]
    ) -> None:
        """The model must hold exactly these steps, which are given oldest first."""
        self.counts = TokenCounts(model)
        self.updates = Updates(updates)
        self._excerpt_of = excerpt_of
        self._rng = Random(len(updates))

    @property
    def model(self) -> Model:
        return self.counts.model

    def hold(
        self, message: int, labels: list[UserLabel], delivered: HoldoutScore | None = None
    ) -> None:
        """Make the model hold just these opinions of a message, which are given oldest first."""
        held = self.updates.by_message.get(message, [])
        before = {update.label for update in held}
        newcomers = [label for label in labels if label not in before]
        withdrawn = before.difference(labels)
        if not newcomers and not withdrawn:
            return
        users = dict.fromkeys(label.user for label in (*labels, *withdrawn))
        trusted = list(filter(self.updates.trusted, users))
        if not withdrawn and only_swell_a_crowd(newcomers, held):
            self._join(held[0], newcomers)
        else:
            self._place(message, labels, delivered)
        for user in trusted:
            if not self.updates.trusted(user):
                self._unshare(user)

    def evict(self, most_tokens: int) -> bool:
        """If the model is over its size, let go of a message that teaches it next to nothing.

        Private labels beyond their share go first, from whoever has most, as do the sketches
        of corrections that it has already let go of.
        """
        if self.model.figures["tokens"] <= most_tokens:
            return False
        if len(sketched := self.updates.sketched) * _TOKENS_FOR_A_SKETCH > most_tokens:
            self._reduce_to_override(next(iter(sketched.values())), Scope.FADED)
            return True
        (ham, spam), private = self.model.learned, self.updates.private.values()
        if sum(map(len, private)) > _PRIVATE_SHARE * (ham + spam):
            self._reduce_to_override(next(iter(max(private, key=len).values())))
            return True
        if ham + spam <= _KEPT_ANYWAY:
            return False
        self._reduce_to_override(
            min(
                self.updates.sample_shared(self._rng, _EVICTION_CANDIDATES),
                key=lambda update: (update.size + 1) / (spam if update.label.is_spam else ham) ** 3,
            )
        )
        return True

    def _unshare(self, user: str) -> None:
        shared = [s for s in self.updates if s.label.user == user and s.scope is Scope.SHARED]
        for update in shared:
            held = self.updates.by_message[update.message]
            self._place(update.message, [one.label for one in held], None)

    def _place(self, message: int, labels: list[UserLabel], first: HoldoutScore | None) -> None:
        excerpt = self._excerpt_of(message)
        scored = ScoredMessage(self.model, excerpt)
        earlier = list(self.updates.by_message.get(message, ()))
        # Asked first: without this message's label, its giver may have too few to be judged by.
        trusted = {label.user for label in labels if self.updates.trusted(label.user)}
        for update in earlier:
            self._leave(update, scored)
            if update.first_score is not None:
                first = HoldoutScore(update.time, update.first_score, update.first_tagged)
        if earlier:
            scored = ScoredMessage(self.model, excerpt)
        calibration, trained = self.model.calibration, self.model.trained
        tagged = calibration.log_odds(scored.score) > Costs().tag_threshold
        when, score, tagged, _ = first or HoldoutScore(time.time(), scored.score, tagged)
        doubts = {update.label: update.doubted for update in earlier}
        added, scopes = [], scopes_of(labels, trusted, scored, self.updates)
        for label, scope in zip(labels, scopes, strict=True):
            doubted = doubts.get(label, is_doubted(label, scored))
            first_score = score if first or trained else None
            added.append(Update(message, label, scope, 0, doubted, first_score, tagged, when))
        # The shared step first: a private one has to outweigh it.
        for update in sorted(added, key=attrgetter("scope"), reverse=True):
            self._enter(update, scored)
        self._settle(added)

    def _join(self, earlier: Update, labels: list[UserLabel]) -> None:
        """Placing them all again would take time by the square of their number."""
        scored = ScoredMessage(self.model, self._excerpt_of(earlier.message))
        added = [
            replace(
                earlier,
                label=label,
                scope=scope_in_a_crowd(label, scored, self.updates),
                size=0,
                doubted=is_doubted(label, scored),
            )
            for label in labels
        ]
        for update in added:
            self._enter(update, scored)
        self._settle(added)

    def _settle(self, added: list[Update]) -> None:
        for update in added:
            if update.scope > Scope.NOBODY:
                self._go_back(update)
            if len(private := self.updates.private.get(update.label.user, {})) > PRIVATE_MESSAGES:
                self._reduce_to_override(next(iter(private.values())))

    def _enter(self, update: Update, scored: ScoredMessage) -> None:
        self._file(update, scored, 1)
        if update.scope > Scope.NOBODY:
            slots = self._claim(update, scored)
            if update.scope is Scope.SHARED:
                update.size = self._size(update, scored.score)
            else:
                others = self.model.table.read(slots)
                update.size = self._size(update, self._score(update, slots, others, scored.profile))
            self.counts.add(slots, self._imprint(update, scored.profile))
            self.counts.keep_footprint((update.message, self._owner(update)), slots, scored.profile)
        self._count(update, 1)
        self.updates.add(update)

    def _leave(self, update: Update, scored: ScoredMessage) -> None:
        self._file(update, scored, -1)
        if update.scope > Scope.NOBODY:
            slots = self._claim(update, scored)
            self.counts.add(slots, -self._imprint(update, scored.profile))
            self.counts.drop_footprint((update.message, self._owner(update)))
        self._count(update, -1)
        self.updates.remove(update)

    def _claim(self, update: Update, scored: ScoredMessage) -> Slots:
        if update.scope is Scope.SHARED:
            return self.counts.claim(scored.tokens.keys, scored)
        return self.counts.claim(scored.tokens.keys ^ self._owner(update))

    def _file(self, update: Update, scored: ScoredMessage, sign: int) -> None:
        """Count a label in or out of its overrides, and of its user's row."""
        label, keys = update.label, []
        if label.user != SITE:
            keys.append(owner_key(self.model.salt, label.user))
        if label.basis >= Basis.FOUND:
            firm = label.basis >= Basis.TOLD
            # It may be a slip in a long batch, and would bind everyone.
            slip = update.doubted and label.user == SITE and label.basis is Basis.TOLD
            period, faded = 0 if slip else label.period, update.scope is Scope.FADED
            for user in {label.user, SITE if update.scope is Scope.SHARED else label.user}:
                keys += scored.override_keys.keys(user, label.is_spam, firm, period, faded)
        keys += reputation_keys(
            scored.excerpt, self.model.salt, label, update.scope is Scope.SHARED
        )
        change = np.zeros((len(keys), 4), np.int32)
        change[:, 0 if label.is_spam else 1] = sign
        change[:1, 2] = sign * (update.scope is Scope.OWN)
        self.counts.add(self.counts.claim(np.array(keys, np.int64)), change)

    def _count(self, update: Update, sign: int) -> None:
        if update.scope is Scope.SHARED:
            self.model.figures["spam" if update.label.is_spam else "ham"] += sign

    def _reduce_to_override(self, update: Update, scope: Scope = Scope.NOBODY) -> None:
        scored = ScoredMessage(self.model, self._excerpt_of(update.message))
        self._leave(update, scored)
        self._enter(replace(update, scope=scope, size=0), scored)

    def _go_back(self, update: Update) -> None:
        surprise = min(1, update.size / scorer.STEP_UNIT)
        for _ in range(int(_REVISITS + _REVISITS_AFTER_A_MISTAKE * surprise)):
            candidates = self.updates.beside(update, self._rng, _CANDIDATES)
            self._revisit(max(candidates, key=attrgetter("size")))

    def _revisit(self, update: Update) -> None:
        """The sums are changed in a copy, so that readers never see the message missing."""
        name = update.message, self._owner(update)
        if not (footprint := self.counts.footprint(name)):
            keys, places = tokenise(self._excerpt_of(update.message), self.model.salt)
            found = self.model.table.find(keys ^ self._owner(update))
            footprint = self.counts.keep_footprint(name, found, FeatureWeights(places))
        slots, profile = footprint
        others, before = self.model.table.read(slots), self._imprint(update, profile)
        others -= before
        size = self._size(update, self._score(update, slots, others, profile))
        if abs(size - update.size) > _LEAST_CHANGE:
            update.size = size
            self.counts.add(slots, self._imprint(update, profile) - before)
            self.updates.changed.add(update.message)

    def _score(self, update: Update, slots: Slots, sums: Sums, profile: FeatureWeights) -> float:
        if update.scope is Scope.OWN:
            shared: Keys = self.model.table.keys.take(slots) ^ self._owner(update)
            sums = scorer.overlay(self.model.table.look_up(shared), sums)
        return profile.score(sums, *self.model.learned)

    def _size(self, update: Update, score: float) -> int:
        is_spam = update.label.is_spam
        if update.scope is Scope.OWN:
            credit = _PRIVATE_SPAM_CREDIT if is_spam else 1.0
        else:
            credit = self.model.calibration.credit(score, is_spam)
        return scorer.step_for(score, is_spam, *self.model.learned, credit)

    def _owner(self, update: Update) -> int:
        return owner_key(self.model.salt, update.label.user) if update.scope is Scope.OWN else 0

    @staticmethod
    def _imprint(update: Update, profile: FeatureWeights) -> Sums:
        return profile.imprint(update.label.is_spam, update.size)
