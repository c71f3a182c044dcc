"""Which labels everyone's filter learns from, and which only their giver's.

A label that goes against the site's verdict stays private until someone else agrees. That is
what lets two people disagree, and what keeps one of them from spoiling the filter for the rest.
"""

from spamd.config import Costs
from spamd.config.users import is_same_person
from spamd.model.calibration import belief_in
from spamd.model.labels import SITE, Basis, UserLabel
from spamd.model.overrides import WARNINGS
from spamd.model.scored_message import ScoredMessage
from spamd.model.updates import Scope, Updates

_FOUNDING_MESSAGES = 10  # of each class: until then the site's verdict is no test of a label
_SOLE_SHARE = 0.9
_SURE_OF_HAM, _SURE_OF_SPAM = -2.2, 4.6  # in log odds
_DOUBT, _DOUBT_IN_A_FOLDER, _DOUBT_OF_A_FILTER = 0.02, 0.25, 0.1
_THRESHOLD = Costs().tag_threshold  # not the site's, which must not change what is learned


def scopes_of(
    labels: list[UserLabel], trusted: set[str], scored: ScoredMessage, updates: Updates
) -> list[Scope]:
    """For the labels on one message, which was scored without them. It is shared once."""
    heard = [one for one in labels if one.user in trusted and _worth_hearing(one, scored)]
    shared = _shared_label(heard, scored, updates)

    def scope(label: UserLabel) -> Scope:
        if label is shared:
            return Scope.SHARED
        covered = shared is not None and shared.is_spam == label.is_spam
        return Scope.OWN if label.basis >= Basis.FOUND and not covered else Scope.NOBODY

    return list(map(scope, labels))


def is_doubted(label: UserLabel, scored: ScoredMessage) -> bool:
    # A folder holds all sorts. What is picked out for correction should go against the model.
    least = _DOUBT_IN_A_FOLDER if label.basis is Basis.FOUND else _DOUBT
    return scored.model.trained and _belief(label, scored) < least


def is_clear(is_spam: bool, log_odds: float) -> bool:
    """Whether a verdict is safe to learn from, though nobody may have looked at it."""
    return log_odds > _SURE_OF_SPAM if is_spam else log_odds < _SURE_OF_HAM


def _belief(label: UserLabel, scored: ScoredMessage) -> float:
    return belief_in(label.is_spam, scored.scores.starter, scored.scores.site)


def _worth_hearing(label: UserLabel, scored: ScoredMessage) -> bool:
    """A verdict that nobody objected to may be a mistake that nobody saw."""
    if label.basis is Basis.HEARSAY:
        return not scored.model.trained or _belief(label, scored) > _DOUBT_OF_A_FILTER
    if label.basis is not Basis.ECHO:
        return True
    # A model that is short of good mail is wrongly sure of some, and has no need of more spam.
    ham, spam = scored.model.learned
    needed = not label.is_spam or spam < ham
    return needed and is_clear(label.is_spam, scored.calibration.log_odds(scored.scores))


def _shared_label(
    labels: list[UserLabel], scored: ScoredMessage, updates: Updates
) -> UserLabel | None:
    for label in labels:
        if label.user == SITE:
            return label
    # People before filters, the firmest first, and of those the latest.
    labels = sorted(labels, key=lambda label: label.basis)[::-1]
    people = [label for label in labels if label.basis >= Basis.FOUND]
    lead = sum(1 if label.is_spam else -1 for label in people)
    for label in people or labels:
        backing = lead if label.is_spam else -lead
        if backing >= 2 or (backing >= 0 and _stands_alone(label, scored, updates)):
            return label
    return None


def _stands_alone(label: UserLabel, scored: ScoredMessage, updates: Updates) -> bool:
    model, keys = scored.model, scored.override_keys
    log_odds = scored.calibration.log_odds(scored.scores)
    if log_odds > _THRESHOLD if label.is_spam else log_odds <= 0:
        return True
    if label.basis is not Basis.ACTED and (
        model.learned[label.is_spam] < _FOUNDING_MESSAGES
        or updates.shared_by[label.user] > _SOLE_SHARE * updates.shared_by.total()
    ):
        return True
    if not (label.is_spam and label.corrected and keys.in_campaign([WARNINGS], label.corrected)):
        return False
    names = [name for name in updates.given_by if is_same_person(name, label.user)]
    return not keys.in_campaign(names, label.corrected)  # so the first report was someone else's
