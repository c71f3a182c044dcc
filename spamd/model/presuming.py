"""Which of the mail that nobody corrected is learned beside the labels.

Reports of mistakes show the filter little but the spam that it missed. To learn from those it must
also see ordinary mail, so recent mail with a clear verdict makes up the numbers. That is no label:
it is never stored as one, gives way to any, and leaves the model when its text expires.
"""

from collections.abc import Container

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
    calibration, chosen = model.calibration, {}
    # Those that are held stay, since changing them would be work for nothing.
    for message in sorted(arrived, key=lambda message: (message not in held, -message)):
        scores, tagged, _ = arrived[message]
        if (
            room[tagged] > 0
            and message in usable
            and (message in held or is_clear(tagged, calibration.log_odds(scores)))
        ):
            chosen[message] = bool(tagged)
            room[tagged] -= 1
    return chosen
