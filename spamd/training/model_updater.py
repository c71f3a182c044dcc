"""Brings a model up to date with the ledger's labels, a slice of time at a go."""

import math
import time
from collections import defaultdict, deque
from functools import partial
from itertools import islice

from spamd.config import Retention
from spamd.config.users import is_same_person
from spamd.model.calibration import calibrate
from spamd.model.labels import SITE, Basis, UserLabel
from spamd.model.learner import Learner
from spamd.model.model import RECIPE, Model
from spamd.model.presuming import presumed_classes
from spamd.model.refusal import floor_above, is_scored_ham, refusal_floor
from spamd.model.updates import Update
from spamd.store.database import Connection
from spamd.store.tables import counts, history, ledger
from spamd.store.tables.ledger import MessageLabels

# A batch this large beside what is held is mixed with all of that and learned afresh, so that a
# folder of spam and then a folder of ham give what the two together would.
_LARGE_SHARE = 0.25
_LARGE_BATCH = 8
_HEAD_START = 200  # messages of each class
_NEWS_SHARE = 0.08  # of the recent mail: so many more labels or messages call for a new review


class ModelUpdater:
    def __init__(self, db: Connection, retention: Retention, model: Model | None = None) -> None:
        """A model that is given must equal the token rows. Nothing here writes to the database."""
        self._db, self._retention = db, retention
        self._most_tokens = Model.tokens_in(retention.model_megabytes * 10**6)
        self._salt, recipe, _ = counts.read_site(db)
        self._backlog: deque[MessageLabels] = deque()
        self.change = 0  # the latest that has been taken into the backlog
        self.afresh = False  # the learner owes nothing to the stored rows
        self._floor = math.inf
        self._latest_message = 0
        self._learned, self._next_review, self._reviewing = 0, 0.0, False
        if recipe == RECIPE:
            self._start(model or counts.read_model(db, self._salt), counts.read_updates(db))
        else:
            self._start_afresh()

    @property
    def left(self) -> int:
        return len(self._backlog)

    def advance(self, seconds: float) -> None:
        self._take_changes()
        self._latest_message = history.latest_message(self._db)
        deadline = time.monotonic() + seconds
        while self._backlog and time.monotonic() < deadline:
            self._learn(self._backlog[0])
            self._backlog.popleft()
            if not self._backlog and self._reviewing:
                self.review_arrivals()
        if not self._backlog:
            figures = self.learner.model.figures
            figures["refusal_floor"] = math.inf if history.recent_rescue(self._db) else self._floor
            users = [user for user in islice(self.learner.updates.given_by, 4) if user != SITE]
            alone = len(users) == 1 or (len(users) == 2 and is_same_person(*users))
            figures["sole_user"] = max(users, key=len).encode() if alone else b""

    def mark_saved(self) -> None:
        self.learner.counts.mark_saved()
        self.learner.updates.changed.clear()
        self.afresh = False

    def review_arrivals(self) -> None:
        """Fit the calibration to recent mail, and put what is to be presumed into the backlog."""
        model, updates, arrived = (
            self.learner.model,
            self.learner.updates,
            history.recent_scores(self._db),
        )
        for message in arrived.keys() & updates.by_message.keys():
            for label in (update.label for update in updates.by_message[message]):
                if label.basis >= Basis.FOUND and updates.trusted(label.user):
                    arrived[message] = arrived[message]._replace(label=label.is_spam)
                    break
        model.figures["calibration"] = calibrate(list(arrived.values()))
        self._floor = refusal_floor(updates)
        usable = history.uncorrected(self._db, self._retention)
        chosen = presumed_classes(model, arrived, usable, updates.presumed)
        self._backlog += [
            MessageLabels(message, []) for message in updates.presumed if message not in chosen
        ]
        for message in sorted(chosen.keys() - updates.presumed.keys()):
            labels = [UserLabel(SITE, chosen[message], Basis.PRESUMED)]
            self._backlog.append(MessageLabels(message, labels, arrived[message].scores.site))
        self._reviewing = False
        self._next_review = self._news + _NEWS_SHARE * len(arrived)

    @property
    def _news(self) -> int:
        return self._learned + self._latest_message

    def _learn(self, labelled: MessageLabels) -> None:
        updates = self.learner.updates
        only_presumed = all(label.basis is Basis.PRESUMED for label in labelled.labels) and (
            bool(labelled.labels) or labelled.message in updates.presumed
        )
        self.learner.hold(labelled.message, labelled.labels, labelled.arrival_score)
        while self.learner.evict(self._most_tokens):
            pass
        for update in filter(is_scored_ham, updates.by_message.get(labelled.message, ())):
            self._floor = max(self._floor, floor_above(update.first_score or 0))
        if not only_presumed:
            self._learned += 1
            self._reviewing |= self._news >= self._next_review

    def _take_changes(self) -> None:
        """`change` moves last: after an interrupt, a save must not pass over these labels."""
        change, labelled = ledger.changes_after(self._db, self.change)
        held = len(self.learner.updates.by_message) + self.left
        if len(labelled) >= max(_LARGE_BATCH, _LARGE_SHARE * held):
            self._start_afresh()
        else:
            # What is withdrawn leaves in the opposite order to its coming, which undoes it exactly.
            self._backlog.extend([one for one in reversed(labelled) if not one.labels])
            self._backlog.extend(_mixed([one for one in labelled if one.labels]))
            self.change = change

    def _start_afresh(self) -> None:
        change, _ = ledger.changes_after(self._db, self.change)
        self._backlog = deque(_mixed(ledger.all_labelled(self._db)))
        self._start(Model.empty(self._salt), [])
        self.afresh, self.change = True, change

    def _start(self, model: Model, updates: list[Update]) -> None:
        self.learner = Learner(model, updates, partial(ledger.excerpt_of, self._db))
        self._floor = refusal_floor(self.learner.updates)
        self._next_review = 0.0


def _mixed(labelled: list[MessageLabels]) -> list[MessageLabels]:
    """Each user's classes spread evenly through one another, and the users taking turns.

    Taking turns keeps whoever has most to say from founding the model alone. The site's labels
    start ahead and users' corrections behind: a model that knows nothing would share any of them.
    """
    piles: defaultdict[tuple[str, bool], dict[bool, list[MessageLabels]]] = defaultdict(dict)
    for one in labelled:
        first = one.labels[0]
        late = first.basis is Basis.ACTED or bool(first.corrected and first.user != SITE)
        piles[first.user, late].setdefault(first.is_spam, []).append(one)

    def head_start(givers: list[tuple[str, bool]]) -> int:
        held = (sum(len(piles[one].get(kind, ())) for one in givers) for kind in (False, True))
        return 2 * min(_HEAD_START, *held)

    ahead = head_start([one for one in piles if one[0] == SITE])
    behind = head_start([one for one in piles if one[0] != SITE and not one[1]])
    placed = []
    for (user, late), kinds in piles.items():
        start = -ahead if user == SITE else behind * late
        total = sum(map(len, kinds.values()))
        for pile in kinds.values():
            placed += [(start + (n + 0.5) / len(pile) * total, one) for n, one in enumerate(pile)]
    return [one for _, one in sorted(placed, key=lambda item: (item[0], item[1].message))]
