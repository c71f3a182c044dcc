"""For each person who uses the review page: the key to their links and sessions, and their digest.

Erasing the row ends every link and session of theirs.
"""

import secrets
import time

from spamd.store.database import Connection
from spamd.store.records import Amendment

_CLAIM_SECONDS = 120  # whoever has not sent a digest by then was killed


def amend(db: Connection, amendment: Amendment) -> bool:
    """False if someone else is sending that digest, or has sent it."""
    user, secret = amendment.user, secrets.token_bytes(32)
    db.execute("INSERT INTO sign_ins VALUES (?, ?, 0, 0, 0) ON CONFLICT DO NOTHING", (user, secret))
    if amendment.revoke:
        db.execute("UPDATE sign_ins SET secret = ? WHERE user = ?", (secret, user))
    if amendment.signed_out:
        db.execute(
            "UPDATE sign_ins SET signed_out = ? WHERE user = ?", (amendment.signed_out, user)
        )
    if amendment.digested is not None:
        query = "UPDATE sign_ins SET digested = max(digested, ?), digesting = 0 WHERE user = ?"
        db.execute(query, (amendment.digested, user))
    if amendment.digesting is None:
        return True
    now, query = time.time(), "UPDATE sign_ins SET digesting = ?1, digested = ?2 WHERE user = ?3"
    query += " AND digested IN (0, ?2) AND digesting < ?4"
    return db.execute(query, (now, amendment.digesting, user, now - _CLAIM_SECONDS)).rowcount > 0
