"""For each person who uses the review page: the key to their links and sessions, and their digest.

Erasing the row ends every link and session of theirs.
"""

import secrets

from msgspec import Struct

from spamd.store.database import Connection


class SignIn(Struct, frozen=True):
    secret: bytes
    signed_out: float  # sessions that began before this are over
    digested: float  # digests have covered their mail up to here


class Amendment(Struct, array_like=True):
    """Makes the user's row if there is none. The administrator's user is empty."""

    user: str
    revoke: bool = False
    signed_out: float = 0
    digested: tuple[float, float] | None = None  # from the first value to the second


def find(db: Connection, user: str) -> SignIn | None:
    query = "SELECT secret, signed_out, digested FROM sign_ins WHERE user = ?"
    found = db.execute(query, (user,)).fetchone()
    return SignIn(*found) if found else None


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


def erase(db: Connection, user: str) -> None:
    db.execute("DELETE FROM sign_ins WHERE user = ?", (user,))
