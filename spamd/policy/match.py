"""What a step of the policy finds, where that settles a message whatever its score."""

from typing import NamedTuple

from spamd.decision import Action, Reason


class Match(NamedTuple):
    action: Action  # DELIVER allows it
    reason: Reason
    matched: str = ""
