"""What people have settled outright: this message, this sender, this campaign.

The scorer needs several examples to be sure, and someone who corrects it expects to be heard the
first time. Overrides are rows of the token table, so they are stored and undone like any label.
"""

from functools import cached_property, lru_cache

import numpy as np

from spamd.checks.context import LabelCounts
from spamd.decision import Reason
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import PHONE
from spamd.model.labels import SITE, Basis
from spamd.model.model import Model
from spamd.model.scorer import Sums
from spamd.model.updates import Scope, Update
from spamd.tokens import fingerprints
from spamd.tokens.hashing import KEY_BITS, Keys, Tokens, key_of

WARNINGS = " "  # in the place of a user: the reports that warn everyone
SAY_SPAM = Reason.LABELLED_SPAM, Reason.REPORTED_SENDER, Reason.CAMPAIGN

_MARGIN = 1.0  # in log odds, beyond the line that an override carries a message over
_PERIOD_SECONDS = 3 * 86400  # a campaign is remembered through this period and the next
_CLEARLY_GOOD = -1.0  # in log odds: below this, one other user's report does not count
_REPORTS_AGAINST_A_SENDER = 2  # one may be about a single message, or about a forgery


def overridden(log_odds: float, is_spam: bool, threshold: float) -> float:
    if is_spam:
        return max(log_odds, threshold + _MARGIN)
    return min(log_odds, min(threshold, 0) - _MARGIN)


