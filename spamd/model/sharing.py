"""Which labels everyone's filter learns from, and which only their giver's.

A label that goes against the site's verdict stays private until someone else bears it out. That is
what lets two people disagree, and what keeps one of them from spoiling the filter for the rest.
"""

from itertools import islice

from spamd.config import Costs
from spamd.config.users import is_same_person
from spamd.model.calibration import Calibration
from spamd.model.overrides import SITE
from spamd.model.scored_message import ScoredMessage
from spamd.model.updates import Basis, Scope, Update, Updates, UserLabel

_FOUNDING_MESSAGES = 10  # of each class: until then the site's verdict is no test of a label
_SOLE_SHARE = 0.9
_WITNESSES = 20  # other users whose private labels are asked
_CROWD = 16  # labels on one message
_SURE_OF_HAM, _SURE_OF_SPAM = 0.9, 0.99
_DOUBT, _DOUBT_IN_A_FOLDER = 0.02, 0.25
_CLEARLY_HAM = -2.0  # in log odds
_THRESHOLD = Costs().tag_threshold  # not the site's, which must not change what is learned


def scopes_of(
    labels: list[UserLabel], trusted: set[str], scored: ScoredMessage, updates: Updates
) -> list[Scope]:
    """For the opinions on one message, which the view's model does not hold. It is shared once."""
    heard = [label for label in labels if _worth_hearing(label, scored)]
    ballast = {label for label in heard if _is_ballast(label, scored, updates)}
    public = [one for one in heard if one.user in trusted and one not in ballast]
    shared = _shared_opinion(public, scored, updates)

    def scope(label: UserLabel) -> Scope:
        if label is shared:
            return Scope.SHARED
        covered = shared is not None and shared.is_spam == label.is_spam
        own = label.basis >= Basis.FOUND and not covered
        return Scope.OWN if own or label in ballast else Scope.NOBODY

    return list(map(scope, labels))


def only_swell_a_crowd(newcomers: list[UserLabel], held: list[Update]) -> bool:
    """Whether these add so little to a message's many labels that those can stay as they are."""
    shared = next((update.label for update in held if update.scope is Scope.SHARED), None)

    def adds_little(label: UserLabel) -> bool:
        agrees = shared and shared.is_spam == label.is_spam and shared.basis >= label.basis
        return label.user != SITE and bool(agrees or label.basis < Basis.FOUND)

    return len(held) >= _CROWD and all(map(adds_little, newcomers))


def scope_in_a_crowd(label: UserLabel, scored: ScoredMessage, updates: Updates) -> Scope:
    needed = _worth_hearing(label, scored) and _is_ballast(label, scored, updates)
    return Scope.OWN if needed else Scope.NOBODY


def is_doubted(label: UserLabel, scored: ScoredMessage) -> bool:
    """By the default calibration: false labels flatten the fitted one until it doubts nothing."""
    # A folder holds all sorts. What is picked out for correction should go against the model.
    least = _DOUBT_IN_A_FOLDER if label.basis is Basis.FOUND else _DOUBT
    return scored.model.trained and Calibration().belief(scored.score, label.is_spam) < least


def _worth_hearing(label: UserLabel, scored: ScoredMessage) -> bool:
    """A verdict that nobody objected to may be a mistake that nobody saw."""
    if label.basis >= Basis.FOUND or not scored.model.trained:
        return True
    belief = scored.model.calibration.belief(scored.score, label.is_spam)
    if label.basis is Basis.HEARSAY:
        return belief > 1 - _SURE_OF_HAM
    if not label.is_spam:
        return belief > _SURE_OF_HAM
    # A model that is short of good mail is wrongly sure of some, and has no need of more spam.
    ham, spam = scored.model.learned
    return belief > _SURE_OF_SPAM and spam < ham


def _is_ballast(label: UserLabel, scored: ScoredMessage, updates: Updates) -> bool:
    """Good mail that the site is sure of, and that this user's reports have made suspect."""
    if label.is_spam or not updates.private.get(label.user):
        return False
    site = scored.model.calibration.log_odds(scored.score)
    if site > _CLEARLY_HAM:
        return False
    own = scored.log_odds((label.user,), _THRESHOLD)
    return own > max(_CLEARLY_HAM, site + 1)


def _shared_opinion(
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
    model = scored.model
    if not model.trained or _agrees(label, scored):
        return True
    if label.basis is not Basis.ACTED and (
        model.learned[label.is_spam] < _FOUNDING_MESSAGES
        or updates.shared_by[label.user] > _SOLE_SHARE * sum(model.learned)
    ):
        return True
    others = (
        user
        for user, private in reversed(updates.private.items())
        if private and not is_same_person(user, label.user) and updates.trusted(user)
    )
    return any(_agrees(label, scored, user) for user in islice(others, _WITNESSES))


def _agrees(label: UserLabel, scored: ScoredMessage, *names: str) -> bool:
    """An unsure verdict bears nobody out."""
    log_odds = scored.log_odds(names, _THRESHOLD)
    return log_odds > _THRESHOLD if label.is_spam else log_odds <= 0
