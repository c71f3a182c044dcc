"""Our verdicts beside the present filter's, and what people then did with the mail."""

import time

from msgspec import Struct
from sqlite_utils import Database

from spamd.store.tables.ledger import BY_PERSON
from spamd.types import DAY

PROBE_SUBJECT = "A probe from pyspamd doctor"  # the present filter never sees these
# A message counts once, as it was last seen: it may pass both before and after the other filter.
_CASES = f"""
WITH cases AS (
    SELECT id, max(time) AS time, sender, recipient, subject, rival,
        CASE WHEN verdict = 'unscored' THEN ''
            WHEN verdict IN ('ham', 'unsure') OR action = 'deliver' THEN 'ham' ELSE 'spam'
        END AS ours,
        message
    FROM deliveries WHERE rival != '' AND time > ? AND (sender, subject) != ('', '{PROBE_SUBJECT}')
    GROUP BY message
), settled AS (
    SELECT *, coalesce((
        SELECT label FROM labels WHERE message = cases.message AND time >= cases.time
            AND {BY_PERSON} ORDER BY id DESC
    ), '') AS truth FROM cases
)
"""


class OutcomeCount(Struct):
    """How many messages had this outcome. Each word is "ham", "spam" or empty."""

    ours: str  # whether we would have tagged it; empty if unscored
    rival: str
    truth: str  # by a person's later act
    count: int


class Disagreement(Struct):
    id: str
    time: float
    sender: str
    recipient: str
    subject: str
    ours: str
    rival: str
    truth: str


def count_outcomes(db: Database, days: float) -> list[OutcomeCount]:
    query = f"{_CASES} SELECT ours, rival, truth, count(*) AS count FROM settled GROUP BY 1, 2, 3"
    return [OutcomeCount(**row) for row in db.query(query, [time.time() - days * DAY])]


def disagreements(db: Database, days: float, most: int) -> list[Disagreement]:
    """The newest first."""
    query = (
        f"{_CASES} SELECT {', '.join(Disagreement.__struct_fields__)} FROM settled"
        " WHERE ours NOT IN ('', rival) ORDER BY time DESC LIMIT ?"
    )
    return [Disagreement(**row) for row in db.query(query, [time.time() - days * DAY, most])]
