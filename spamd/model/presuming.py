"""Which of the mail that nobody corrected is learned beside the labels.

Reports of mistakes show the filter little but the spam that it missed. To learn from those it must
also see ordinary mail, so recent mail with a clear verdict makes up the numbers. That is no label:
it is never stored as one, gives way to any, and leaves the model when its text expires.
"""

from collections.abc import Container
lazy from statistics import median

from spamd.model.calibration import UNLABELLED, HoldoutScore
from spamd.model.model import Model
from spamd.model.sharing import is_clear

_ENOUGH = 600  # of each class, with those that have labels
_FOR_EACH_LABEL = 4


def presumed_classes(
    model: Model, arrived: dict[int, HoldoutScore], usable: Container[int], held: Container[int]
) -> dict[int, bool]:
    """Whether each of the chosen messages is spam. `arrived` has the oldest first."""
    most = _FOR_EACH_LABEL * sum(one.label != UNLABELLED for one in arrived.values())
    room = [min(most, _ENOUGH - count) for count in model.labelled]
    log_odds = {
        one: model.calibration.log_odds(arrived[one].scores) for one in arrived if one in usable
    }
    # Where the starter is never sure, as in a language that it lacks, the better half has to do.
    middle = median([value for one, value in log_odds.items() if not arrived[one].tagged] or [0])
    chosen = {}
    # Those that are held stay, since changing them would be work for nothing.
    for message in sorted(log_odds, key=lambda message: (message not in held, -message)):
        tagged, value = bool(arrived[message].tagged), log_odds[message]
        safe = message in held or is_clear(tagged, value) or (not tagged and value < middle)
        if safe and room[tagged] > 0:
            chosen[message] = tagged
            room[tagged] -= 1
    return chosen
