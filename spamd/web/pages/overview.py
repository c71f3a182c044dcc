"""Is it working? Mail, verdicts, corrections and delay over a period, and the scores."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.config import Costs
from spamd.evaluation.replay import Floats
from spamd.evaluation.report.plot import Axis, Plot, decades, round_ticks
from spamd.web.catalogue import HAM, SPAM, Columns, Kind
from spamd.web.wording import KINDS

_BINS = 40
_SAMPLE = 5000  # of more than this, every so many are enough for a percentile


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


class Chart(Struct):
    title: str
    plot: Plot
    keys: dict[str, str]  # the class of each colour, and its meaning


class Overview(Struct):
    kinds: dict[Kind, int]
    rescued: int
    missed: int
    delay: tuple[float, float] | None  # the median and the 95th percentile, in seconds
    charts: list[Chart]


def overview(mail: Columns, labels: NDArray[np.int8], period: Period, costs: Costs) -> Overview:
    edges = period.edges()
    cuts = mail.time.searchsorted(edges)
    cuts[0], cuts[-1] = 0, len(mail)
    bars = [slice(start, end) for start, end in pairwise(cuts)]

    def spell(bar: float) -> str:
        return datetime.fromtimestamp(edges[int(bar)]).strftime(period.form)

    across = Axis("", range(0, period.bars + 1, period.ticks), spell)
    kinds = np.array([np.bincount(mail.kind[bar], minlength=len(Kind)) for bar in bars]).T
    tagged, scored = mail.tagged, mail.scored
    mistakes = tagged & (labels == HAM), scored & ~tagged & (labels == SPAM)
    rescued, missed = (np.array([np.count_nonzero(of[bar]) for bar in bars]) for of in mistakes)
    volume = [(kind.name.lower(), KINDS[kind], kinds[kind]) for kind in Kind if kinds[kind].any()]
    corrections = [("ham", "Good mail tagged", rescued), ("spam", "Spam missed", missed)]
    return Overview(
        kinds={kind: int(kinds[kind].sum()) for kind in Kind},
        rescued=int(rescued.sum()),
        missed=int(missed.sum()),
        delay=_delay(mail.seconds),
        charts=[
            _stacked("Mail and verdicts", across, volume),
            _stacked("Corrected by people", across, corrections),
            _delays(across, [_delay(mail.seconds[bar]) for bar in bars]),
            _scores(mail, labels, costs),
        ],
    )


def _stacked(title: str, across: Axis, layers: Sequence[tuple[str, str, np.ndarray]]) -> Chart:
    heights = np.cumsum([counts for _, _, counts in layers] or [np.zeros(1, int)], axis=0)
    plot = Plot(title, across, Axis("", round_ticks(0, max(int(heights.max()), 4)), _short))
    for place, (kind, name, counts) in reversed(list(enumerate(layers))):  # the tallest behind
        bars = np.flatnonzero(counts)
        hints = [f"{across.spell(int(bar))}: {counts[bar]:,} {name.lower()}" for bar in bars]
        plot.bars(bars + 0.1, bars + 0.9, heights[place, bars], kind, hints)
    return Chart(title, plot, {kind: name for kind, name, _ in layers})


def _delay(seconds: NDArray[np.float32]) -> tuple[float, float] | None:
    sample = seconds[:: len(seconds) // _SAMPLE + 1]
    if not len(known := np.sort(sample[sample > 0])):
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
    return Chart(title, plot, {"ham": "Median", "curve": "95th percentile"})


def _scores(mail: Columns, labels: NDArray[np.int8], costs: Costs) -> Chart:
    title, lines = "Scores", {"now": costs.tag_threshold, "budget": costs.reject_threshold}
    scored, step = mail.scored, len(mail) // _SAMPLE + 1
    sample = mail.log_odds[::step][scored[::step]]
    ends = np.quantile(sample, (0.01, 0.99)) if len(sample) else (-5, 5)
    ticks = round_ticks(min(ends[0], lines["now"] - 1), max(ends[1], lines["budget"] + 1))
    edges = np.linspace(ticks[0], ticks[-1], _BINS + 1)
    bins = ((mail.log_odds - ticks[0]) * (_BINS / (ticks[-1] - ticks[0]))).clip(0, _BINS - 1)
    classes = bins.astype(np.uint8) + np.uint8(_BINS) * presumed_spam(mail, labels)
    counts = np.bincount(classes[scored], minlength=2 * _BINS).reshape(2, _BINS)
    up = Axis("", [0, *decades(1, max(int(counts.max()), 1))], _short, np.log1p)
    plot = Plot(title, Axis("Log odds of spam", ticks), up)
    for kind, column in zip(("ham", "spam"), counts, strict=True):
        bars = np.flatnonzero(column)
        hints = [f"{column[bar]:,} from {edges[bar]:.1f} to {edges[bar + 1]:.1f}" for bar in bars]
        plot.bars(edges[bars], edges[bars + 1], column[bars], f"{kind} sheer", hints)
    for kind, line in lines.items():
        plot.rule(line, kind)
    keys = {"ham": "Good", "spam": "Spam", "now": "Tag above", "budget": "May refuse above"}
    return Chart(title, plot, keys)


def presumed_spam(mail: Columns, labels: NDArray[np.int8]) -> NDArray[np.bool_]:
    """A verdict that nobody corrected counts as right."""
    return np.asarray((labels == SPAM) | (mail.tagged & (labels != HAM)))


def _short(number: float) -> str:
    return f"{number / 1000:g}k" if number >= 10_000 else f"{number:,g}"
