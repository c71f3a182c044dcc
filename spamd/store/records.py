"""What the ledger and the history are told, in the form in which it travels to the writer."""

import threading
from enum import StrEnum
from typing import Any, Self

import zstandard
from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import asdict

from spamd.decision import Action, Decision, Exemption, Reason, Verdict
from spamd.errors import StoreError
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

_decode_excerpt = msgpack.Decoder(Excerpt).decode


class _Codecs(threading.local):
    """Each thread needs its own, and making one takes longer than using it."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


class LabelOutcome(StrEnum):
    """What came of one label."""

    LEARNED = "learned"
    RELABELLED = "relabelled"
    KNOWN = "already known"
    FORGOTTEN = "forgotten"
    UNKNOWN = "never learned"


class PackedLabel(Struct, array_like=True, gc=False):
    identity: bytes
    excerpt: bytes
    label: Label | None
    user: str
    source: Source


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

    @classmethod
    def of_own(cls, sent: Sent) -> Self:
        return cls(b"", None, sent.time, None, False, [], sent=sent)


class Undo(Struct, array_like=True):
    """Takes back labels: everyone's or one user's, all of them or those given since a time."""

    user: str | None = None
    since: float = 0
    erase: bool = False  # and all that the history holds of that user


def pack(excerpt: Excerpt) -> bytes:
    return _codecs.compress(msgpack.encode(excerpt))


def unpack(packed: bytes) -> Excerpt:
    try:
        excerpt = _decode_excerpt(_codecs.decompress(packed))
    except (zstandard.ZstdError, DecodeError) as error:  # SQLite keeps no checksums
        raise StoreError("a stored message is damaged: restore a backup") from error
    if excerpt.facts:
        upgrade_facts(excerpt.facts)
    return excerpt
