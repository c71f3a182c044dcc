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

from spamd.mail.excerpt import Excerpt
from spamd.model import scorer
from spamd.model.calibration import belief_in
from spamd.model.counts import Footprint, TokenCounts
from spamd.model.labels import SITE, Basis, UserLabel
from spamd.model.model import Model
from spamd.model.overrides import owner_key, sender_row
from spamd.model.reputation import reputation_keys
from spamd.model.scored_message import ScoredMessage
from spamd.model.scorer import FeatureWeights, Sums
from spamd.model.sharing import is_doubted, scopes_of
from spamd.model.table import Slots
from spamd.model.updates import Revisit, Scope, Update, Updates
from spamd.tokens.hashing import Keys
from spamd.tokens.tokeniser import tokenise

PRIVATE_MESSAGES = 500  # for each user; the oldest then count only as overrides

_REVISITS, _REVISITS_AFTER_A_MISTAKE = 1, 8
_CANDIDATES = 5  # for each revisit; the one with the largest step has most to gain
_LEAST_CHANGE = scorer.STEP_UNIT // 100  # of a step, that is worth writing
_PRIVATE_SPAM_CREDIT = 0.6  # few good messages stand against it among one person's labels
_HARMLESS_NOISE = 0.005
_MAILBOX_NOISE = 0.01  # the share of wrong labels that a mailbox is taken to have
_EVICTION_CANDIDATES = 8
_KEPT_ANYWAY = 100
_PRIVATE_SHARE = 0.25  # in a full model, the private labels for each shared one


