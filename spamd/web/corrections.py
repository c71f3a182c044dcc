"""Labelling mail from the page, and taking that back."""

import time
from collections.abc import Sequence

import msgspec
from itsdangerous import BadData, URLSafeSerializer
from msgspec import Struct

from spamd.daemon.log import log
from spamd.errors import PyspamdError
from spamd.feedback.imap.moving import Mover
from spamd.model.labels import Label, Source
from spamd.store.records import Kind, Retraction
from spamd.training.edits import NoteRetraction, UndoMoment
from spamd.training.maintenance import edit
from spamd.types import LabelledMessage, ParsedMessage
from spamd.web.auth.tokens import Token
from spamd.web.auth.viewer import Viewer
from spamd.web.context import Context, Item

_REPEAT_SECONDS = 30
_MOST_MOVED = 20  # while someone waits


class Done(Struct, array_like=True):
    """It travels in the address of the next page, and so outlasts a reload of the daemon."""

    label: Label | None
    time: float = 0  # that its labels have in the ledger
    count: int = 0
    expired: int = 0  # messages whose text is no longer kept, and which could not be learned
    moved: int = 0  # out of Junk
    in_junk: int = 0  # as far as we know
    refused: int = 0
    undone: int | None = None

    def signed(self, session: Token) -> str:
        return _signer(session).dumps(msgspec.to_builtins(self))

    @classmethod
    def read(cls, session: Token, text: str) -> Done | None:
        try:
            return msgspec.convert(_signer(session).loads(text), cls)
        except BadData, ValueError:
            return None


def _signer(session: Token) -> URLSafeSerializer:
    """By a key that the viewer lacks, or they could name the moment of someone else's labels."""
    return URLSafeSerializer(session.key, session.nonce)


class Corrections:
    def __init__(self, context: Context) -> None:
        self._context = context

    def give(self, viewer: Viewer, items: Sequence[Item], label: Label | None) -> Done:
        """No label withdraws the viewer's. Doing it twice is the same as doing it once."""
        context, now = self._context, time.time()
        distinct = list({item.message: item for item in reversed(items)}.values())
        texts = context.queries.texts([item.message for item in distinct])
        kept = [item for item in distinct if item.message in texts]
        context.pipeline.trainer.add_labels(
            LabelledMessage(
                texts[one.message],
                label,
                viewer.labeller_for(one.delivery.user),
                Source.REPORT,
                time=now,
            )
            for one in kept
        )
        given = self._given_at(viewer, kept, now) if label else now
        done = Done(label, given, len(kept), len(distinct) - len(kept))
        if label is Label.HAM:
            theirs = [one for one in items if one.message in texts]
            done.refused = len({one.message for one in theirs if one.kind is Kind.REJECT})
            tagged = [one for one in theirs if one.kind is Kind.SPAM and not one.delivery.rival]
            mover = Mover(context.settings, context.users)
            done.moved = sum(
                self._rescue(mover, one, texts[one.message]) for one in tagged[:_MOST_MOVED]
            )
            done.in_junk = len(tagged) - done.moved
        return done

    def undo(self, done: Done) -> Done:
        undone = edit(self._context.settings, UndoMoment(done.time))
        self._context.pipeline.trainer.add_labels([])  # which waits for the model to follow
        return Done(done.label, undone=undone)

    def _given_at(self, viewer: Viewer, items: list[Item], now: float) -> float:
        """After a double click, the labels are those of the first."""
        times = [
            given.time
            for item in self._context.items_at(viewer, [one.row for one in items]).values()
            for given in item.labels
            if (given.user, given.source)
            == (viewer.labeller_for(item.delivery.user), Source.REPORT)
            and given.effect != "withdrawn"
            and given.time > now - _REPEAT_SECONDS
        ]
        return max(times, default=now)

    def _rescue(self, mover: Mover, item: Item, message: ParsedMessage) -> bool:
        user, now = item.delivery.user, time.time()
        try:
            if not mover.reaches(user):
                return False
            # As a retraction that is undone, so that the move is no second label.
            note = NoteRetraction(Retraction("", message.identity, user, "INBOX", now, now))
            edit(self._context.settings, note)
            return mover.from_junk(user, message, item.delivery.time)
        except PyspamdError as error:
            log.warning("%s stays in the Junk of %a: %a", item.delivery.id, user, str(error))
            return False
