"""What the entry points hand to the pipeline and the trainer, and what they get back."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from spamd.config import Listener
from spamd.decision import Action, Decision, Reason, Verdict
from spamd.mail.excerpt import Excerpt
from spamd.mail.read import read_message
from spamd.model.calibration import Scores
from spamd.model.labels import Label, Source

DAY = 86400

_HARSHNESS = {one: rank for kind in (Action, Verdict) for rank, one in enumerate(kind)}


class Envelope(Struct, frozen=True):
    """Parsed copies, for look-ups and history. Listeners relay the originals."""

    sender: str = ""
    recipients: tuple[str, ...] = ()
    client: str = ""  # the address that the MTA got the message from
    queue_id: str = ""
    may_refuse: bool = False
    own: bool = False  # the MTA reports authentication or local pickup, or it is submission
    login: str = ""  # the name that the sender authenticated as
    helo: str = ""
    separate_copies: bool = False  # each recipient can be given a copy and an answer of their own
    rescore: bool = False  # the client acts on the score, so mail that we have marked needs one too
    shadow: bool = False
    may_hold: bool = False  # the listener can put it in the quarantine
    may_defer: bool = False  # its sender is still connected, and a 4xx leaves it with them

    def at(self, listener: Listener) -> Self:
        """What the MTA said, and what follows from the listener's settings."""
        return replace(
            self,
            own=self.own or listener.submission,
            may_refuse=self.may_refuse and listener.reject,
            may_defer=self.may_refuse and not listener.shadow,
            may_hold=self.may_hold and not listener.shadow,
            shadow=listener.shadow,
        )


class ParsedMessage(Struct, array_like=True):
    identity: bytes
    excerpt: Excerpt


class LabelledMessage(Struct):
    message: bytes | ParsedMessage
    label: Label | None  # None forgets
    user: str = ""
    source: Source = Source.COMMAND
    bulk: bool = False  # it was one of a mailbox, which nobody looked through
    time: float = 0  # for labels that are to be taken back together; otherwise it is now


class Sent(Struct, array_like=True, gc=False):
    """All that is kept of a message that a user sent."""

    user: str
    time: float
    digest: bytes  # of its Message-ID; empty if it has none
    addressees: list[tuple[str, str, str]]  # the address, name and registered domain of each


class FilterResult(Struct):
    """The decisions on one message, for all its recipients."""

    id: str
    envelope: Envelope
    decisions: tuple[Decision, ...] = ()  # one for each recipient; one if there are none
    message: ParsedMessage | None = None  # None if it was not read
    scores: Scores | None = None  # by the shared model, if it gave a verdict
    starter: bool = True  # whether that had a say in them
    other_verdict: Label | None = None  # in shadow mode, the present filter's
    scan: str = ""  # how the virus scan went, if there was one
    deferral: str = ""  # why a user's own mail may not go on now: a `Deferral`
    sent: Sent | None = None  # what a user's own mail says of whom they know

    @property
    def decision(self) -> Decision:
        """The one that a copy for all of them states: the mildest, of those who want filtering."""
        return self.decisions[0] if len(self.decisions) == 1 else min(self.decisions, key=_mildness)

    def only(self, places: list[int]) -> Self:
        """For some of the recipients, by their places in the envelope."""
        if len(places) == len(self.decisions):
            return self
        pairs = [(self.envelope.recipients[place], self.decisions[place]) for place in places]
        recipients, decisions = zip(*pairs, strict=True)
        envelope = replace(self.envelope, recipients=recipients)
        return replace(self, envelope=envelope, decisions=decisions)


def parsed(message: bytes | ParsedMessage) -> ParsedMessage:
    return message if isinstance(message, ParsedMessage) else ParsedMessage(*read_message(message))


def _mildness(decision: Decision) -> tuple[bool, int, int, float]:
    action, verdict = _HARSHNESS[decision.action], _HARSHNESS[decision.verdict]
    return decision.reason == Reason.OPTED_OUT, action, verdict, decision.points
