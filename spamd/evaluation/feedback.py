"""Which labels the users give, and when."""

import random
from collections import defaultdict
from enum import StrEnum

from spamd.model.labels import Label

FIRST_LABELLED = 200
DELAYS = (50, 500)
WRONG_SHARE = 0.03


class Feedback(StrEnum):
    FULL = "full"  # every label, at once
    ERRORS = "errors"  # after the first messages, only mistakes
    MISTAKES = "mistakes"  # only mistakes, from the first message on
    DELAYED = "delayed"
    NOISY = "noisy"


class Users[Message]:
    """Seeded, so that every run, and every filter in a comparison, meets the same users."""

    def __init__(self, feedback: Feedback) -> None:
        self._feedback = feedback
        self._chance = random.Random(0)
        self._seen = 0
        self._due: defaultdict[int, list[tuple[Message, Label]]] = defaultdict(list)

    def receive(self, message: Message, label: Label, tagged: bool) -> list[tuple[Message, Label]]:
        """The labels that they give before the next message comes."""
        self._seen += 1
        delay = 0
        match self._feedback:
            case Feedback.ERRORS if self._seen > FIRST_LABELLED and tagged == (label is Label.SPAM):
                return []
            case Feedback.MISTAKES if tagged == (label is Label.SPAM):
                return []
            case Feedback.DELAYED:
                delay = self._chance.randint(*DELAYS)
            case Feedback.NOISY if self._chance.random() < WRONG_SHARE:
                label = Label.HAM if label is Label.SPAM else Label.SPAM
        self._due[self._seen + delay].append((message, label))
        return self._due.pop(self._seen, [])
