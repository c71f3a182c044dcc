"""Is it working? Mail, verdicts, corrections and delay over a period, and the scores."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray
from sqlite_utils import Database

from spamd.config import Costs
from spamd.config.users import Directory
from spamd.evaluation.replay import Floats
from spamd.evaluation.report.plot import Axis, Chart, Plot, decades, round_ticks
from spamd.model.labels import Label
from spamd.store.queries import review
from spamd.store.records import TAGGED, Kind
from spamd.web.pages.scored_mail import ScoredMail
from spamd.web.wording import KINDS

_BINS = 40


class Period(NamedTuple):
    name: str
    hours: int  # of each bar
    bars: int
    ticks: int  # bars between them
    form: str

    def edges(self) -> Floats:
        """It ends with this hour, or this day. Days are those of the clock."""
        hour = datetime.now().replace(minute=0, second=0, microsecond=0)
        end = hour + timedelta(hours=1 if self.hours == 1 else 24 - hour.hour)
        steps = range(-self.bars, 1)
        times = [(end + timedelta(hours=self.hours * step)).timestamp() for step in steps]
        return np.maximum.accumulate(times)  # a change of the clocks skips an hour


PERIODS = {
    "day": Period("24 hours", 1, 24, 6, "%H:%M"),
    "week": Period("7 days", 6, 28, 4, "%a"),
    "month": Period("30 days", 24, 30, 10, "%-d %b"),
    "quarter": Period("90 days", 24, 90, 30, "%-d %b"),
}


class Overview(Struct):
    kinds: dict[Kind, int]
    rescued: int
    missed: int
    delay: tuple[float, float] | None  # the median and the 95th percentile, in seconds
    charts: list[Chart]


def overview(
    db: Database, users: Directory, user: str | None, period: Period, costs: Costs
) -> Overview:
    edges = period.edges()
    counts = review.count_kinds(db, user, [*edges[:-1].tolist(), math.inf])
    kinds = {kind: sum(bars) for kind, bars in counts.items()}
    mail = ScoredMail(db, users, user, edges[0], shadow=True)
    times, seconds = (
        np.array(review.delays(db, user, edges[0], sum(kinds.values()))).reshape(-1, 2).T
    )

    def bar_of(moments: ArrayLike) -> NDArray[np.intp]:
        return np.asarray(edges[1:-1].searchsorted(moments, "right"))

    def corrected(label: Label) -> NDArray[np.intp]:
        wrong = [
            one.time
            for one in mail.labelled
            if one.label == label and (one.kind in TAGGED) == (label is Label.HAM)
        ]
        return np.bincount(bar_of(wrong), minlength=period.bars)

    def spell(bar: float) -> str:
        if bar == period.bars:  # that edge lies in the future
            return "now"
        return datetime.fromtimestamp(edges[int(bar)]).strftime(period.form)

    across = Axis("", range(0, period.bars + 1, period.ticks), spell)
    rescued, missed = corrected(Label.HAM), corrected(Label.SPAM)
    volume = [(kind.value, KINDS[kind], np.array(counts[kind])) for kind in Kind if kinds[kind]]
    corrections = [("ham", "Good mail tagged", rescued), ("spam", "Spam missed", missed)]
    return Overview(
        kinds=kinds,
        rescued=int(rescued.sum()),
        missed=int(missed.sum()),
        delay=_delay(seconds),
        charts=[
            _stacked("Mail and verdicts", across, volume),
            _stacked("Corrected by people", across, corrections),
            _delays(across, [_delay(seconds[bar_of(times) == bar]) for bar in range(period.bars)]),
            _scores(mail, costs),
        ],
    )


def _stacked(title: str, across: Axis, layers: Sequence[tuple[str, str, np.ndarray]]) -> Chart:
    heights = np.cumsum([counts for _, _, counts in layers] or [np.zeros(1, int)], axis=0)
    plot = Plot(title, across, Axis("", round_ticks(0, max(int(heights.max()), 4)), _short))
    for place, (kind, name, counts) in reversed(list(enumerate(layers))):  # the tallest behind
        bars = np.flatnonzero(counts)
        hints = [f"{across.spell(int(bar))}: {counts[bar]:,} {name.lower()}" for bar in bars]
        plot.bars(bars + 0.1, bars + 0.9, heights[place, bars], kind, hints)
    return Chart(plot, {kind: name for kind, name, _ in layers})


def _delay(seconds: Floats) -> tuple[float, float] | None:
    if not len(known := np.sort(seconds)):
        return None
    return float(known[len(known) // 2]), float(known[len(known) * 95 // 100])


def _delays(across: Axis, delays: list[tuple[float, float] | None]) -> Chart:
    title = "Delay in milliseconds"
    known = [(bar + 0.5, *delay) for bar, delay in enumerate(delays) if delay]
    middles, medians, slowest = np.array(known).reshape(-1, 3).T
    plot = Plot(title, across, Axis("", round_ticks(0, 1000 * slowest.max(initial=0)), _short))
    for kind, seconds in (("curve", slowest), ("ham", medians)):
        plot.line(middles, 1000 * seconds, kind)
        if known:
            plot.dot(middles[-1], 1000 * seconds[-1], kind, f"{1000 * seconds[-1]:,.1f} ms")
    return Chart(plot, {"ham": "Median", "curve": "95th percentile"})


def _scores(mail: ScoredMail, costs: Costs) -> Chart:
    title, lines = "Scores", {"now": costs.tag_threshold, "budget": costs.reject_threshold}
    ends = mail.quantiles((0.01, 0.99)) if mail.totals.any() else (-5, 5)
    ticks = round_ticks(min(ends[0], lines["now"] - 1), max(ends[1], lines["budget"] + 1))
    edges = np.linspace(ticks[0], ticks[-1], _BINS + 1)
    counts = np.diff(mail.up_to([*edges[1:-1], 1000]).sum(axis=0), prepend=0)
    up = Axis("", [0, *decades(1, max(int(counts.max()), 1))], _short, np.log1p)
    plot = Plot(title, Axis("Log odds of spam", ticks), up)
    for kind, column in zip(("ham", "spam"), counts, strict=True):
        bars = np.flatnonzero(column)
        hints = [f"{column[bar]:,} from {edges[bar]:.1f} to {edges[bar + 1]:.1f}" for bar in bars]
        plot.bars(edges[bars], edges[bars + 1], column[bars], f"{kind} sheer", hints)
    for kind, line in lines.items():
        plot.rule(line, kind)
    keys = {"ham": "Good", "spam": "Spam", "now": "Tag above", "budget": "May refuse above"}
    return Chart(plot, keys)


def _short(number: float) -> str:
    return f"{number / 1000:g}k" if number >= 10_000 else f"{number:,g}"
