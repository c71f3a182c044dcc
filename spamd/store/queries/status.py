"""What a site has learned and done, and what keeps it from doing more."""

import math

from msgspec import Struct

from spamd.config.server_urls import without_secrets
from spamd.model.calibration import SITE_ALONE
from spamd.model.model import Model
from spamd.model.refusal import HAM_NEEDED, SUSPENSION_DAYS
from spamd.store.database import Connection, check_every_page, reading
from spamd.store.files import DatabaseFiles
from spamd.store.postgres import outbox
from spamd.store.tables import counts, history, outgoing

_WELL_TRAINED = 100  # of each class


class Status(Struct):
    database: str
    exists: bool
    size: int
    ham: int
    spam: int
    tokens: int
    daemon_running: bool
    tagging: str  # empty when ready; otherwise why not
    refusing: str
    verdicts: dict[str, int]  # of the last seven days' deliveries
    server: str = ""  # of a shared ledger, without its password
    server_trouble: str = ""
    unsent: int = 0  # messages whose history the server does not have yet
    trust: float = 0.0  # from 0 to 1: the say of the site's own learning on unfamiliar mail
    advice: str = ""  # what would raise that
    held: int = 0  # copies in the quarantine
    stopped: list[str] = []  # accounts that sent a burst of spam, and may not send
    reported: list[str] = []  # those whose mail could not be stopped


def read_status(files: DatabaseFiles, model: Model, starter: bool) -> Status:
    (ham, spam), stops = model.labelled, outgoing.stops_of(files)
    with reading(files) as db:
        if db and files.damage_note.exists():
            check_every_page(db, files)
        return Status(
            database=str(files.database),
            exists=db is not None,
            size=files.database.stat().st_size if db else 0,
            ham=ham,
            spam=spam,
            tokens=int(model.figures["tokens"]),
            daemon_running=files.socket.exists() and files.has_writer(),
            tagging="" if starter or model.trained else _why_not_tagging(ham, spam),
            refusing="" if math.isfinite(model.refusal_floor) else _why_not_refusing(db),
            verdicts=history.count_verdicts(db, days=7) if db else {},
            server=without_secrets(files.server),
            server_trouble=server_trouble(db) if db and files.server else "",
            trust=_trust(model) if starter else 1.0,
            advice=_advice(model) if starter else "",
            held=db.execute("SELECT count(*) FROM held WHERE NOT left_at").fetchone()[0]
            if db
            else 0,
            stopped=[stop.user for stop in stops if stop.enforced],
            reported=[stop.user for stop in stops if not stop.enforced],
            unsent=outbox.count(db) if db else 0,
        )


def server_trouble(db: Connection) -> str:
    """Why this host's copy of a shared ledger could not be brought up to date, when last tried."""
    return str(db.execute("SELECT coalesce(max(trouble), '') FROM replica").fetchone()[0])


def _trust(model: Model) -> float:
    return round(min(model.calibration.site / SITE_ALONE.site, 1) * model.trained, 2)


def _advice(model: Model) -> str:
    counts = dict(zip(("good mail", "spam"), model.labelled, strict=True))
    if short := [name for name, count in counts.items() if count < _WELL_TRAINED]:
        return f"Report its mistakes, or train it on more {' and '.join(short)}."
    return "Report its mistakes: it gains trust as it proves right on arriving mail." * (
        _trust(model) < 1
    )


def _why_not_tagging(ham: int, spam: int) -> str:
    return f"It has learned {ham} ham and {spam} spam, and needs some of each."


def _why_not_refusing(db: Connection | None) -> str:
    if db and (rescued := history.recent_rescue(db)):
        return (
            f"Message {rescued} would have been refused and was then called good mail, "
            f"which suspends refusing for {SUSPENSION_DAYS} days."
        )
    scored = counts.count_scored_ham(db) if db else 0
    needed = f"{HAM_NEEDED} good messages that were scored, and then labelled by people"
    return f"It needs {needed}; it has {scored}."
