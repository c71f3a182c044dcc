"""Stored things as plain values, which any layer may hold. Nothing here reads or writes.

Those that are `array_like` are stored or sent by position: add fields at the end, with a default.
"""

from compression import zstd
from enum import StrEnum
from typing import Any, Self

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import asdict

from spamd.decision import Action, Decision, Exemption, Reason, Verdict
from spamd.errors import StoreError
from spamd.mail.addresses import parse_addresses, storable
from spamd.mail.excerpt import Excerpt
from spamd.model.labels import Label, Source
from spamd.store.format_1 import upgrade_facts
from spamd.types import Sent

_BY_SUMMARY = {
    "unscored": (Verdict.HAM, Action.DELIVER),
    "ham": (Verdict.HAM, Action.DELIVER),
    "unsure": (Verdict.UNSURE, Action.DELIVER),
    "spam": (Verdict.SPAM, Action.TAG),
    "reject": (Verdict.SPAM, Action.REJECT),
}
VERDICTS = tuple(_BY_SUMMARY)  # as the history gives them

_compressor = zstd.ZstdCompressor(level=1)  # making one takes longer than using it
_decode_excerpt = msgpack.Decoder(Excerpt).decode


class LabelOutcome(StrEnum):
    """What came of one label."""

    LEARNED = "learned"
    RELABELLED = "relabelled"
    KNOWN = "already known"
    OVERRULED = "left as a person labelled them"
    FORGOTTEN = "forgotten"
    UNKNOWN = "never learned"


class Kind(StrEnum):
    """What became of a delivery, as its recipient saw it. A column of `deliveries` works it out."""

    HAM = "ham"
    UNSURE = "unsure"
    UNTAGGED = "untagged"  # spam, on a copy shared with someone for whom it was not
    SPAM = "spam"  # and tagged
    HOLD = "hold"
    REJECT = "reject"
    UNSCORED = "unscored"
    UNDELIVERED = "undelivered"  # a deferred message comes again, and a failed one reached nobody


TAGGED = Kind.SPAM, Kind.HOLD, Kind.REJECT
SCORED = Kind.HAM, Kind.UNSURE, Kind.UNTAGGED, *TAGGED


class PackedLabel(Struct, array_like=True, gc=False):
    identity: bytes
    excerpt: bytes
    label: Label | None
    user: str
    source: Source
    bulk: bool = False
    time: float = 0


class Delivery(Struct, array_like=True, gc=False):
    """One recipient's row of the history."""

    id: str
    time: float
    queue_id: str
    client: str
    sender: str
    recipient: str
    user: str
    subject: str
    verdict: str  # the decision's summary
    log_odds: float
    spared: bool  # its exemption is SAMPLED
    rival: str  # in shadow mode, the other filter's verdict
    outcome: str
    seconds: float = 0
    action: str = ""  # format 1 has none of these
    reason: str = ""
    matched: str = ""
    exemption: str = ""
    unproven_allow: str = ""
    points: float = 0
    from_address: str = ""
    from_name: str = ""  # like the subject, it counts as text of the mail

    @classmethod
    def of(cls, decision: Decision, **envelope: Any) -> Self:
        fields: dict[str, Any] = asdict(decision) | {"verdict": decision.summary}
        return cls(**fields, spared=decision.exemption == Exemption.SAMPLED, **envelope)

    @property
    def decision(self) -> Decision:
        verdict, action = _BY_SUMMARY[self.verdict]
        unscored = Reason.UNKNOWN if self.verdict == "unscored" else ""
        return Decision(
            self.reason or unscored,
            verdict,
            Action(self.action or action),
            self.log_odds,
            self.points,
            self.matched,
            self.exemption or (Exemption.SAMPLED if self.spared else ""),
            self.unproven_allow,
        )


class HistoryRecord(Struct, array_like=True, gc=False):
    identity: bytes
    excerpt: bytes | None
    time: float
    score: float | None  # the shared model's, if it gave one
    tagged: bool  # for anyone
    deliveries: list[Delivery]  # none if the site keeps no history
    facts: bytes | None = None
    sent: Sent | None = None  # in the place of all the rest, if it is a user's own mail
    other_scores: tuple[float | None, ...] = (None,) * 3  # the rest of the `Scores`

    @classmethod
    def of_own(cls, sent: Sent) -> Self:
        return cls(b"", None, sent.time, None, False, [], sent=sent)


class Undo(Struct, array_like=True):
    """Takes back labels: everyone's or one user's, all of them or those given since a time."""

    user: str | None = None
    since: float = 0
    erase: bool = False  # and all that the history holds of that user


class HeldMail(Struct, array_like=True):
    id: str
    argument: bytes  # of MAIL
    server: str  # that it was on its way to; empty for a milter's
    data: bytes


class Held(Struct, array_like=True):
    """One recipient's copy in the quarantine."""

    id: str
    recipient: str
    user: str
    argument: bytes  # of RCPT
    time: float
    sender: str  # the From header
    subject: str
    reason: str
    matched: str
    log_odds: float
    dangerous: int  # 1 if only an administrator may release it
    claimed: float = 0  # when a release last began
    trouble: str = ""  # why that failed
    left_at: float = 0  # when it was released or deleted


class Retraction(Struct, array_like=True):
    id: str  # of the message that the administrator named
    identity: bytes  # of this user's like one
    user: str
    folder: str  # that it was taken from
    time: float
    undone: float = 0


class SignIn(Struct, frozen=True):
    secret: bytes
    signed_out: float  # sessions that began before this are over
    digested: float  # digests have covered their mail up to here


class Amendment(Struct, array_like=True):
    """Makes the user's row if there is none. The administrator's user is empty."""

    user: str
    revoke: bool = False
    signed_out: float = 0
    digesting: float | None = None  # claims the digest that starts at this time
    digested: float | None = None  # ends the claim, with the time up to which mail is covered


def from_header(excerpt: Excerpt) -> tuple[str, str]:
    """The name and the address that the reader sees."""
    name, address = (parse_addresses(excerpt.header("from")) or [("", "")])[0]
    return storable(name[:200]), storable(address[:200])


def pack(excerpt: Excerpt) -> bytes:
    return _compressor.compress(msgpack.encode(excerpt), _compressor.FLUSH_FRAME)


def unpack(packed: bytes) -> Excerpt:
    try:
        excerpt = _decode_excerpt(zstd.decompress(packed))
    except (zstd.ZstdError, DecodeError) as error:  # SQLite keeps no checksums
        raise StoreError("a stored message is damaged: restore a backup") from error
    if excerpt.facts:
        upgrade_facts(excerpt.facts)
    return excerpt
