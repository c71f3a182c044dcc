"""What other costs would have done to the mail that came."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.config import Costs
from spamd.evaluation import measures
from spamd.evaluation.replay import Results
from spamd.evaluation.report.plot import Axis, Plot, decades
from spamd.web.catalogue import NO_LABEL, Columns, Key
from spamd.web.pages.overview import Chart, presumed_spam

_LISTED = 25


class Effect(Struct):
    tagged: int
    ham_tagged: int
    spam_missed: int
    refusable: int
    ham_refusable: int


class Comparison(Struct):
    messages: int
    labelled: int
    present: Effect
    tried: Effect
    changed: int
    examples: list[Key]  # the latest that would change sides
    chart: Chart


def compare(mail: Columns, labels: NDArray[np.int8], present: Costs, tried: Costs) -> Comparison:
    # Nobody sees a verdict in shadow mode, so there silence is no sign that it was right.
    counted = mail.scored & (~mail.shadow | (labels != NO_LABEL))
    is_spam, scores = presumed_spam(mail, labels)[counted], mail.log_odds[counted]
    unused = np.broadcast_to(False, len(scores))
    results = Results(is_spam, scores, unused, unused, unused, mail.time[: len(scores)])

    odds = [costs.tagged_ham / costs.missed_spam for costs in (present, tried)]
    ticks = decades(min(1, *odds), max(1000, *odds))
    curve = np.geomspace(ticks[0], ticks[-1], 200)
    lines = [line for one in (present, tried) for line in (one.tag_threshold, one.reject_threshold)]
    ham_above, spam_below = measures.errors_at(results, np.array([*lines, *np.log(curve)]))
    above = ham_above + np.count_nonzero(is_spam) - spam_below

    def effect(tag: int, refuse: int) -> Effect:
        counts = above[tag], ham_above[tag], spam_below[tag], above[refuse], ham_above[refuse]
        return Effect(*map(int, counts))

    title, most = "Mistakes at each cost", max(ham_above[4], spam_below[-1], 1)
    spell = ("{:,.10g}" if len(ticks) < 7 else "{:.0e}").format
    across = Axis("A good message tagged, in missed spams", ticks, spell, np.log)
    plot = Plot(title, across, Axis("", [0, *decades(1, most)], warp=np.log1p))
    plot.line(curve, ham_above[4:], "ham")
    plot.line(curve, spam_below[4:], "spam")
    plot.rule(odds[0], "now")
    plot.rule(odds[1], "budget")
    keys = {"ham": "Good mail tagged", "spam": "Spam missed", "now": "Present", "budget": "Tried"}

    low, high = sorted(map(math.log, odds))
    changed = np.flatnonzero(counted & (mail.log_odds > low) & (mail.log_odds <= high))
    return Comparison(
        messages=len(scores),
        labelled=int(np.count_nonzero(counted & (labels != NO_LABEL))),
        present=effect(0, 1),
        tried=effect(2, 3),
        changed=len(changed),
        examples=mail.keys(changed[::-1][:_LISTED]),
        chart=Chart(title, plot, keys),
    )
