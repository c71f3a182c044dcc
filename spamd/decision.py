"""What the filter concludes about one message for one recipient, and what is done about it."""

import math
from enum import StrEnum

from msgspec import Struct

TAG_POINTS = 5.0  # SpamAssassin's threshold, which existing rules expect


class Verdict(StrEnum):
    """What the mail is, from the mildest to the harshest."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"


class Action(StrEnum):
    """What we do with it, likewise."""

    DELIVER = "deliver"
    TAG = "tag"
    HOLD = "hold"
    REJECT = "reject"


class Reason(StrEnum):
    """What settled the verdict. The codes are stored and public; policy/reasons.py words them."""

    SCORE = "score"
    GTUBE = "gtube"
    RULE = "rule"
    DENY_LIST = "deny-list"
    VIRUS = "virus"
    ALLOW_LIST = "allow-list"
    DANGEROUS_FILE = "dangerous-file"
    DMARC = "dmarc"
    OWN_DOMAIN_FORGED = "own-domain-forged"
    CORRESPONDENT = "correspondent"
    OWN_BOUNCE = "own-bounce"
    LABELLED_SPAM = "labelled-spam"
    LABELLED_HAM = "labelled-ham"
    REPORTED_SENDER = "reported-sender"
    RESCUED_SENDER = "rescued-sender"
    CAMPAIGN = "campaign"
    USUAL_SENDER = "usual-sender"
    ORIGINAL = "original"
    UNTRAINED = "untrained"
    DEADLINE = "deadline"
    ERROR = "error"
    PASS_THROUGH = "pass-through"
    OWN = "own"
    OPTED_OUT = "opted-out"
    SEALED = "sealed"
    UNKNOWN = "unknown"  # why mail in the history of format 1 went unscored


UNSCORED = (
    *(Reason.UNTRAINED, Reason.DEADLINE, Reason.ERROR, Reason.PASS_THROUGH),
    *(Reason.OWN, Reason.OPTED_OUT, Reason.SEALED, Reason.UNKNOWN),
)


class Exemption(StrEnum):
    """Why the action is milder than the reason calls for."""

    POSTMASTER = "postmaster"
    RELAY = "relay"
    LIST = "list"
    FORWARDER = "forwarder"
    SAMPLED = "sampled"
    SHARED_COPY = "shared-copy"
    CANNOT_HOLD = "cannot-hold"


class Decision(Struct, frozen=True, gc=False):
    """Codes are plain strings here, as a stored one may come from a later release."""

    reason: str
    verdict: Verdict = Verdict.HAM
    action: Action = Action.DELIVER
    log_odds: float = 0.0
    points: float = 0.0  # one decimal; TAG_POINTS or more exactly when the verdict is spam
    matched: str = ""  # the rule, list entry, file or virus behind the reason
    exemption: str = ""
    unproven_allow: str = ""  # an allow entry that names the sender, whom nothing authenticated

    @property
    def probability(self) -> float:
        return probability_of(self.log_odds)

    @property
    def tagged(self) -> bool:
        """Held and refused mail count too."""
        return self.action is not Action.DELIVER

    @property
    def unscored(self) -> str:
        """The reason, if it left the message without a verdict."""
        return str(self.reason) if self.reason in UNSCORED else ""

    @property
    def summary(self) -> str:
        """The one word that the log, the metrics and the history give as the verdict."""
        if self.action is Action.REJECT:
            return "reject"
        return "unscored" if self.reason in UNSCORED else self.verdict.value


def probability_of(log_odds: float) -> float:
    return 0.5 * (1 + math.tanh(log_odds / 2))
