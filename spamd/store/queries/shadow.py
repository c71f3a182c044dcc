"""Our verdicts beside the present filter's, and what people then did with the mail."""

import time

from msgspec import Struct

from spamd.model.labels import Source
from spamd.store.database import Connection
from spamd.store.tables.history import DAY

PROBE_SUBJECT = "A probe from pyspamd doctor"  # the present filter never sees these
# Mail that merely stays where it is says nothing: the present filter put it there.
_ACTS = ", ".join(f"'{source}'" for source in (Source.MOVE, Source.REPORT, Source.COMMAND))
# A message counts once, as it was last seen: it may pass both before and after the other filter.
_CASES = f"""
WITH cases AS (
    SELECT id, max(time) AS time, sender, recipient, subject, rival,
        CASE verdict WHEN 'unscored' THEN '' WHEN 'spam' THEN 'spam' ELSE 'ham' END AS ours,
        message
    FROM deliveries WHERE rival != '' AND time > ? AND (sender, subject) != ('', '{PROBE_SUBJECT}')
    GROUP BY message
), settled AS (
    SELECT *, coalesce((
        SELECT label FROM labels WHERE message = cases.message AND time >= cases.time
            AND source IN ({_ACTS}) ORDER BY id DESC
    ), '') AS truth FROM cases
)
"""


class Tally(Struct):
    """How many messages had this outcome. Each word is "ham", "spam" or empty."""

    ours: str  # empty if unscored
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


def tallies(db: Connection, days: float) -> list[Tally]:
    query = f"{_CASES} SELECT ours, rival, truth, count(*) FROM settled GROUP BY 1, 2, 3"
    return [Tally(*row) for row in db.execute(query, (time.time() - days * DAY,))]


def disagreements(db: Connection, days: float, most: int) -> list[Disagreement]:
    """The newest first."""
    query = (
        f"{_CASES} SELECT {', '.join(Disagreement.__struct_fields__)} FROM settled"
        " WHERE ours NOT IN ('', rival) ORDER BY time DESC LIMIT ?"
    )
    return [Disagreement(*row) for row in db.execute(query, (time.time() - days * DAY, most))]
