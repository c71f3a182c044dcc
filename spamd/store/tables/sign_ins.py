"""For each person who uses the review page: the key to their links and sessions, and their digest.

Erasing the row ends every link and session of theirs.
"""

import secrets

from spamd.store.database import Connection
from spamd.store.records import Amendment


def amend(db: Connection, amendment: Amendment) -> bool:
    """False if `digested` has moved meanwhile: someone else is sending that digest."""
    user, secret = amendment.user, secrets.token_bytes(32)
    db.execute("INSERT INTO sign_ins VALUES (?, ?, 0, 0) ON CONFLICT DO NOTHING", (user, secret))
    if amendment.revoke:
        db.execute("UPDATE sign_ins SET secret = ? WHERE user = ?", (secret, user))
    if amendment.signed_out:
        db.execute(
            "UPDATE sign_ins SET signed_out = ? WHERE user = ?", (amendment.signed_out, user)
        )
    if not amendment.digested:
        return True
    before, after = amendment.digested
    moved = db.execute(
        "UPDATE sign_ins SET digested = ? WHERE user = ? AND digested = ?", (after, user, before)
    )
    return moved.rowcount > 0
