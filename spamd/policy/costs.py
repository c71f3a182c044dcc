"""From log odds to the verdict and action with the lowest expected cost."""

from msgspec.structs import replace

from spamd.config import Costs
from spamd.decision import TAG_POINTS, Action, Decision, Reason, Verdict
from spamd.model.overrides import overridden
from spamd.policy.match import Match

CERTAIN_LOG_ODDS = 100.0

_HELD = Reason.SCORE, Reason.DENY_LIST
_FAR_PAST_ANY_SCORE = Reason.GTUBE, Reason.DENY_LIST


def by_costs(
    log_odds: float, costs: Costs, reason: Reason = Reason.SCORE, refusable: bool = False
) -> Decision:
    margin = log_odds - costs.tag_threshold
    points = round(TAG_POINTS + margin, 1)
    if margin > 0:
        action = Action.HOLD if reason in _HELD and log_odds > costs.hold_threshold else Action.TAG
        action = Action.REJECT if refusable and log_odds > costs.reject_threshold else action
        return Decision(reason, Verdict.SPAM, action, log_odds, points)
    # Exim and Sieve compare the points themselves, so good mail must not round up to the line.
    verdict, points = Verdict.UNSURE if log_odds > 0 else Verdict.HAM, min(points, TAG_POINTS - 0.1)
    return Decision(reason, verdict, Action.DELIVER, log_odds, points)


def by_match(match: Match, log_odds: float, costs: Costs, may_refuse: bool) -> Decision:
    """Whatever the score. Exim refuses by the points, so what is only tagged gets few."""
    action, reason, matched = match
    if reason in _FAR_PAST_ANY_SCORE:
        return replace(by_costs(CERTAIN_LOG_ODDS, costs, reason, may_refuse), matched=matched)
    log_odds = overridden(log_odds, action is not Action.DELIVER, costs.tag_threshold)
    if action is Action.REJECT:
        action, log_odds = (action, CERTAIN_LOG_ODDS) if may_refuse else (Action.TAG, log_odds)
    return replace(by_costs(log_odds, costs, reason), action=action, matched=matched)
