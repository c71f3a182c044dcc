"""The report's five charts. Each needs both classes among the measured mail."""

import math
from itertools import pairwise

import numpy as np

from spamd.config import Costs
from spamd.evaluation import findings, measures
from spamd.evaluation.replay import Floats, Results
from spamd.evaluation.report.plot import Axis, Chart, Plot, decades, percent, round_ticks
from spamd.evaluation.trial import Trial
from spamd.evaluation.tuning import Tuning

_BINS = 40
_STRETCHES = 8
_CHANCES = (0.0001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.9999)
_KEYS = {findings.NOW: "Present costs", findings.BUDGET: "The budget's costs"}


def charts(trial: Trial, tuning: Tuning) -> list[Chart]:
    results, marks = trial.measured, {findings.NOW: tuning.costs}
    if tuning.advice.costs and tuning.advice.vouched:
        marks[findings.BUDGET] = tuning.advice.costs
    return [
        _roc(results, tuning, marks),
        _cost(results, tuning, marks),
        _histogram(results, marks),
        _reliability(results),
        _learning(trial),
    ]


def _roc(results: Results, tuning: Tuning, marks: dict[str, Costs]) -> Chart:
    title = "ROC curve"
    across, up = _shares("Good mail tagged", tuning.ham), _shares("Spam missed", tuning.spam)
    plot = Plot(title, across, up)
    tagged, missed = measures.errors_at(results, measures.every_threshold(results))
    plot.line(tagged / tuning.ham, missed / tuning.spam, "curve")
    for kind, costs in marks.items():
        [ham], [spam] = measures.errors_at(results, np.array([costs.tag_threshold]))
        hint = f"{ham:,.0f} good messages tagged, {spam:,.0f} spam missed"
        plot.dot(ham / tuning.ham, spam / tuning.spam, kind, hint)
    area = measures.one_minus_roca(results.is_spam, results.log_odds)
    assert area
    words = f"Every threshold, best at the bottom left. 1-ROCA is {findings.ranking(area)}."
    return Chart(plot, _keys(marks), words)


def _cost(results: Results, tuning: Tuning, marks: dict[str, Costs]) -> Chart:
    title, costs, volume = "Cost curve", tuning.costs, tuning.volume
    choices = [row.tagged_ham for row in tuning.tagging]
    ticks = decades(min(choices), max(choices))
    tried = np.geomspace(ticks[0], ticks[-1], 400)
    tagged, missed = measures.errors_at(results, np.log(tried / costs.missed_spam))
    for_ham = tagged * costs.tagged_ham * volume.ham / tuning.ham
    for_spam = missed * costs.missed_spam * volume.spam / tuning.spam
    spell = ("{:,.10g}" if len(ticks) < 7 else "{:.0e}").format
    height = "Cost a week" if volume.weekly else "Cost of 1,000 messages"
    plot = Plot(
        title,
        Axis("tagged_ham", ticks, spell, np.log),
        Axis(height, round_ticks(0, float((for_ham + for_spam).max()))),
    )
    for kind, cost in (("ham", for_ham), ("spam", for_spam), ("curve", for_ham + for_spam)):
        plot.line(tried, cost, kind)
    for kind, marked in marks.items():
        plot.rule(marked.tagged_ham, kind)
    words = (
        f"What each setting would have cost, if a good message tagged is worth "
        f"{costs.tagged_ham:g} and a spam missed {costs.missed_spam:g}."
    )
    keys = {"curve": "Total", "ham": "Good mail tagged", "spam": "Spam missed"}
    return Chart(plot, keys | _keys(marks), words)


def _histogram(results: Results, marks: dict[str, Costs]) -> Chart:
    title = "Scores"
    shown = [
        *np.quantile(results.log_odds, (0.005, 0.995)),
        *(one.tag_threshold for one in marks.values()),
    ]
    ticks = round_ticks(min(shown), max(shown))
    edges = np.linspace(ticks[0], ticks[-1], _BINS + 1)
    scores = results.log_odds.clip(ticks[0], ticks[-1])
    counts = {
        kind: np.histogram(scores[of], edges)[0]
        for kind, of in (("ham", ~results.is_spam), ("spam", results.is_spam))
    }
    most = max(int(column.max()) for column in counts.values())
    up = Axis("Messages", [0, *decades(1, most)], warp=np.log1p)
    plot = Plot(title, Axis("Log odds of spam", ticks), up)
    for kind, column in counts.items():
        for (left, right), count in zip(pairwise(edges), column.tolist(), strict=True):
            if count:
                plot.bar(left, right, count, kind, f"{count:,} {kind}, {left:.1f} to {right:.1f}")
    for kind, costs in marks.items():
        plot.rule(costs.tag_threshold, kind)
    words = "Mail to the right of a line is tagged. The end bars hold all that lies beyond them."
    return Chart(plot, {"ham": "Good mail", "spam": "Spam"} | _keys(marks), words)


def _reliability(results: Results) -> Chart:
    title = "Reliability"
    axis = Axis("Probability of spam, as given", _CHANCES, percent, _logit)
    plot = Plot(title, axis, axis._replace(title="Share that was spam"))
    plot.line([0, 1], [0, 1], "rule")
    for one in measures.calibration(results):
        if one.messages:
            claimed, spam = 1 - one.ham_claimed / one.messages, one.messages - one.ham
            plot.line([claimed] * 2, measures.share_interval(spam, one.messages), "curve")
            hint = f"{one.low:g} to {one.high:g}: {spam:,} spam of {one.messages:,}"
            plot.dot(claimed, spam / one.messages, "curve", hint)
    words = "Where the probabilities are true, a group's 95% interval crosses the diagonal."
    return Chart(plot, {}, words)


def _learning(trial: Trial) -> Chart:
    title, results = "Learning curve", trial.results
    # A replay starts from nothing, and changes fastest there.
    steps = np.linspace(0, 1, _STRETCHES + 1) ** (2 if trial.replayed else 1)
    stretches = list(pairwise(np.unique((steps * len(results)).astype(int))))
    across = Axis("Messages so far", round_ticks(0, len(results)))
    plot = Plot(title, across, _shares("Mistakes", len(results) // _STRETCHES + 1))
    for kind, is_spam in (("ham", False), ("spam", True)):
        points = []
        for start, end in stretches:
            part = results[start:end]
            wrong = part.tagged[part.is_spam == is_spam] != is_spam
            if len(wrong):
                hint = (
                    f"Messages {start + 1:,} to {end:,}: {wrong.sum():,} of {len(wrong):,} {kind}"
                )
                points.append(((start + end) / 2, float(wrong.mean()), hint))
        plot.line([x for x, _, _ in points], [y for _, y, _ in points], kind)
        for x, y, hint in points:
            plot.dot(x, y, kind, hint)
    words = "Mistakes in each stretch of the mail, in the order that it came."
    if trial.warm_up:
        plot.rule(trial.warm_up, "")
        words += " The other figures start at the dashed line."
    return Chart(plot, {"ham": "Good mail tagged", "spam": "Spam missed"}, words)


def _shares(title: str, total: int) -> Axis:
    """Logarithmic down to one message of the total, or to 0.01%, and then on to 0."""
    ticks = decades(min(max(1 / total, 0.0001), 0.1), 1)
    floor = ticks[0] / math.e
    return Axis(title, [0, *ticks], percent, lambda share: np.log(share + floor))


def _logit(chance: Floats) -> Floats:
    return np.log(chance / (1 - chance))


def _keys(marks: dict[str, Costs]) -> dict[str, str]:
    return {kind: _KEYS[kind] for kind in marks}
