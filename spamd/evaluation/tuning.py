"""What each choice of costs would have done. The fields of `Tuning` are the keys of `--json`."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from spamd.config import Costs
from spamd.evaluation.budget import Advice, advise, with_tagged_ham
from spamd.evaluation.measures import share_interval
from spamd.evaluation.replay import Flags, Floats, Results
from spamd.evaluation.summary import FEW
from spamd.evaluation.trial import Trial

_DAY = 86400
_TAG_ODDS = (1, 3, 9, 30, 99, 300, 999)
_REJECT_ODDS = (99, 999, 9999, 99999)


class Volume(Struct):
    """A week's mail or, if that is not known, a thousand messages."""

    ham: float
    spam: float
    weekly: bool


class Rate(Struct):
    """`count` messages of those measured make `value` in the volume, with a 95% interval."""

    count: int
    value: float
    low: float
    high: float


class Tagging(Struct):
    tagged_ham: float
    ham_tagged: Rate
    spam_tagged: Rate
    spam_missed: Rate


class Refusing(Struct):
    rejected_ham: float
    ham_refused: Rate
    spam_refused: Rate


class Tuning(Struct):
    replayed: bool
    warm_up: int
    ham: int
    spam: int
    enough: bool
    costs: Costs
    volume: Volume
    tagging: list[Tagging]  # these two are empty unless both classes were measured
    refusing: list[Refusing]
    advice: Advice
    notes: list[str]


def tune(trial: Trial, costs: Costs, budget: float, per_week: int | None = None) -> Tuning:
    results = trial.measured
    spam = int(results.is_spam.sum())
    ham = len(results) - spam
    volume = _volume(results, per_week)
    advice = advise(results.log_odds[~results.is_spam], budget, costs)
    enough = min(ham, spam) >= FEW
    if not enough:
        advice = replace(advice, costs=None, vouched=False)
    tagging, refusing = [], []
    if ham and spam:
        chosen = [costs, advice.costs or costs]
        tags = {costs.missed_spam * odds for odds in _TAG_ODDS} | {c.tagged_ham for c in chosen}
        tagging = [_tagging(results, volume, with_tagged_ham(costs, one)) for one in _tidy(tags)]
        rejects = {costs.missed_spam * odds for odds in _REJECT_ODDS} | {costs.rejected_ham}
        refusing = [
            _refusing(results, volume, replace(costs, rejected_ham=one))
            for one in _tidy(rejects)
            if one >= costs.tagged_ham
        ]
    return Tuning(
        replayed=trial.replayed,
        warm_up=trial.warm_up,
        ham=ham,
        spam=spam,
        enough=enough,
        costs=costs,
        volume=volume,
        tagging=tagging,
        refusing=refusing,
        advice=advice,
        notes=trial.notes,
    )


def _tidy(costs: set[float]) -> list[float]:
    """0.1 x 3 and 0.3 are one choice."""
    return sorted({float(f"{cost:.15g}") for cost in costs})


def _tagging(results: Results, volume: Volume, costs: Costs) -> Tagging:
    tagged = results.log_odds > costs.tag_threshold
    ham, spam = tagged[~results.is_spam], tagged[results.is_spam]
    return Tagging(
        costs.tagged_ham,
        _rate(ham, volume.ham),
        _rate(spam, volume.spam),
        _rate(~spam, volume.spam),
    )


def _refusing(results: Results, volume: Volume, costs: Costs) -> Refusing:
    refused = results.refused & (results.log_odds > costs.reject_threshold)
    ham, spam = refused[~results.is_spam], refused[results.is_spam]
    return Refusing(costs.rejected_ham, _rate(ham, volume.ham), _rate(spam, volume.spam))


def _rate(happened: Flags, volume: float) -> Rate:
    count, total = int(happened.sum()), len(happened)
    low, high = share_interval(count, total)
    return Rate(count, volume * count / total, volume * low, volume * high)


def _volume(results: Results, per_week: int | None) -> Volume:
    ham, spam = (_weekly(results.arrived[of]) for of in (~results.is_spam, results.is_spam))
    if ham and spam and not per_week:
        return Volume(ham, spam, weekly=True)
    total, spam_share = per_week or 1000, int(results.is_spam.sum()) / max(len(results), 1)
    return Volume(total * (1 - spam_share), total * spam_share, weekly=bool(per_week))


def _weekly(arrived: Floats) -> float | None:
    """From the middle four fifths of the dates, as spam forges dates years away."""
    dated = arrived[~np.isnan(arrived)]
    if len(dated) <= len(arrived) / 2:
        return None
    first, last = np.quantile(dated, (0.1, 0.9))
    days = float(last - first) / 0.8 / _DAY
    return 7 * len(arrived) / days if days >= 1 else None
