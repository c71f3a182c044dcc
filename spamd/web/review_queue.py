"""A viewer's recent mail, read in the background: its campaigns, and what is worth a label."""

import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from spamd.config import Costs
from spamd.decision import Decision
from spamd.evaluation.replay import Floats
from spamd.feedback.audit import Suspect, audit_labels
from spamd.store.queries import review
from spamd.store.queries.search import Query
from spamd.store.records import TAGGED
from spamd.tokens.fingerprints import campaigns_of, sketch_of
from spamd.tokens.hashing import Keys
from spamd.tokens.tokeniser import tokenise
from spamd.types import DAY
from spamd.web.auth.viewer import Viewer
from spamd.web.context import Context, Item

LATEST = 2000  # messages, and besides them
DOUBTFUL = 500  # the closest calls
_RESCORED = 300
_QUEUE = 40
_OPENING = 200
_BATCH = 20
_WAIT_SECONDS = 0.1
_STALE_SECONDS = 300
_REST = 10  # times as long as a ranking took, before the next


class Campaign(Struct):
    rows: list[int]  # the latest, then the others from the most like it
    tagged: int


class Ranking(Struct):
    campaigns: list[Campaign]  # the largest first
    questions: list[tuple[int, int]]  # with the size of its group; the most telling first
    suspects: list[Suspect]
    finished: float
    seconds: float


class Question(Struct):
    item: Item
    decision: Decision  # as the filter sees it now
    alike: int
    worth: float
    opening: str  # of its text


def worth(log_odds: ArrayLike, costs: Costs, alike: int = 1) -> Floats:
    """The log of what a label would teach: the doubt, and in part the mail that it speaks for.

    Doubt is greatest in the unsure band, and falls as the odds of being wrong do outside it.
    """
    low, high = sorted((0, costs.tag_threshold))
    scores = np.asarray(log_odds)
    return np.asarray(0.5 * np.log(alike) - np.abs(scores - scores.clip(low, high)))


class ReviewQueue:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._thread = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._running: dict[Viewer, Future[None]] = {}
        self._rankings: dict[Viewer, Ranking] = {}

    def ranking(self, viewer: Viewer, patient: bool = True) -> Ranking | None:
        """None while the first is being made. Only a patient caller hears of a failure."""
        with self._lock:
            oldest = time.monotonic() - _STALE_SECONDS
            for stale in [
                one for one, made in self._rankings.copy().items() if made.finished < oldest
            ]:
                del self._rankings[stale]
            last = self._rankings.get(viewer)
            quick = not last or last.seconds < _WAIT_SECONDS
            due = not last or quick or time.monotonic() > last.finished + _REST * last.seconds
            if patient and (job := self._running.get(viewer)) and job.done():
                self._running.pop(viewer).result()  # for its exception
            if due and viewer not in self._running:
                self._running[viewer] = self._thread.submit(self._make, viewer)
            job = self._running.get(viewer)
        if job and quick and patient:
            with self._context.hurry(-1):
                wait([job], _WAIT_SECONDS)
        return self._rankings.get(viewer)

    def queue(self, viewer: Viewer, ranking: Ranking) -> list[Question]:
        """Scored again, since the last label may have settled others."""
        context, sizes = self._context, dict(ranking.questions)
        items = context.items_at(viewer, list(sizes))
        waiting = [(key, item) for key, item in items.items() if not item.label][:_QUEUE]
        questions = self._ask([(item, sizes[key]) for key, item in waiting])
        return sorted(questions, key=lambda question: -question.worth)

    def suspects(self, viewer: Viewer) -> list[Suspect]:
        found = audit_labels(self._context.pipeline, viewer.only)
        return [one for one in found if self._context.may_read(viewer, one.user)]

    def drop_suspect(self, viewer: Viewer, id: str) -> None:
        if ranking := self._rankings.get(viewer):
            ranking.suspects = [one for one in ranking.suspects if one.id != id]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _make(self, viewer: Viewer) -> None:
        context, began = self._context, time.monotonic()
        context.give_way()
        costs = context.users.costs_of(viewer.user)
        mail, sketches = self._recent(viewer, costs), dict[int, Keys]()
        for start in range(0, len(mail), _BATCH):
            context.give_way()
            texts = context.queries.texts([item.message for item in mail[start : start + _BATCH]])
            sketches |= {key: sketch_of(tokenise(one.excerpt, 0)) for key, one in texts.items()}
        mail = [item for item in mail if item.message in sketches]
        worths = worth([item.delivery.log_odds for item in mail], costs)
        campaigns, candidates = [], []
        for places in campaigns_of([sketches[item.message] for item in mail]):
            if len(places) > 1:
                tagged = sum(mail[place].kind in TAGGED for place in places)
                campaigns.append(Campaign([mail[place].row for place in places], tagged))
            if unasked := [place for place in places if not mail[place].label]:
                best = max(unasked, key=worths.__getitem__)
                candidates.append((worths[best] + 0.5 * math.log(len(places)), best, len(places)))
        campaigns.sort(key=lambda campaign: -len(campaign.rows))
        questions = self._rank(
            [(mail[place], n) for _, place, n in sorted(candidates)[-_RESCORED:]]
        )
        suspects, now = self.suspects(viewer), time.monotonic()
        self._rankings[viewer] = Ranking(campaigns, questions, suspects, now, now - began)

    def _recent(self, viewer: Viewer, costs: Costs) -> list[Item]:
        """One delivery of each message, the latest first."""
        context = self._context
        start = time.time() - context.settings.retention.text_days * DAY
        readable = partial(context.may_read, viewer)
        with context.queries.opened() as db:
            rows = review.recent(db, viewer.only, start, readable, LATEST)
            if len(rows) == LATEST:
                rows += review.recent(
                    db, viewer.only, start, readable, DOUBTFUL, costs.tag_threshold / 2
                )
        first = {item.message: item for item in context.items(viewer, Query(rows=rows))[::-1]}
        return sorted(first.values(), key=lambda item: -item.delivery.time)

    def _rank(self, items: list[tuple[Item, int]]) -> list[tuple[int, int]]:
        questions = []
        for start in range(0, len(items), _BATCH):
            self._context.give_way()
            questions += self._ask(items[start : start + _BATCH])
        questions.sort(key=lambda one: (-one.worth, -one.item.delivery.time))
        return [(question.item.row, question.alike) for question in questions]

    def _ask(self, items: list[tuple[Item, int]]) -> list[Question]:
        context, questions = self._context, []
        texts = context.queries.texts([item.message for item, _ in items])
        for item, alike in items:
            if known := texts.get(item.message):
                user = item.delivery.user
                decision = context.pipeline.check(known, user)
                value = float(worth(decision.log_odds, context.users.costs_of(user), alike))
                questions.append(
                    Question(item, decision, alike, value, known.excerpt.text[:_OPENING])
                )
        return questions
