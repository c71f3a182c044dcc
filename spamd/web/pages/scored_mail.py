"""A period's scores, by what was done with each delivery and by what it turned out to be."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlite_utils import Database

from spamd.config.users import Directory
from spamd.evaluation.replay import Floats
from spamd.model.labels import SITE, Label
from spamd.store.queries import review
from spamd.store.records import SCORED, TAGGED

_STEPS = 1000  # to one unit of log odds
_REACH = 100 * _STEPS


class ScoredMail:
    """A verdict that nobody corrected counts as right."""

    def __init__(
        self, db: Database, users: Directory, user: str | None, start: float, shadow: bool
    ) -> None:
        """Nobody sees a verdict in shadow mode. Without `shadow`, such mail needs a label."""
        # By whether it was tagged, by whether it is spam, and by score.
        self._counts = counts = np.zeros((2, 2, 2 * _REACH + 1), np.int64)
        for kind in SCORED:
            tagged, scores = int(kind in TAGGED), review.scores(db, user, start, kind, shadow)
            counts[tagged, tagged] += np.bincount(_place(scores), minlength=2 * _REACH + 1)
        given: defaultdict[int, dict[str, review.Labelled]] = defaultdict(dict)
        for one in review.labelled(db, user, start):
            given[one.row][one.labeller] = one
        self.labelled: list[review.Labelled] = []  # by its user, or else by the site
        for labels in given.values():
            names = (*users.names_of(next(iter(labels.values())).user), SITE)
            self.labelled += [labels[name] for name in names if name in labels][:1]
        for one in self.labelled:
            tagged, place = int(one.kind in TAGGED), _place(int(one.log_odds * _STEPS))
            counts[tagged, tagged, place] -= shadow or not one.shadow
            counts[tagged, int(one.label == Label.SPAM), place] += 1
        self._below = counts.cumsum(axis=2)

    @property
    def totals(self) -> NDArray[np.int64]:
        """By whether it was tagged, and by whether it is spam."""
        return self._below[:, :, -1]

    def up_to(self, log_odds: ArrayLike) -> NDArray[np.int64]:
        """As `totals`, of the mail that scored no more than each of these."""
        return self._below[:, :, _place(np.floor(np.asarray(log_odds) * _STEPS).astype(np.int64))]

    def quantiles(self, shares: ArrayLike) -> Floats:
        below = self._below.sum(axis=(0, 1))
        return np.asarray((below.searchsorted(np.asarray(shares) * below[-1]) - _REACH) / _STEPS)


def _place(steps: ArrayLike) -> NDArray[np.int64]:
    return np.asarray(np.clip(steps, -_REACH, _REACH) + _REACH)
