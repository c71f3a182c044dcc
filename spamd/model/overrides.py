"""What people have settled outright: this message, this sender, this campaign.

The scorer needs several examples to be sure, and someone who corrects it expects to be heard the
first time. Overrides are rows of the token table, so they are stored and undone like any label.
"""

from functools import cached_property, lru_cache

import numpy as np

from spamd.decision import Reason
from spamd.mail.excerpt import Excerpt
from spamd.model.scorer import Sums
from spamd.model.table import TokenTable
from spamd.tokens import fingerprints
from spamd.tokens.hashing import KEY_BITS, Keys, Tokens, key_of

SITE = ""  # in the place of a user
SAY_SPAM = Reason.LABELLED_SPAM, Reason.REPORTED_SENDER, Reason.CAMPAIGN

_MARGIN = 1.0  # in log odds, beyond the line that an override carries a message over
_PERIOD_SECONDS = 3 * 86400  # a campaign is remembered through this period and the next
_REPORTS_AGAINST_A_SENDER = 2  # one may be about a single message, or about a forgery


def overridden(log_odds: float, is_spam: bool, threshold: float) -> float:
    if is_spam:
        return max(log_odds, threshold + _MARGIN)
    return min(log_odds, min(threshold, 0) - _MARGIN)


def period_of(time: float) -> int:
    return int(time // _PERIOD_SECONDS) + 1


@lru_cache(maxsize=4096)
def owner_key(salt: int, user: str, period: int = 0) -> int:
    """Of the row that counts a user's labels, or a period's corrections. It salts their keys."""
    return key_of(salt, "owner", user, period)


class OverrideKeys:
    """The keys under which a message's overrides are filed."""

    def __init__(self, excerpt: Excerpt, tokens: Tokens, salt: int) -> None:
        self._excerpt, self._tokens, self._salt = excerpt, tokens, salt
        self._whole = fingerprints.whole_of(excerpt, tokens) % (1 << KEY_BITS)

    def keys(self, user: str, is_spam: bool, firm: bool, period: int, faded: bool) -> list[int]:
        """Where to file a person's label. It has a period if it is a correction."""
        origin, bait, domains, home = self._provenance
        keys = [self._key("route", user, origin, bait)] if origin else []
        if firm:
            keys.append(self._same(user))
        if period and user != SITE and origin:
            keys.append(self._key("sender", user, origin))
        if period and not faded:
            keys.append(owner_key(self._salt, user, period))
            keys += self._text("campaign", user, period, bait).tolist()
            if is_spam and not home:
                keys += self._text("copied", user).tolist()
                keys += [self._key("named", user, domain) for domain in domains]
        return keys

    def override(
        self, table: TokenTable, users: list[str], time: float, suspect: bool
    ) -> Reason | None:
        """The nearest to this message. Only a suspect one needs to be vouched for."""
        for user in users:
            if found := self._on_message(table, user):
                return found
        for user in users:
            if found := self._on_sender(table, user):
                return found
        if found := self._on_message(table, SITE):
            return found
        for user in (*users, SITE):
            if self._in_campaign(table, user, period_of(time)):
                return Reason.CAMPAIGN
        return self._vouched_for(table, [*users, SITE]) if suspect else None

    def _on_message(self, table: TokenTable, user: str) -> Reason | None:
        spam, ham, _, _ = table.row(self._same(user))
        if spam == ham:
            return None
        return Reason.LABELLED_SPAM if spam > ham else Reason.LABELLED_HAM

    def _on_sender(self, table: TokenTable, user: str) -> Reason | None:
        spam, ham, _, _ = table.row(self._key("sender", user, self._provenance.origin))
        if ham > spam:
            return Reason.RESCUED_SENDER
        return Reason.REPORTED_SENDER if spam - ham >= _REPORTS_AGAINST_A_SENDER else None

    def _in_campaign(self, table: TokenTable, user: str, period: int) -> bool:
        found = [
            table.look_up(self._text("campaign", user, one, self._provenance.bait))
            for one in (period, period - 1)
            if any(table.row(owner_key(self._salt, user, one)))
        ]
        return bool(found) and _mostly_reported(np.sum(found, axis=0))

    def _vouched_for(self, table: TokenTable, users: list[str]) -> Reason | None:
        origin, bait, _, home = self._provenance
        for user in users:
            spam, ham, _, _ = table.row(self._key("route", user, origin, bait))
            if spam or ham:
                return None if spam else Reason.USUAL_SENDER
        for user in users:
            named = home and any(table.row(self._key("named", user, home)))
            if named and _mostly_reported(table.look_up(self._text("copied", user))):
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
