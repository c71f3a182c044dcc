"""What is held."""

lazy from sqlite_utils import Database

from spamd.store.records import Held, HeldMail


def held(db: Database, id: str | None = None, user: str | None = None) -> list[Held]:
    """The oldest first. Given an ID, also the copies that have left."""
    where = "id = :id" if id is not None else "NOT left_at"
    where += " AND user = :user" * (user is not None)
    rows = db.table("held").rows_where(where, {"id": id, "user": user}, order_by="time")
    return [Held(**row) for row in rows]


def overdue(db: Database, held_before: float, tried_before: float) -> list[Held]:
    where = "NOT left_at AND time < ? AND claimed < ? AND NOT dangerous"
    return [Held(**row) for row in db.table("held").rows_where(where, [held_before, tried_before])]


def held_mail(db: Database, id: str) -> HeldMail | None:
    return next((HeldMail(**row) for row in db.table("held_mail").rows_where("id = ?", [id])), None)


def count_held(db: Database) -> int:
    return db.table("held").count_where("NOT left_at")
