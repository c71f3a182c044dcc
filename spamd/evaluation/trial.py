"""The scores that tuning rests on: those of a filter that is past its first days."""

import heapq
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from spamd.config import Settings
from spamd.decision import Decision
from spamd.evaluation.replay import Results, empty_pipeline, replay
from spamd.evaluation.streams import Example, Stream
from spamd.evaluation.summary import order_doubts
from spamd.model.evidence import Clue
from spamd.model.labels import Label
from spamd.pipeline import Pipeline

WARM_UP_EACH = 30  # of each class
_WARM_UP_SHARE = 0.2
_WARM_UP_MOST = 1000
_WORST = 5  # mistakes of each kind
_CLUES = 6  # each way


class Mistake(Struct):
    """With the evidence as it stood before the message was learned."""

    source: str
    label: Label
    sender: str
    subject: str
    log_odds: float
    for_spam: list[Clue]
    for_ham: list[Clue]


class Trial(Struct):
    """`refused` marks all that could be refused, so that any `rejected_ham` can be tried on it."""

    results: Results
    warm_up: int  # results at the start that say how a new filter does, and not this one
    notes: list[str]
    mistakes: list[Mistake] = []
    replayed: bool = True  # False if the scores are those that mail got as it was delivered

    @property
    def measured(self) -> Results:
        later = self.results[self.warm_up :]
        return later[~later.unscored]


def run_trial(settings: Settings, stream: Stream, messages: Iterable[Example]) -> Trial:
    """`messages` are the stream's, perhaps behind a progress bar."""
    costs = replace(settings.costs, rejected_ham=settings.costs.tagged_ham)
    with empty_pipeline(replace(settings, costs=costs)) as pipeline:
        watcher = _Watcher(pipeline, stream.size)
        results = replay(pipeline, messages, watch=watcher.see)
    return Trial(results, watcher.warm_up, stream.notes + order_doubts(results), watcher.mistakes())


class _Watcher:
    def __init__(self, pipeline: Pipeline, size: int) -> None:
        self.warm_up = 0
        self._pipeline = pipeline
        self._least = min(_WARM_UP_SHARE * size, _WARM_UP_MOST)
        self._seen: Counter[Label] = Counter()
        self._worst: dict[Label, list[tuple[float, int, Mistake]]] = {one: [] for one in Label}

    def see(self, place: int, message: Example, decision: Decision) -> None:
        is_spam = message.label is Label.SPAM
        if place < self._least or min(self._seen[label] for label in Label) < WARM_UP_EACH:
            self._seen[message.label] += 1
            self.warm_up = place + 1
        elif not decision.unscored and decision.tagged != is_spam:
            worst = self._worst[message.label]
            badness = -decision.log_odds if is_spam else decision.log_odds
            if len(worst) < _WORST or badness > worst[0][0]:
                keep = heapq.heappush if len(worst) < _WORST else heapq.heapreplace
                keep(worst, (badness, place, self._explain(message, decision)))

    def mistakes(self) -> list[Mistake]:
        return [one for worst in self._worst.values() for *_, one in sorted(worst, reverse=True)]

    def _explain(self, message: Example, decision: Decision) -> Mistake:
        clues, excerpt = self._pipeline.explain(message.parsed).clues, message.parsed.excerpt
        return Mistake(
            message.source,
            message.label,
            excerpt.header("from")[:200],
            excerpt.header("subject")[:200],
            decision.log_odds,
            for_spam=[clue for clue in clues if clue.weight > 0][:_CLUES],
            for_ham=[clue for clue in clues if clue.weight < 0][:_CLUES],
        )
