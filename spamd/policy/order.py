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
from spamd.policy.costs import CERTAIN_LOG_ODDS, as_spam, by_costs
from spamd.policy.dangers import Dangers
from spamd.policy.exemptions import exemption_for
from spamd.policy.lists import Lists
from spamd.senders.sender_checks import SenderChecks
from spamd.types import Envelope

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_CERTAIN = Reason.GTUBE, Reason.DENY_LIST, Reason.VIRUS, Reason.DANGEROUS_FILE
_RESCUES = Reason.LABELLED_HAM, Reason.RESCUED_SENDER
_OPTED_OUT = Decision(Reason.OPTED_OUT)
_MILDEST_FIRST = list(Action)


class Policy:
    def __init__(self, settings: Settings, users: Directory, sender_checks: SenderChecks) -> None:
        self.lists = Lists(settings.senders, users)
        self._dangers = Dangers(settings.attachments)
        self._users = users
        self._sender_checks = sender_checks

    def names(self, model: Model, user: str) -> list[str]:
        """Those under which the labels that count for this user were given."""
        user = user or model.sole_user
        return self._users.names_of(user) if user else []

    def decide(self, scored: ScoredMessage, user: str, envelope: Envelope) -> Decision:
        """For one person, as if the message were theirs alone."""
        excerpt, model, costs = scored.excerpt, scored.model, self._users.costs_of(user)
        if GTUBE in excerpt.text:
            return by_costs(CERTAIN_LOG_ODDS, costs, Reason.GTUBE, envelope.may_refuse)
        names = self.names(model, user)
        listed, unproven_allow = self.lists.match(names, excerpt, envelope)
        if listed and listed.denies:
            decision = by_costs(CERTAIN_LOG_ODDS, costs, Reason.DENY_LIST, envelope.may_refuse)
            return replace(decision, matched=listed.entry, unproven_allow=unproven_allow)
        prediction = scored.predict(names)
        override = self._override(scored, names, prediction, costs)
        danger = self._dangers.of(excerpt)
        if danger and not _excused(danger.reason, override, allowed=bool(listed)):
            return as_spam(*danger, prediction.log_odds, costs, envelope.may_refuse)
        if not scored.has_verdict:
            return Decision(Reason.UNTRAINED, log_odds=prediction.log_odds)
        log_odds, threshold = prediction.log_odds, costs.tag_threshold
        if listed:
            log_odds = overridden(log_odds, False, threshold)
            return replace(by_costs(log_odds, costs, Reason.ALLOW_LIST), matched=listed.entry)
        if override and log_odds != (
            moved := overridden(log_odds, override in SAY_SPAM, threshold)
        ):
            decision = by_costs(moved, costs, override)
        else:
            decision = by_costs(
                log_odds, costs, Reason.SCORE, envelope.may_refuse and prediction.refusable
            )
        return replace(decision, unproven_allow=unproven_allow) if unproven_allow else decision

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
        if any(decision.action is Action.REJECT for decision in decisions.values()):
            exemption = exemption_for(scored, envelope, self._sender_checks.relays)
            sampled = random.random() < SAMPLED_SHARE
            for user, decision in decisions.items():
                if decision.action is not Action.REJECT:
                    continue
                if exemption:
                    decisions[user] = _at_most(Action.TAG, decision, exemption)
                elif sampled and decision.reason == Reason.SCORE:  # a list has no mistakes to show
                    decisions[user] = _at_most(Action.TAG, decision, Exemption.SAMPLED)
        if not envelope.may_hold:
            for user, decision in decisions.items():
                if decision.action is Action.HOLD:
                    decisions[user] = _at_most(Action.TAG, decision, Exemption.CANNOT_HOLD)
        if len(users) > 1 and not envelope.separate_copies:
            action = min([one.action for one in decisions.values()], key=_MILDEST_FIRST.index)
            if action in (Action.HOLD, Action.REJECT) and opted_out:
                # They lose a copy only to what holds whatever the score, and holds for them too.
                theirs = [self.decide(scored, user, envelope) for user in opted_out]
                if any(one.reason not in _CERTAIN for one in (*decisions.values(), *theirs)):
                    action = Action.TAG
            for user, decision in decisions.items():
                decisions[user] = _at_most(action, decision, Exemption.SHARED_COPY)
        return tuple([decisions.get(user, _OPTED_OUT) for user in users])


def _excused(danger: Reason, override: Reason | None, allowed: bool) -> bool:
    """A virus may come from anyone's hijacked account, so only its own rescue excuses it."""
    if danger is Reason.VIRUS:
        return override is Reason.LABELLED_HAM
    return allowed or override in (*_RESCUES, Reason.OWN_BOUNCE)


def _at_most(action: Action, decision: Decision, exemption: Exemption) -> Decision:
    milder = _MILDEST_FIRST.index(action) < _MILDEST_FIRST.index(decision.action)
    return replace(decision, action=action, exemption=exemption) if milder else decision