def _period_of(time: float) -> int:
    return int(time // _PERIOD_SECONDS) + 1


@lru_cache(maxsize=4096)
def owner_key(salt: int, user: str, period: int = 0) -> int:
    """Of the row that counts a user's labels, or a period's corrections. It salts their keys."""
    return key_of(salt, "owner", user, period)


def sender_row(corrections: list[Update]) -> list[int]:
    """From one person's corrections of a sender's mail: how far reports lead, or rescues.

    The latest two count for more than all the rest, since people change their minds.
    """
    reports = [
        one.label.is_spam for one in sorted(corrections, key=lambda one: one.label.corrected)
    ]
    if len(reports) > 1 and reports[-1] == reports[-2]:
        reports = reports[-2:]
    lead = 2 * sum(reports) - len(reports)
    return [max(lead, 0), max(-lead, 0), 0, 0]


class OverrideKeys:
    """The keys under which a message's overrides are filed."""

    def __init__(self, model: Model, excerpt: Excerpt, tokens: Tokens) -> None:
        self._excerpt, self._tokens = excerpt, tokens
        self.table, self._salt = model.table, model.salt
        self._whole = fingerprints.whole_of(excerpt, tokens) % (1 << KEY_BITS)

    def keys(self, update: Update) -> list[int]:
        """The rows that count a label."""
        label, keys = update.label, list[int]()
        if label.basis < Basis.FOUND:
            return keys
        origin, bait, domains, home = self._provenance
        users = list({label.user, SITE if update.scope is Scope.SHARED else label.user})
        if origin:
            keys += [self._key("route", user, origin, bait) for user in users]
            keys += [self._key("route", user, origin) for user in users]
        if label.basis.by_person:
            keys += map(self._same, users)
        # It may be a slip in a long batch, and would bind everyone.
        slip = update.doubted and label.user == SITE and label.basis is Basis.TOLD
        if label.corrected and update.scope is not Scope.NOBODY and not slip:
            period = _period_of(label.corrected)
            for user in users + [WARNINGS] * update.warns:
                keys.append(owner_key(self._salt, user, period))
                keys += self._text("campaign", user, period, bait).tolist()
            for user in users if label.is_spam and not home else ():
                keys += self._text("copied", user).tolist()
                keys += [self._key("named", user, domain) for domain in domains]
        return keys

    def sender_key(self, user: str) -> int:
        """0 if the message names no sender."""
        origin = self._provenance.origin
        return self._key("sender", user, origin) if origin else 0

    def override(
        self, users: list[str], now: float, log_odds: float, threshold: float
    ) -> Reason | None:
        """The nearest to this message. Only a suspect one needs to be vouched for."""
        everyone = [*users, SITE]
        if found := self._on_message(users) or self._on_sender(users) or self._on_message([SITE]):
            return found
        warned = [WARNINGS] * (log_odds > _CLEARLY_GOOD)
        if self.in_campaign(everyone, now):
            return Reason.CAMPAIGN
        if self.in_campaign(warned, now) and not self._route(everyone).ham:
            return Reason.CAMPAIGN
        if log_odds > threshold:
            return self._vouched_for(everyone)
        return Reason.REPORTED_SENDER if self._misuses_sender(everyone) else None

    def in_campaign(self, users: list[str], time: float) -> bool:
        period = _period_of(time)
        for user in users:
            found = [
                self.table.look_up(self._text("campaign", user, one, self._provenance.bait))
                for one in (period, period - 1)
                if any(self.table.row(owner_key(self._salt, user, one)))
            ]
            if found and _mostly_reported(np.sum(found, axis=0, dtype=np.int32)):
                return True
        return False

    def _on_message(self, users: list[str]) -> Reason | None:
        for user in users:
            spam, ham, _, _ = self.table.row(self._same(user))
            if spam != ham:
                return Reason.LABELLED_SPAM if spam > ham else Reason.LABELLED_HAM
        return None

    def _on_sender(self, users: list[str]) -> Reason | None:
        for user in users:
            reports, rescues, _, _ = self.table.row(self.sender_key(user))
            if rescues:
                return Reason.RESCUED_SENDER
            # Scams come through honest services, whose own notices the user still wants.
            if reports >= _REPORTS_AGAINST_A_SENDER and not self._is_usual([*users, SITE]):
                return Reason.REPORTED_SENDER
        return None

    def _route(self, users: list[str], bait: bool = True) -> LabelCounts:
        """Of this sender's mail by this route, for the first of these who has labelled any."""
        parts = self._provenance[: 1 + bait]
        rows = (self.table.row(self._key("route", user, *parts))[:2] for user in users)
        return LabelCounts(*next(filter(any, rows), (0, 0)))

    def _is_usual(self, users: list[str]) -> bool:
        return (route := self._route(users)).ham > 0 and not route.spam

    def _misuses_sender(self, users: list[str]) -> bool:
        """A sender of good mail carries a number to call, as it has done only in spam."""
        if not PHONE.search(self._excerpt.text, 0, fingerprints.PHONE_CHARACTERS):
            return False
        route = self._route(users)
        honest = any(self._route([user], bait=False).ham for user in users)
        return bool(route.spam and not route.ham and honest)

    def _vouched_for(self, users: list[str]) -> Reason | None:
        if (route := self._route(users)).spam or route.ham:
            return None if route.spam else Reason.USUAL_SENDER
        for user in users if (home := self._provenance.home) else ():
            named = any(self.table.row(self._key("named", user, home)))
            if named and _mostly_reported(self.table.look_up(self._text("copied", user))):
                return Reason.ORIGINAL
        return None

    def _key(self, *parts: object) -> int:
        return key_of(self._salt, *parts)

    def _same(self, user: str) -> int:
        return self._whole ^ owner_key(self._salt, user) or 1

    def _text(self, *parts: object) -> Keys:
        return self._sketch ^ self._key(*parts)

    @cached_property
    def _provenance(self) -> fingerprints.Provenance:
        return fingerprints.provenance_of(self._excerpt)

    @cached_property
    def _sketch(self) -> Keys:
        return fingerprints.sketch_of(self._tokens)


def _mostly_reported(sums: Sums) -> bool:
    reported = np.count_nonzero((sums[:, 0] > 0) & (sums[:, 1] == 0))
    return bool(reported > fingerprints.NEAR_DUPLICATE * len(sums))
