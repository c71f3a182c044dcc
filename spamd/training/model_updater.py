"""Brings a model up to date with the ledger's labels, a slice of time at a go."""

import math
import time
from collections import defaultdict, deque
from functools import partial
from itertools import islice

from spamd.config.users import is_same_person
from spamd.model.calibration import RECENT_SCORES, calibrate
from spamd.model.holdout_scores import ham_scores, holdout_scores
from spamd.model.learner import Learner
from spamd.model.model import RECIPE, Model
from spamd.model.overrides import SITE
from spamd.model.refusal import floor_above, refusal_floor
from spamd.model.updates import Basis, Update
from spamd.store.database import Connection
from spamd.store.tables import counts, history, ledger
from spamd.store.tables.ledger import MessageLabels

# A batch this large beside what is held is mixed with all of that and learned afresh, so that a
# folder of spam and then a folder of ham give what the two together would.
_LARGE_SHARE = 0.25
_LARGE_BATCH = 8
_INSTANT_SECONDS = 2e-5
_HEAD_START = 200  # messages of each class
_NEWS_SHARE = 0.08  # of the track record: this much more of it calls for a new calibration


class ModelUpdater:
    def __init__(self, db: Connection, model: Model | None = None, megabytes: int = 10**9) -> None:
        """A model that is given must equal the token rows. Nothing here writes to the database."""
        self._db = db
        self._most_tokens = Model.tokens_in(megabytes * 10**6)
        self._salt, recipe, _ = counts.read_site(db)
        self._backlog: deque[MessageLabels] = deque()
        self.change = 0  # the latest that has been taken into the backlog
        self.afresh = False  # the learner owes nothing to the stored rows
        self._floor = math.inf
        self._latest_message = 0
        self._learned, self._next_calibration = 0, 0.0
        if recipe == RECIPE:
            self._start(model or counts.read_model(db, self._salt), counts.read_updates(db))
        else:
            self._start_afresh()

    @property
    def left(self) -> int:
        return len(self._backlog)

    def advance(self, seconds: float, polite: bool = False) -> None:
        self._take_changes()
        self._latest_message = history.latest_message(self._db)
        deadline = time.monotonic() + seconds
        while self._backlog and time.monotonic() < deadline:
            self._learn(self._backlog[0])
            self._backlog.popleft()
            if polite:
                give_way()
        if not self._backlog:
            figures = self.learner.model.figures
            figures["refusal_floor"] = math.inf if history.recent_rescue(self._db) else self._floor
            users = [user for user in islice(self.learner.updates.taught, 4) if user != SITE]
            alone = len(users) == 1 or (len(users) == 2 and is_same_person(*users))
            figures["sole_user"] = max(users, key=len).encode() if alone else b""

    def mark_saved(self) -> None:
        self.learner.counts.mark_saved()
        self.learner.updates.changed.clear()
        self.afresh = False

    def _learn(self, case: MessageLabels) -> None:
        updates = self.learner.updates
        self.learner.hold(case.message, case.labels, case.delivered)
        while self.learner.evict(self._most_tokens):
            pass
        for update in updates.by_message.get(case.message, ()):
            if not update.label.is_spam and update.first_score is not None:
                self._floor = max(self._floor, floor_above(update.first_score))
        self._learned += 1
        if self._learned + self._latest_message >= self._next_calibration:
            self._calibrate()

    def _calibrate(self) -> None:
        model, delivered = self.learner.model, history.recent_scores(self._db)
        record = holdout_scores(self.learner.updates, delivered)
        labels = [record[message].label for message in delivered]
        calibration = calibrate(list(record.values()))
        arrived = labels.count(False), labels.count(True)
        model.figures["calibration"] = calibration.prior_corrected(model.learned, arrived)
        self._floor = refusal_floor(ham_scores(self.learner.updates))
        news = _NEWS_SHARE * min(len(record), RECENT_SCORES)
        self._next_calibration = self._learned + self._latest_message + news

    def _take_changes(self) -> None:
        """`change` moves last: after an interrupt, a save must not pass over these labels."""
        change, cases = ledger.changes_after(self._db, self.change)
        held = len(self.learner.updates.by_message) + self.left
        if len(cases) >= max(_LARGE_BATCH, _LARGE_SHARE * held):
            self._start_afresh()
        else:
            self._backlog.extend(_mixed(cases))
            self.change = change

    def _start_afresh(self) -> None:
        change, _ = ledger.changes_after(self._db, self.change)
        self._backlog = deque(_mixed(ledger.all_labelled(self._db)))
        self._start(Model.empty(self._salt), [])
        self.afresh, self.change = True, change

    def _start(self, model: Model, updates: list[Update]) -> None:
        self.learner = Learner(model, updates, partial(ledger.excerpt_of, self._db))
        self._floor = refusal_floor(ham_scores(self.learner.updates))
        self._learned, self._next_calibration = 0, 0.0


def give_way() -> None:
    """Linux moves a waiting worker to this processor at once only if it falls idle."""
    time.sleep(_INSTANT_SECONDS)


def _mixed(cases: list[MessageLabels]) -> list[MessageLabels]:
    """Each user's classes spread evenly through one another, and the users taking turns.

    Taking turns keeps whoever has most to say from founding the model alone. The site's labels
    start ahead and users' moves behind: a model that knows nothing yet would share any of them.
    """
    piles: defaultdict[tuple[str, bool], dict[bool | None, list[MessageLabels]]] = defaultdict(dict)
    for case in cases:
        first = next(iter(case.labels), None)
        teacher = (first.user, first.basis is Basis.ACTED) if first else (SITE, False)
        piles[teacher].setdefault(first.is_spam if first else None, []).append(case)

    def head_start(teachers: list[tuple[str, bool]]) -> int:
        held = (sum(len(piles[one].get(kind, ())) for one in teachers) for kind in (False, True))
        return 2 * min(_HEAD_START, *held)

    ahead = head_start([one for one in piles if one[0] == SITE])
    behind = head_start([one for one in piles if one[0] != SITE and not one[1]])
    placed = []
    for (user, acted), kinds in piles.items():
        start = -ahead if user == SITE else behind * acted
        total = sum(map(len, kinds.values()))
        for pile in kinds.values():
            placed += [(start + (n + 0.5) / len(pile) * total, case) for n, case in enumerate(pile)]
    return [case for _, case in sorted(placed, key=lambda item: (item[0], item[1].message))]