class Learner:
    def __init__(
        self, model: Model, updates: list[Update], excerpt_of: Callable[[int], Excerpt]
    ) -> None:
        """The model must hold exactly these updates, which are given oldest first."""
        self.counts = TokenCounts(model)
        self.updates = Updates(updates)
        self._excerpt_of = excerpt_of
        self._rng = Random(len(updates))

    @property
    def model(self) -> Model:
        return self.counts.model

    def hold(
        self, message: int, labels: list[UserLabel], arrival_score: float | None = None
    ) -> None:
        """Make the model hold just these labels of a message, which are given oldest first."""
        before = {update.label for update in self.updates.by_message.get(message, ())}
        if before == set(labels):
            return
        trusted = list(filter(self.updates.trusted, {label.user for label in (*labels, *before)}))
        self._place(message, labels, arrival_score)
        for user in sorted(trusted):
            if not self.updates.trusted(user):
                self._unshare(user)

    def evict(self, most_tokens: int) -> bool:
        """If the model is over its size, take out a message that it learns next to nothing from.

        Private labels beyond their share go first, from whoever has most.
        """
        if self.model.figures["tokens"] <= most_tokens:
            return False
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
        heard = [one for one in self.updates if one.scope is Scope.SHARED or one.warns]
        for message in [one.message for one in heard if one.label.user == user]:
            self._place(message, [one.label for one in self.updates.by_message[message]], None)

    def _place(self, message: int, labels: list[UserLabel], arrival_score: float | None) -> None:
        scored = ScoredMessage(self.model, self._excerpt_of(message))
        earlier = {one.label: one for one in self.updates.by_message.get(message, ())}
        # Asked first: without this message's label, its giver may have too few to be judged by.
        trusted = {label.user for label in labels if self.updates.trusted(label.user)}
        # A label that is in no sums can stay, which keeps a message to hundreds of users cheap.
        idle = {one for one in labels if one in earlier and earlier[one].scope is Scope.NOBODY}
        for label, update in reversed(earlier.items()):
            if label not in idle:
                self._take_back_revisits(update)
                self._leave(update, scored)
        if earlier:
            scored.look_up(self.model)
        first = next(iter(earlier.values()), None)
        first_score = first.first_score if first else arrival_score
        if first_score is None and not first and self.model.trained:
            first_score = scored.scores.site
        arrived, added = arrival_score is not None or bool(first and first.arrived), []
        for label, scope in zip(
            labels, scopes_of(labels, trusted, scored, self.updates), strict=True
        ):
            if label in idle:
                if scope is Scope.NOBODY:
                    continue
                self._leave(earlier[label], scored)
            doubted = earlier[label].doubted if label in earlier else is_doubted(label, scored)
            warns = label.is_spam and label.user in trusted and scope is Scope.OWN
            when, starter = first.time if first else time.time(), scored.scores.starter
            added.append(
                Update(
                    message, label, scope, 0, doubted, warns, starter, arrived, first_score, when
                )
            )
            if label.corrected and label.user != SITE:
                added[-1].sender = scored.override_keys.sender_key(label.user)
        # The shared step first: a private one has to outweigh it.
        for update in sorted(added, key=attrgetter("scope"), reverse=True):
            self._enter(update, scored)
        for update in added:
            if update.scope is not Scope.NOBODY:
                self._go_back(update)
            if len(private := self.updates.private.get(update.label.user, {})) > PRIVATE_MESSAGES:
                self._reduce_to_override(next(iter(private.values())))

    def _enter(self, update: Update, scored: ScoredMessage) -> None:
        self._file(update, scored, 1)
        if update.scope is not Scope.NOBODY:
            slots = self._claim(update, scored)
            if update.scope is Scope.SHARED and self.model.trained:
                update.size = self._size(update, scored.scores.site)
            else:
                others = self.model.table.read(slots)
                update.size = self._size(update, self._score(update, slots, others, scored.weights))
            self.counts.add(slots, self._sums(update, scored.weights))
            self.counts.keep_footprint((update.message, self._owner(update)), slots, scored.weights)
        self.updates.add(update)
        self._count(update, 1)

    def _leave(self, update: Update, scored: ScoredMessage) -> None:
        self._file(update, scored, -1)
        if update.scope is not Scope.NOBODY:
            slots = self._claim(update, scored)
            self.counts.add(slots, -self._sums(update, scored.weights))
            self.counts.drop_footprint((update.message, self._owner(update)))
        self.updates.remove(update)
        self._count(update, -1)

    def _claim(self, update: Update, scored: ScoredMessage) -> Slots:
        if update.scope is Scope.SHARED:
            return self.counts.claim(scored.tokens.keys, scored)
        return self.counts.claim(scored.tokens.keys ^ self._owner(update))

    def _file(self, update: Update, scored: ScoredMessage, sign: int) -> None:
        """Count a label in or out of its overrides, and of its user's row."""
        label, salt = update.label, self.model.salt
        if label.basis is Basis.PRESUMED:
            return
        keys = [owner_key(salt, label.user)] * (label.user != SITE) + scored.override_keys.keys(
            update
        )
        keys += reputation_keys(scored.excerpt, salt, label, update.scope is Scope.SHARED)
        change = np.zeros((len(keys), 4), np.int32)
        change[:, 0 if label.is_spam else 1] = sign
        change[:1, 2] = sign * (update.scope is Scope.OWN)
        self.counts.add(self.counts.claim(np.array(keys, np.int64)), change)

    def _count(self, update: Update, sign: int) -> None:
        if update.scope is Scope.SHARED:
            name = "spam" if update.label.is_spam else "ham"
            self.model.figures[name] += sign
            self.model.figures[f"presumed_{name}"] += sign * (update.label.basis is Basis.PRESUMED)
        if update.sender:
            slots = self.counts.claim(np.array([update.sender], np.int64))
            row = np.array([sender_row(self.updates.of_sender[update.sender])], np.int32)
            self.counts.add(slots, row - self.model.table.read(slots))

    def _reduce_to_override(self, update: Update) -> None:
        scored = ScoredMessage(self.model, self._excerpt_of(update.message))
        self._leave(update, scored)
        self._enter(replace(update, scope=Scope.NOBODY, size=0, warns=False, revisits=[]), scored)

    def _go_back(self, update: Update) -> None:
        surprise = min(1, update.size / scorer.STEP_UNIT)
        for _ in range(int(_REVISITS + _REVISITS_AFTER_A_MISTAKE * surprise)):
            other = max(self.updates.beside(update, self._rng, _CANDIDATES), key=attrgetter("size"))
            slots, weights = self._footprint(other)
            # In a copy, so that readers never see the message missing.
            others = self.model.table.read(slots) - self._sums(other, weights)
            size = self._size(other, self._score(other, slots, others, weights))
            if abs(size - other.size) > _LEAST_CHANGE:
                update.revisits.append(Revisit(other.message, other.label.user, other.size, size))
                self._resize(other, size)

    def _take_back_revisits(self, update: Update) -> None:
        """So that a label and its undo leave the scores as they were."""
        for revisit in reversed(update.revisits):
            for other in self.updates.by_message.get(revisit.message, ()):
                if (other.label.user, other.size, other.scope) == (
                    revisit.user,
                    revisit.after,
                    update.scope,
                ):
                    self._resize(other, revisit.before)

    def _resize(self, update: Update, size: int) -> None:
        slots, weights = self._footprint(update)
        before, update.size = self._sums(update, weights), size
        self.counts.add(slots, self._sums(update, weights) - before)
        self.updates.changed.add(update.message)

    def _footprint(self, update: Update) -> Footprint:
        name = update.message, self._owner(update)
        if footprint := self.counts.footprint(name):
            return footprint
        keys, places = tokenise(self._excerpt_of(update.message), self.model.salt)
        found = self.model.table.find(keys ^ self._owner(update))
        return self.counts.keep_footprint(name, found, FeatureWeights(places))

    def _score(self, update: Update, slots: Slots, sums: Sums, weights: FeatureWeights) -> float:
        if update.scope is Scope.OWN:
            shared: Keys = self.model.table.keys.take(slots) ^ self._owner(update)
            sums = scorer.overlay(self.model.table.look_up(shared), sums)
        return weights.score(sums, *self.model.learned).score

    def _size(self, update: Update, score: float) -> int:
        is_spam = update.label.is_spam
        noise = (
            self.model.calibration.noise - _HARMLESS_NOISE
            if update.arrived
            else _MAILBOX_NOISE * (not update.label.corrected)
        )
        if update.scope is Scope.OWN:
            credit = _PRIVATE_SPAM_CREDIT if is_spam else 1.0
        elif noise > 0:
            belief = belief_in(is_spam, update.starter, score)
            credit = belief / (belief + (1 - belief) * noise)
        else:
            credit = 1.0
        return scorer.step_for(score, is_spam, *self.model.learned, credit)

    def _owner(self, update: Update) -> int:
        return owner_key(self.model.salt, update.label.user) if update.scope is Scope.OWN else 0

    @staticmethod
    def _sums(update: Update, weights: FeatureWeights) -> Sums:
        return weights.sums_for(update.label.is_spam, update.size)
