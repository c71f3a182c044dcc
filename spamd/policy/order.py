"""The ordered policy: the first step that applies decides. docs/decisions.md repeats the list."""

import random
import time

from msgspec.structs import replace

from spamd.checks.correspondent import OWN_BOUNCE
from spamd.config import Costs, Settings
from spamd.config.users import Directory
from spamd.decision import Action, Decision, Exemption, Reason
from spamd.model.model import Model
from spamd.model.overrides import SAY_SPAM, overridden
from spamd.model.refusal import SAMPLED_SHARE
from spamd.model.scored_message import Prediction, ScoredMessage
from spamd.policy.costs import by_costs, by_match
from spamd.policy.dangers import Dangers
from spamd.policy.exemptions import exemption_for, route_exemption
from spamd.policy.forgeries import forgery_of
from spamd.policy.lists import Lists
from spamd.policy.match import Match
from spamd.senders.sender_checks import SenderChecks
from spamd.store.queries.list_entries import StoredEntries
from spamd.types import Envelope
lazy from spamd.policy.rules import Rules

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_RESCUES = Reason.LABELLED_HAM, Reason.RESCUED_SENDER
_OPTED_OUT = Decision(Reason.OPTED_OUT)
_harshness = list(Action).index


class Policy:
    def __init__(
        self,
        settings: Settings,
        users: Directory,
        sender_checks: SenderChecks,
        stored: StoredEntries,
    ) -> None:
        self.lists = Lists(settings.senders, users, stored)
        self.dangers = Dangers(settings.attachments)
        self.rules = Rules(settings.rules, users) if settings.rules else None
        self._senders, self._users, self._sender_checks = settings.senders, users, sender_checks

    def names(self, model: Model, user: str) -> list[str]:
        """Those under which the labels that count for this user were given."""
        user = user or model.sole_user
        return self._users.names_of(user) if user else []

    def decide(self, scored: ScoredMessage, user: str, envelope: Envelope) -> Decision:
        """For one person, as if the message were theirs alone."""
        names, costs = self.names(scored.model, user), self._users.costs_of(user)
        prediction = scored.predict(names)
        override = self._override(scored, names, prediction, costs)
        match, unproven_allow = self._entry(scored, names, user, envelope)
        if not match or match.action is Action.DELIVER:
            match = self._threat(scored, envelope, override, allowed=bool(match)) or match
        log_odds, threshold = prediction.log_odds, costs.tag_threshold
        if not scored.has_verdict and (not match or match.action is Action.DELIVER):
            return Decision(Reason.UNTRAINED, log_odds=log_odds)
        if match:
            decision = by_match(match, log_odds, costs, envelope.may_refuse)
        elif override and log_odds != (
            moved := overridden(log_odds, override in SAY_SPAM, threshold)
        ):
            decision = by_costs(moved, costs, override)
        else:
            decision = by_costs(
                log_odds, costs, Reason.SCORE, envelope.may_refuse and prediction.refusable
            )
        return replace(decision, unproven_allow=unproven_allow) if unproven_allow else decision

    def _entry(
        self, scored: ScoredMessage, names: list[str], user: str, envelope: Envelope
    ) -> tuple[Match | None, str]:
        """GTUBE, the rules, and then the lists. Also what would have allowed a proven sender."""
        excerpt, passed_over = scored.excerpt, ""
        if GTUBE in excerpt.text:
            return Match(Action.REJECT, Reason.GTUBE), ""
        if self.rules:
            match, passed_over = self.rules.match(excerpt, scored.signals, envelope, user)
            if match:
                return match, passed_over
        listed, unproven_allow = self.lists.match(names, excerpt, envelope)
        if listed and not listed.denies:
            return Match(Action.DELIVER, Reason.ALLOW_LIST, listed.entry), ""
        match = listed and Match(Action.REJECT, Reason.DENY_LIST, listed.entry)
        return match, passed_over or unproven_allow

    def _threat(
        self, scored: ScoredMessage, envelope: Envelope, override: Reason | None, allowed: bool
    ) -> Match | None:
        """A virus may come from anyone's hijacked account, so only its own rescue excuses it."""
        danger = self.dangers.of(scored.excerpt)
        if danger and danger.reason is Reason.VIRUS:
            return None if override is Reason.LABELLED_HAM else danger
        if allowed or override in (*_RESCUES, Reason.OWN_BOUNCE):
            return None
        forgery = forgery_of(scored.excerpt, self._senders)
        if forgery and not route_exemption(scored, envelope, self._sender_checks.relays):
            return max(filter(None, (forgery, danger)), key=lambda one: _harshness(one.action))
        return danger

    def _override(
        self, scored: ScoredMessage, names: list[str], prediction: Prediction, costs: Costs
    ) -> Reason | None:
        override = scored.override(prediction, costs.tag_threshold, time.time())
        if OWN_BOUNCE in scored.signals and override is not Reason.LABELLED_SPAM:
            return Reason.OWN_BOUNCE
        if override not in _RESCUES and self._sender_checks.is_proven_correspondent(
            scored.excerpt, names, scored.model
        ):
            return Reason.CORRESPONDENT
        return override

    def decide_all(
        self, scored: ScoredMessage, users: list[str], envelope: Envelope
    ) -> tuple[Decision, ...]:
        """For mail in transit: each recipient's verdict, with the action that their copy gets."""
        opted_out = set(filter(self._users.opted_out, users))
        decisions = {
            user: self.decide(scored, user, envelope)
            for user in dict.fromkeys(users)
            if user not in opted_out
        }
        if any(one.action in (Action.HOLD, Action.REJECT) for one in decisions.values()):
            exemption = exemption_for(scored, envelope, self._sender_checks.relays)
            sampled = random.random() < SAMPLED_SHARE
            for user, decision in decisions.items():
                refused = decision.action is Action.REJECT
                if exemption and (refused or exemption is Exemption.POSTMASTER):
                    decision = _at_most(Action.TAG, decision, exemption)
                elif refused and sampled and decision.reason == Reason.SCORE:  # a list is no guess
                    decision = _at_most(Action.TAG, decision, Exemption.SAMPLED)
                decisions[user] = decision if envelope.may_hold else without_holding(decision)
        if len(users) > 1 and not envelope.separate_copies:
            action = min([one.action for one in decisions.values()], key=_harshness)
            if action in (Action.HOLD, Action.REJECT) and opted_out:
                # Their copy is never held, and is refused only by what holds for them too.
                theirs = [self.decide(scored, user, envelope) for user in opted_out]
                if not all(
                    one.action is Action.REJECT and one.reason != Reason.SCORE
                    for one in (*decisions.values(), *theirs)
                ):
                    action = Action.TAG
            for user, decision in decisions.items():
                decisions[user] = _at_most(action, decision, Exemption.SHARED_COPY)
        return tuple([decisions.get(user, _OPTED_OUT) for user in users])


def without_holding(decision: Decision) -> Decision:
    holds = decision.action is Action.HOLD
    return _at_most(Action.TAG, decision, Exemption.CANNOT_HOLD) if holds else decision


def _at_most(action: Action, decision: Decision, exemption: Exemption) -> Decision:
    milder = _harshness(action) < _harshness(decision.action)
    return replace(decision, action=action, exemption=exemption) if milder else decision
