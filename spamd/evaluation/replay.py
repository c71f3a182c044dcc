"""Score each message, then learn it, through the calls that the daemon makes."""

import random
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from spamd.config import Settings
from spamd.decision import Action, Decision, Exemption
from spamd.evaluation.feedback import Feedback, Users
from spamd.evaluation.streams import Example
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import Envelope, LabelledMessage, ParsedMessage

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Watch = Callable[[int, Example, Decision], None]


class Results(Struct):
    """An entry for each message, in the order of the replay."""

    is_spam: Flags
    log_odds: Floats
    tagged: Flags  # refused mail too
    refused: Flags  # or spared by lot: it would have been refused another time
    unscored: Flags
    arrived: Floats  # nan where it is not known

    def __len__(self) -> int:
        return len(self.is_spam)

    def __getitem__(self, part: slice | Flags) -> Results:
        return Results(*(column[part] for column in astuple(self)))

    @classmethod
    def of(cls, rows: Sequence[tuple[bool, float, bool, bool, bool, float | None]]) -> Results:
        is_spam, log_odds, tagged, refused, unscored, arrived = (
            np.array(rows, float).reshape(-1, 6).T
        )
        return cls(is_spam > 0, log_odds, tagged > 0, refused > 0, unscored > 0, arrived)

    def lines(self) -> Iterable[str]:
        """The results file."""
        for is_spam, log_odds, tagged in zip(self.is_spam, self.log_odds, self.tagged, strict=True):
            yield f"{_word(is_spam)} {float(log_odds)!r} {_word(tagged)}\n"


def empty_pipeline(settings: Settings) -> Pipeline:
    """Empty and in memory. It scores even where the site has filtering switched off."""
    return Pipeline(replace(settings, pass_through=False), in_memory=True)


def replay(
    pipeline: Pipeline,
    messages: Iterable[Example],
    feedback: Feedback = Feedback.FULL,
    watch: Watch | None = None,
) -> Results:
    """`watch` sees each message, with its place, while the filter is still as it scored it."""
    envelope = Envelope(may_refuse=True)
    users = Users[ParsedMessage](feedback)
    rows = []
    state = random.getstate()
    random.seed(0)  # the filter draws lots for which refusals to spare
    try:
        for place, message in enumerate(messages):
            result = pipeline.decide(envelope, message.parsed)
            pipeline.record(result, "delivered")
            decision = result.decision
            if watch:
                watch(place, message, decision)
            is_spam, tagged = message.label is Label.SPAM, decision.tagged
            refused = decision.action is Action.REJECT or decision.exemption == Exemption.SAMPLED
            rows.append(
                (
                    is_spam,
                    decision.log_odds,
                    tagged,
                    refused,
                    bool(decision.unscored),
                    message.arrived,
                )
            )
            if labels := users.receive(message.parsed, message.label, tagged):
                pipeline.trainer.add_labels(
                    [LabelledMessage(known, label) for known, label in labels]
                )
    finally:
        random.setstate(state)
    return Results.of(rows)


def _word(is_spam: bool) -> Label:
    return Label.SPAM if is_spam else Label.HAM
