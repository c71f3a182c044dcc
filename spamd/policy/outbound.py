"""Stops an account that sends a burst of spam to strangers, and holds each to its limits.

An honest mailing is one text many times, and that text may well look like spam. A hijacked account
sends many spammy texts, or one that is beyond doubt. docs/benchmarks.md has the measurements.
"""

import re
import time
from collections.abc import Iterator
from enum import StrEnum
from hashlib import blake2b

import numpy as np
from msgspec.structs import replace

from spamd.config import Costs, Settings
from spamd.config.outbound import Outbound
from spamd.config.users import Directory
from spamd.mail.author import author_of, plain_address
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Facts
from spamd.model.scored_message import ScoredMessage
from spamd.senders.sender_checks import SenderChecks
from spamd.store.tables.outgoing import Outgoing, Sending, Stop
from spamd.tokens.fingerprints import sketch_of
from spamd.types import Envelope

SPAMMY = Costs().tag_threshold  # in log odds, as are the next two

_BEYOND_DOUBT, _WITH_A_FALSE_SENDER = 6.5, 4.0
_BURST = 5  # messages in an hour, each to another stranger
_HOUR = 3600
_SAME_TEMPLATE = 0.2  # of a sketch
_RECIPIENTS_TRIED = 100
_TAKES_REPORTS = re.compile(
    r"^(?:abuse|postmaster|report|submit\.)|^[^@]*(?:spam|phish|junk|fraud)"
)


class Deferral(StrEnum):
    """The mail stays with its sender."""

    STOPPED = "stopped"
    OVER_LIMIT = "over-limit"


def as_submitted(excerpt: Excerpt) -> Excerpt:
    """Without its route, which for a user's own mail says nothing."""
    return replace(excerpt, relays=[], auth_headers=[], facts=Facts(signals=[]))


class OutboundGuard:
    def __init__(
        self, settings: Settings, users: Directory, sender_checks: SenderChecks, outgoing: Outgoing
    ) -> None:
        self.has_news = False  # for the postmaster
        self._settings, self._users, self._sender_checks = settings, users, sender_checks
        self._limits = {users.entry(name): own for name, own in settings.outbound.users.items()}
        self._outgoing = outgoing

    def admit(
        self, id: str, envelope: Envelope, scored: ScoredMessage, log_odds: float
    ) -> Deferral | None:
        """Counts a message that may go on."""
        outgoing, user = self._outgoing, self._users.user_of(envelope.login or envelope.sender)
        limits = self._users.overlaid(self._settings.outbound, self._limits, user)
        recipients, enforced = len(envelope.recipients), envelope.may_defer
        sending = Sending(user, time.time(), id, recipients, log_odds, enforced)
        with outgoing.turn():
            stop = next(iter(outgoing.stops(user)), None) if limits.stop_spam else None
            if enforced and stop and stop.enforced:
                return Deferral.STOPPED
            if enforced and self._is_over(limits, sending):
                return Deferral.OVER_LIMIT
            if limits.stop_spam and log_odds > SPAMMY and (enforced or not stop):
                earlier = outgoing.sendings(user, sending.time - _HOUR, suspect=True)
                self._weigh(sending, earlier, envelope, scored)
                if sending.stranger and len(earlier) + 1 >= _BURST:
                    outgoing.set_stop(Stop(user, earlier[0].time, sending.time, enforced))
                    self.has_news = True
                    if enforced:
                        return Deferral.STOPPED
            outgoing.add(sending)
        return None

    def _is_over(self, limits: Outbound, sending: Sending) -> bool:
        """The first message of an hour always goes, or a large one could never be sent."""
        if not (limits.messages_an_hour or limits.recipients_an_hour):
            return False
        messages, recipients = self._outgoing.used(sending.user, sending.time - _HOUR)
        return messages > 0 and (
            0 < limits.messages_an_hour <= messages
            or 0 < limits.recipients_an_hour < recipients + sending.recipients
        )

    def _weigh(
        self, sending: Sending, earlier: list[Sending], envelope: Envelope, scored: ScoredMessage
    ) -> None:
        """Marks a spammy message as part of a burst, if it is."""
        sketch, author = sketch_of(scored.tokens), author_of(scored.excerpt)
        repeats = any(
            np.isin(sketch, np.frombuffer(one.sketch, np.int64)).sum()
            >= _SAME_TEMPLATE * len(sketch)
            for one in earlier
        )
        ours = {domain_of(one) for one in (sending.user, *self._own_domains())}
        false_sender = "@" in sending.user and author.domain not in ours
        false_sender &= self._users.user_of(author.address) != sending.user
        if repeats and sending.log_odds < (_WITH_A_FALSE_SENDER if false_sender else _BEYOND_DOUBT):
            return
        reached = {one.stranger for one in earlier}
        strangers = self._strangers(sending.user, envelope, ours, scored.model.salt)
        sending.stranger = next((one for one in strangers if one not in reached), None)
        sending.sketch = sketch.tobytes() if sending.stranger else b""

    def _own_domains(self) -> tuple[str, ...]:
        return self._settings.users.domain, *self._settings.senders.own_domains

    def _strangers(
        self, user: str, envelope: Envelope, ours: set[str], salt: int
    ) -> Iterator[bytes]:
        names = self._users.names_of(user)
        for address in map(plain_address, envelope.recipients[:_RECIPIENTS_TRIED]):
            known = domain_of(address) in ours or self._sender_checks.writes_to(names, address)
            if not (known or _TAKES_REPORTS.search(address)):
                yield blake2b(address.encode(), digest_size=8, key=salt.to_bytes(8)).digest()
