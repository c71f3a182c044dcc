"""What other costs would have done to the mail that came."""

import numpy as np
from msgspec import Struct

from spamd.config import Costs
from spamd.evaluation.report.plot import Axis, Chart, Plot, decades
from spamd.web.pages.scored_mail import ScoredMail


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
    chart: Chart


def compare(mail: ScoredMail, present: Costs, tried: Costs) -> Comparison:
    """Only mail that scored between the two thresholds changes sides.

    The rest stays as it was decided, which may have been under a user's own or earlier costs.
    """
    odds = [costs.tagged_ham / costs.missed_spam for costs in (present, tried)]
    ticks = decades(min(1, *odds), max(1000, *odds))
    curve = np.geomspace(ticks[0], ticks[-1], 200)
    below = mail.up_to(np.log([*odds, *curve]))
    passed, tagged = below - below[:, :, :1]
    # By whether it is spam, and by threshold.
    above = mail.totals[1, :, None] - np.maximum(tagged, 0) - np.minimum(passed, 0)
    totals = mail.totals.sum(axis=0)
    ham_above, spam_below = above[0], totals[1] - above[1]

    def effect(place: int, costs: Costs) -> Effect:
        refusable = totals - mail.up_to(costs.reject_threshold).sum(axis=0)
        counts = above[:, place].sum(), ham_above[place], spam_below[place]
        return Effect(*map(int, (*counts, refusable.sum(), refusable[0])))

    title, most = "Mistakes at each cost", max(ham_above[2], spam_below[-1], 1)
    spell = ("{:,.10g}" if len(ticks) < 7 else "{:.0e}").format
    across = Axis("A good message tagged, in missed spams", ticks, spell, np.log)
    plot = Plot(title, across, Axis("", [0, *decades(1, most)], warp=np.log1p))
    plot.line(curve, ham_above[2:], "ham")
    plot.line(curve, spam_below[2:], "spam")
    plot.rule(odds[0], "now")
    plot.rule(odds[1], "budget")
    keys = {"ham": "Good mail tagged", "spam": "Spam missed", "now": "Present", "budget": "Tried"}

    now, then = effect(0, present), effect(1, tried)
    changed, chart = abs(then.tagged - now.tagged), Chart(plot, keys)
    return Comparison(int(totals.sum()), len(mail.labelled), now, then, changed, chart)
