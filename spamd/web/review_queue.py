"""A viewer's recent mail, read in the background: its campaigns, and what is worth a label."""

import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from spamd.config import Costs
from spamd.decision import Decision
from spamd.evaluation.replay import Flags, Floats
from spamd.store.database import reading
from spamd.store.tables.history import DAY
from spamd.web.auth.viewer import Viewer
from spamd.web.catalogue import NO_LABEL, Columns, Key, Kind
from spamd.web.context import Context, Item
from spamd.web.similarity import Terms, groups_of, terms_of

LATEST = 2000  # messages, and besides them
DOUBTFUL = 500  # older ones that were close calls
_RESCORED = 300
_QUEUE = 40
_OPENING = 200
_BATCH = 20
_WAIT_SECONDS = 0.1
_STALE_SECONDS = 300
_REST = 10  # times as long as a survey took, before the next


class Group(Struct):
    keys: list[Key]  # the latest, then the others from the most like it
    tagged: int


class Survey(Struct):
    campaigns: list[Group]  # the largest first
    questions: list[tuple[Key, int]]  # with the size of its group; the most telling first
    finished: float
    seconds: float


class Question(Struct):
    item: Item
    decision: Decision  # as the filter sees it now
    alike: int
    worth: float
    opening: str  # of its text


def worth(log_odds: ArrayLike, costs: Costs, alike: ArrayLike = 1) -> Floats:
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
        self._surveys: dict[Viewer, Survey] = {}

    def survey(self, viewer: Viewer, patient: bool = True) -> Survey | None:
        """None while the first is being made. Only a patient caller hears of a failure."""
        with self._lock:
            last = self._surveys.get(viewer)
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
        return self._surveys.get(viewer)

    def queue(self, viewer: Viewer, survey: Survey) -> list[Question]:
        """Scored again, since the last label may have settled others."""
        context, sizes = self._context, dict(survey.questions)
        items = context.items_at(viewer, list(sizes))
        waiting = [(key, item) for key, item in items.items() if not item.label][:_QUEUE]
        questions = self._ask([(item, sizes[key]) for key, item in waiting])
        return sorted(questions, key=lambda question: -question.worth)

    def forget_stale(self) -> None:
        with self._lock:
            for viewer, survey in list(self._surveys.items()):
                if time.monotonic() > survey.finished + _STALE_SECONDS:
                    del self._surveys[viewer]
            for viewer, job in list(self._running.items()):
                if job.done():
                    del self._running[viewer]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _make(self, viewer: Viewer) -> None:
        context, began = self._context, time.monotonic()
        context.give_way()
        costs = context.users.costs_of(viewer.user)
        mail, open_question = self._recent(viewer, costs)
        terms: dict[int, Terms] = {}
        for start in range(0, len(mail), _BATCH):
            context.give_way()
            texts = context.texts(mail.message[start : start + _BATCH].tolist())
            terms |= {message: terms_of(known.excerpt) for message, known in texts.items()}
        kept = np.isin(mail.message, list(terms))
        mail, open_question = mail[kept], open_question[kept]
        tagged, worths = mail.tagged, worth(mail.log_odds, costs)
        campaigns, candidates = [], []
        for places in groups_of([terms[message] for message in mail.message.tolist()]):
            context.give_way()
            if len(places) > 1:
                campaigns.append(Group(mail.keys(places), int(tagged[places].sum())))
            if unasked := [place for place in places if open_question[place]]:
                best = max(unasked, key=worths.__getitem__)
                rank = float(worths[best]) + 0.5 * math.log(len(places))
                candidates.append((rank, mail.keys([best])[0], len(places)))
        campaigns.sort(key=lambda group: -len(group.keys))
        questions = self._rank(viewer, {key: n for _, key, n in sorted(candidates)[-_RESCORED:]})
        now = time.monotonic()
        self._surveys[viewer] = Survey(campaigns, questions, now, now - began)

    def _recent(self, viewer: Viewer, costs: Costs) -> tuple[Columns, Flags]:
        """One delivery of each message, the latest first, and whether it lacks a label."""
        context = self._context
        start = time.time() - context.settings.retention.text_days * DAY
        with reading(context.files) as db:
            mail, _ = context.catalogue.since(db, viewer, start)
            usable = mail.readable_by(viewer) & (mail.kind != Kind.UNDELIVERED.value)
            places = np.flatnonzero(usable)[::-1]
            older = places[LATEST:]
            if len(older) > DOUBTFUL:
                older = older[np.argpartition(-worth(mail.log_odds[older], costs), DOUBTFUL)]
            mail = mail[np.concatenate([places[:LATEST], np.sort(older[:DOUBTFUL])[::-1]])]
            mail = mail[np.sort(np.unique(mail.message, return_index=True)[1])]
            return mail, context.catalogue.labels(db, mail) == NO_LABEL

    def _rank(self, viewer: Viewer, sizes: dict[Key, int]) -> list[tuple[Key, int]]:
        items = list(self._context.items_at(viewer, list(sizes)).items())
        questions = []
        for start in range(0, len(items), _BATCH):
            self._context.give_way()
            questions += self._ask(
                [(one, sizes[key]) for key, one in items[start : start + _BATCH]]
            )
        questions.sort(key=lambda one: (-one.worth, -one.item.delivery.time))
        return [(question.item.key, question.alike) for question in questions]

    def _ask(self, items: list[tuple[Item, int]]) -> list[Question]:
        context, questions = self._context, []
        texts = context.texts([item.message for item, _ in items])
        for item, alike in items:
            if known := texts.get(item.message):
                user = item.delivery.user
                decision = context.pipeline.check(known, user)
                value = float(worth(decision.log_odds, context.users.costs_of(user), alike))
                questions.append(
                    Question(item, decision, alike, value, known.excerpt.text[:_OPENING])
                )
        return questions
