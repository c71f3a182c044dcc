"""Labelling mail from the page, and taking that back."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from spamd.model.labels import Label, Source
from spamd.types import LabelledMessage
from spamd.web.auth.tokens import Token
from spamd.web.auth.viewer import Viewer
from spamd.web.context import Context, Item

_REMEMBERED = 1000

Given = tuple[Label, Source] | None


class Done(Struct):
    """It names no user and holds no text, so there is nothing in it to erase."""

    session: str
    label: Label | None
    before: dict[str, Given]  # by ID
    expired: int  # messages whose text is no longer kept, and which could not be learned
    undone: int | None = None


class Corrections:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._done: OrderedDict[str, Done] = OrderedDict()

    def give(self, session: Token, items: Sequence[Item], label: Label | None) -> str:
        """No label withdraws the viewer's. Returns the name of what was done."""
        distinct = _distinct(items)
        labelled = self._label(session.viewer, [(item, _said(label)) for item in distinct])
        before = {item.delivery.id: item.given for item in labelled}
        name = secrets.token_urlsafe(9)
        with self._lock:
            self._done[name] = Done(session.nonce, label, before, len(distinct) - len(labelled))
            if len(self._done) > _REMEMBERED:
                self._done.popitem(last=False)
        return name

    def recall(self, session: Token, name: str) -> Done | None:
        done = self._done.get(name)
        return done if done and done.session == session.nonce else None

    def undo(self, session: Token, done: Done) -> None:
        """Put back what was there, except where the label has been changed again since."""
        if done.undone is None:
            items = _distinct(self._context.items_with(session.viewer, list(done.before)))
            changes = [
                (item, done.before[item.delivery.id])
                for item in items
                if (item.given and item.given[0]) == done.label
            ]
            done.undone = len(self._label(session.viewer, changes))

    def _label(self, viewer: Viewer, changes: list[tuple[Item, Given]]) -> list[Item]:
        texts = self._context.queries.texts([item.message for item, _ in changes])
        changes = [(item, given) for item, given in changes if item.message in texts]

        def labels() -> Iterator[LabelledMessage]:
            for item, given in changes:
                message, labeller = texts[item.message], viewer.labeller_for(item.delivery.user)
                if not given or (given[1] is not Source.REPORT and given != item.given):
                    # A label from a weaker source cannot replace the present one.
                    yield LabelledMessage(message, None, labeller, Source.REPORT)
                if given:
                    yield LabelledMessage(message, given[0], labeller, given[1])

        self._context.pipeline.trainer.add_labels(labels())
        return [item for item, _ in changes]


def _said(label: Label | None) -> Given:
    return (label, Source.REPORT) if label else None


def _distinct(items: Sequence[Item]) -> list[Item]:
    """The first delivery of each message."""
    return list({item.message: item for item in reversed(items)}.values())
