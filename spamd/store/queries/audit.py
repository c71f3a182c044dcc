"""The labels that are worth a second look. Those that someone chose singly are not."""

from collections.abc import Iterator
from typing import NamedTuple

lazy from sqlite_utils import Database

from spamd.model.updates import Scope
from spamd.store.records import unpack
from spamd.types import ParsedMessage

_CANDIDATES = 300
_FROM_MAILBOXES = """
    SELECT message, identity, excerpt, user, is_spam, scope, size
    FROM steps JOIN labels USING (message, user) JOIN messages ON messages.id = message
    WHERE source NOT IN ('move', 'report') AND scope AND excerpt NOT NULL
        AND NOT EXISTS (
            SELECT 1 FROM former_labels WHERE message = steps.message AND label != labels.label)
        AND message NOT IN (SELECT message FROM labels WHERE user = '' AND source = 'report')
        AND user IN (coalesce(:user, user), :login)
"""
# A label that the model resists has a large step, unless it is so unlikely that it was discounted.
_ORDERS = "size DESC", "(starter + coalesce(first_score, 0)) * iif(is_spam, 1, -1)"


class Learned(NamedTuple):
    message: ParsedMessage
    user: str
    is_spam: bool
    shared_step: int | None  # None if it is only in the user's own sums


def candidates(db: Database, user: str | None, login: str | None) -> Iterator[Learned]:
    """Of one user, or of everyone."""
    rows = {
        (row[0], row[3]): row
        for order in _ORDERS
        for row in db.execute(
            f"{_FROM_MAILBOXES} ORDER BY {order} LIMIT {_CANDIDATES}",
            {"user": user, "login": login},
        )
    }
    for _, identity, excerpt, name, is_spam, scope, size in rows.values():
        message = ParsedMessage(identity, unpack(excerpt))
        yield Learned(message, name, bool(is_spam), size if scope == Scope.SHARED else None)
