"""A site's own mail, in the two forms that can be measured. The database is only read."""

import time
from pathlib import Path

from spamd.errors import NoInputError
from spamd.evaluation.replay import Results
from spamd.evaluation.streams import Held, Stream, in_arrival_order
from spamd.evaluation.summary import FEW
from spamd.evaluation.trial import Trial
from spamd.mail.dates import parse_date
from spamd.model.labels import Label, Source
from spamd.store.queries import labelled, opened
from spamd.store.records import unpack
from spamd.types import DAY

SETTLING_DAYS = 2  # for people to notice a mistake
_BY_HAND = (Source.MOVE, Source.REPORT)


def from_history(database: Path) -> Trial | None:
    """The scores that mail was delivered with. None while the labelled mail has more to say."""
    with opened(database) as db:
        mail = labelled.delivered(db, before=time.time() - SETTLING_DAYS * DAY)
        if len(mail) < labelled.count(db):
            return None
    rows = []
    for one in mail:
        tagged = one.verdict in ("spam", "reject")
        is_spam = one.label == Label.SPAM if one.label else tagged
        rows.append((is_spam, one.log_odds, tagged, True, False, one.time))
    results = Results.of(rows)
    if min(results.is_spam.sum(), (~results.is_spam).sum()) < FEW:
        return None
    if (results.is_spam == results.tagged).all():  # where nobody corrects, any filter is perfect
        return None
    presumed = sum(not one.label for one in mail)
    notes = [
        f"Nobody labelled {presumed:,} of these messages, so their verdicts count as right. "
        "A mistake that nobody corrected is not in the figures; --replay uses labelled mail alone.",
        "Refusals are the most there could have been: a refusal needs evidence beyond the score.",
    ]
    return Trial(results, 0, notes if presumed else notes[1:], replayed=False)


def from_labels(database: Path, fair: bool) -> Stream:
    """`fair` leaves out mail that people picked to label because the filter got it wrong."""
    with opened(database) as db:
        mail = labelled.messages(db)
        picked = fair and labelled.share_of_delivered(db) < 0.5
    if not mail and fair:
        raise NoInputError(
            f"{database} holds no labelled mail. Train it, or give an INDEX, or --ham and --spam"
        )
    kept = [one for one in mail if not (picked and one.seen)]
    notes = []
    if left_out := len(mail) - len(kept):
        notes.append(
            f"Left out {left_out:,} messages that were labelled after delivery. People pick "
            "mistakes to label, so those are no fair sample."
        )
    if by_hand := sum(one.source in _BY_HAND for one in kept):
        notes.append(
            f"Labels from moves and reports: {by_hand:,}. Unless the mail that was judged rightly "
            "is learned too, they make the filter look worse than it is."
        )
    if echoes := sum(one.source == Source.FILTER for one in kept):
        notes.append(
            f"Labels that only repeat a filter's verdict: {echoes:,}. Good mail that nobody "
            "rescued from Junk counts as spam."
        )
    return in_arrival_order([_held(one) for one in kept], notes)


def _held(one: labelled.Message) -> Held:
    date = unpack(one.excerpt).header("date")
    arrived = one.seen or parse_date(date.encode())
    if arrived and arrived > time.time() + DAY:  # forged
        arrived = None
    source = f"ID {one.delivery}" if one.delivery else date
    return Held(source, Label(one.label), one.identity, one.excerpt, arrived)
