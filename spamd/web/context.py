"""What all pages share: the filter, and deliveries as one viewer may see them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.model.labels import SITE, Label, Source
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Entry, Query
from spamd.store.queries.stored import Queries
from spamd.web.auth.viewer import Viewer, open_to_admin

_GIVE_WAY_SECONDS = 0.1


class Item(Entry):
    """One delivery. Its subject and From name are empty unless it is readable."""

    readable: bool
    label: Label | None  # a person's: its user's, or else the site's
    given: tuple[Label, Source] | None  # by this viewer


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.users = Directory(settings)
        self.queries = Queries(settings, self.users)
        self._open = open_to_admin(settings)
        self._local = threading.local()
        self._pages = 0
        self._quiet = threading.Condition()

    @property
    def pipeline(self) -> Pipeline:
        """This thread's."""
        if not hasattr(self._local, "pipeline"):
            self._local.pipeline = Pipeline(self.settings, daemon=True)
        pipeline: Pipeline = self._local.pipeline
        return pipeline

    @contextmanager
    def hurry(self, pages: int = 1) -> Iterator[None]:
        """Holds up the work in the background, which would contend for the interpreter."""
        with self._quiet:
            self._pages += pages
            self._quiet.notify_all()
        try:
            yield
        finally:
            with self._quiet:
                self._pages -= pages
                self._quiet.notify_all()

    def give_way(self) -> None:
        with self._quiet:
            self._quiet.wait_for(lambda: self._pages <= 0, _GIVE_WAY_SECONDS)

    def may_read(self, viewer: Viewer, user: str) -> bool:
        return viewer.owns(user) or (viewer.admin and self._open(user))

    def items(self, viewer: Viewer, query: Query) -> list[Item]:
        """The latest first."""
        query = replace(query, user=viewer.only, readable=partial(self.may_read, viewer))
        entries = reversed(self.queries.history(query))
        return [self._item(viewer, entry) for entry in entries if viewer.sees(entry.delivery.user)]

    def items_at(self, viewer: Viewer, rows: Sequence[int]) -> dict[int, Item]:
        """In the order given, less those that have been erased."""
        items = {item.row: item for item in self.items(viewer, Query(rows=rows))}
        return {row: items[row] for row in rows if row in items}

    def items_with(self, viewer: Viewer, ids: Sequence[str]) -> list[Item]:
        """The viewer's own first, and then those that they may read."""
        items = reversed(self.items(viewer, Query(ids=ids)))
        return sorted(items, key=lambda one: (not viewer.owns(one.delivery.user), not one.readable))

    def _item(self, viewer: Viewer, entry: Entry) -> Item:
        user, delivery = entry.delivery.user, entry.delivery
        if not (readable := self.may_read(viewer, user)):
            delivery = replace(delivery, subject="", from_name="")
        label = entry.label_by(names := (*self.users.names_of(user), SITE))
        labels = [one for one in entry.labels if viewer.admin or one.user in names]
        given = entry.standing().get(viewer.labeller_for(user))
        return Item(entry.row, entry.message, entry.kind, delivery, labels, readable, label, given)
