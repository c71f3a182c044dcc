"""From log odds to the verdict and action with the lowest expected cost."""

from msgspec.structs import replace

from spamd.config import Costs
from spamd.decision import TAG_POINTS, Action, Decision, Reason, Verdict
from spamd.model.overrides import overridden

CERTAIN_LOG_ODDS = 100.0


def by_costs(
    log_odds: float, costs: Costs, reason: Reason = Reason.SCORE, refusable: bool = False
) -> Decision:
    margin = log_odds - costs.tag_threshold
    points = round(TAG_POINTS + margin, 1)
    if margin > 0:
        action = Action.REJECT if refusable and log_odds > costs.reject_threshold else Action.TAG
        return Decision(reason, Verdict.SPAM, action, log_odds, points)
    # Exim and Sieve compare the points themselves, so good mail must not round up to the line.
    verdict, points = Verdict.UNSURE if log_odds > 0 else Verdict.HAM, min(points, TAG_POINTS - 0.1)
    return Decision(reason, verdict, Action.DELIVER, log_odds, points)


def as_spam(
    action: Action, reason: Reason, matched: str, log_odds: float, costs: Costs, may_refuse: bool
) -> Decision:
    """Whatever the score. Exim refuses by the points, so only a refusal gets a great many."""
    certain = action is Action.REJECT and may_refuse
    log_odds = CERTAIN_LOG_ODDS if certain else overridden(log_odds, True, costs.tag_threshold)
    action = Action.TAG if action is Action.REJECT and not certain else action
    return replace(by_costs(log_odds, costs, reason), action=action, matched=matched)
