"""Taking phishing back out of the mailboxes that it has reached. Nothing is deleted."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from spamd.checks.known.hosts import UNREMARKABLE, host_kind
from spamd.errors import NoInputError, PyspamdError
from spamd.feedback.imap.moving import Mover
from spamd.mail.attachments.kinds import IMAGES
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import PHONE, targets_of
from spamd.model.labels import SITE, Label
from spamd.pipeline import Pipeline
from spamd.store.queries import delivered
from spamd.store.queries.search import Query
from spamd.store.records import TAGGED, Delivery, Kind, Retraction
from spamd.tokens.fingerprints import sketch_of
from spamd.tokens.hashing import Keys
from spamd.tokens.tokeniser import tokenise
from spamd.training.edits import NoteRetraction
from spamd.training.maintenance import edit
from spamd.types import DAY, ParsedMessage

DAYS_BEFORE = 7
_ALIKE = 0.3  # of a sketch
_REPORT_DAYS, _REPORTS, _LATEST = 3, 10, 5000


class Copy(Struct):
    delivery: Delivery
    message: ParsedMessage
    label: Label | None  # its user's, or the site's
    stays: str  # why it is not to be moved


class _Bait:
    """What a message leads its reader to."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        followed = [
            one
            for one in targets_of(excerpt)
            if not one.link.image and host_kind(one.host) not in UNREMARKABLE
        ]
        self.hosts, self.links = (
            {one.host for one in followed},
            {one.link.target for one in followed},
        )
        self.files = {
            one.digest for one in excerpt.attachments if one.links or one.kind not in IMAGES
        }
        self.files.discard(b"")

    def is_in(self, other: _Bait) -> bool:
        """All of it must be there, or a forgery would take its original along."""
        if not (self.hosts or self.files) or not self.hosts <= other.hosts:
            return False
        if not self._phones <= other._phones:
            return False
        if self.files & other.files or (self.links and self.links == other.links):
            return True
        shared = int(np.isin(self._sketch, other._sketch).sum())
        return bool(self.hosts) and shared > _ALIKE * len(self._sketch)

    @cached_property
    def _phones(self) -> set[str]:
        return set(PHONE.findall(self._excerpt.text))

    @cached_property
    def _sketch(self) -> Keys:
        return sketch_of(tokenise(self._excerpt, 0))


def copies_like(pipeline: Pipeline, id: str) -> list[Copy]:
    """Every delivery of that message, and of like ones with the same link or attachment."""
    if not (entries := pipeline.queries.history(Query(ids=[id]))):
        raise NoInputError(f"{id}: the history has no such message")
    return _copies(pipeline, [id], entries[0].delivery.time - DAYS_BEFORE * DAY)[0]


def still_delivered(pipeline: Pipeline) -> dict[str, int]:
    """Mail that users have lately reported: for each ID, how many other people still have it."""
    since = time.time() - _REPORT_DAYS * DAY
    with pipeline.queries.opened() as db:
        ids = delivered.reported_since(db, since, _REPORTS)
    counts, seen = {}, set[tuple[str, str]]()
    for id, copies in zip(ids, _copies(pipeline, ids, since - DAY, _LATEST), strict=True):
        left = {
            (one.delivery.id, one.delivery.user) for one in copies if not (one.stays or one.label)
        }
        if users := {user for _, user in left - seen}:
            counts[id] = len(users)
        seen |= left
    return counts


def retract(
    pipeline: Pipeline, id: str, copies: Sequence[Copy]
) -> Iterator[tuple[Copy, str, bool]]:
    """Each copy that does not stay, what became of it, and whether that is a failure."""
    settings, mover = pipeline.settings, Mover(pipeline.settings, pipeline.users)
    for copy in (one for one in copies if not one.stays):
        user, noted = copy.delivery.user, list[Retraction]()

        def note(folder: str) -> None:
            noted.append(Retraction(id, copy.message.identity, user, folder, time.time()))  # noqa: B023
            edit(settings, NoteRetraction(noted[0]))  # noqa: B023

        try:
            folder = mover.to_junk(user, copy.message, copy.delivery.time, note)
        except PyspamdError as error:
            if noted:  # so that the next attempt does not take it for rescued
                edit(settings, NoteRetraction(replace(noted[0], undone=time.time())))
            yield copy, f"not moved: {error}", True
        else:
            yield copy, f"moved from {folder} to Junk" if folder else "is in no folder now", False


def undo(pipeline: Pipeline, id: str) -> Iterator[tuple[Copy, str, bool]]:
    settings, mover = pipeline.settings, Mover(pipeline.settings, pipeline.users)
    with pipeline.queries.opened() as db:
        done = {(one.identity, one.user): one for one in delivered.retractions(db) if one.id == id}
    for copy in copies_like(pipeline, id):
        if not (one := done.pop((copy.message.identity, copy.delivery.user), None)):
            continue
        edit(settings, NoteRetraction(replace(one, undone=time.time())))
        try:
            moved = mover.from_junk(one.user, copy.message, copy.delivery.time, one.folder)
        except PyspamdError as error:
            edit(settings, NoteRetraction(one))
            yield copy, f"not moved: {error}", True
        else:
            yield copy, f"moved back to {one.folder}" if moved else "is no longer in Junk", False


def _copies(pipeline: Pipeline, ids: list[str], since: float, most: int = -1) -> list[list[Copy]]:
    """For each ID, in one pass over the stored mail."""
    originals = list(map(pipeline.queries.recall, ids))
    baits = [(one.identity, _Bait(one.excerpt)) if one else None for one in originals]
    found: list[dict[int, ParsedMessage]] = [{} for _ in ids]
    with pipeline.queries.opened() as db:
        retracted = {(one.identity, one.user) for one in delivered.retractions(db)}
        for row, message in delivered.messages_since(db, since, most) if ids else ():
            other = _Bait(message.excerpt)
            for like, bait in zip(found, baits, strict=True):
                if bait and (bait[0] == message.identity or bait[1].is_in(other)):
                    like[row] = message
    return [list(_deliveries(pipeline, like, retracted)) for like in found]


def _deliveries(
    pipeline: Pipeline, messages: dict[int, ParsedMessage], retracted: set[tuple[bytes, str]]
) -> Iterator[Copy]:
    entries = pipeline.queries.history(Query(messages=list(messages)))
    arrived = [one for one in entries if one.kind not in (Kind.UNDELIVERED, Kind.HOLD, Kind.REJECT)]
    for entry in {(one.message, one.delivery.user): one for one in arrived}.values():
        message, user = messages[entry.message], entry.delivery.user
        label = entry.label_by([*pipeline.users.names_of(user), SITE])
        reasons = {
            "called good mail": label is Label.HAM,
            "retracted already": (message.identity, user) in retracted,
            "tagged when it came": entry.kind in TAGGED and not entry.delivery.rival,
        }
        yield Copy(entry.delivery, message, label, next(filter(reasons.get, reasons), ""))
