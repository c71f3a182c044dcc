"""What all pages share: the filter, the catalogue, and deliveries as one viewer may see them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.model.labels import Label, Source
from spamd.model.overrides import SITE
from spamd.pipeline import Pipeline
from spamd.store.database import Connection, reading
from spamd.store.files import DatabaseFiles
from spamd.store.queries import review
from spamd.store.records import Delivery, unpack
from spamd.types import ParsedMessage
from spamd.web.auth.viewer import Viewer, open_to_admin
from spamd.web.catalogue import Catalogue, Key

_GIVE_WAY_SECONDS = 0.1


class Item(Struct):
    """One delivery. Its subject is empty unless it is readable."""

    message: int
    delivery: Delivery
    readable: bool
    label: Label | None  # its user's, or else the site's
    given: tuple[Label, Source] | None  # by this viewer

    @property
    def key(self) -> Key:
        return self.delivery.time, hash(self.delivery.user)


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = DatabaseFiles.of(settings)
        self.users = Directory(settings)
        self.catalogue = Catalogue(settings)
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

    def tidy(self) -> None:
        with reading(self.files) as db:
            if db:
                db.rollback()  # a view held for seconds would keep erased text in the writer's log
                for _ in self.catalogue.tidy(db):
                    self.give_way()

    def items_at(self, viewer: Viewer, keys: Sequence[Key]) -> dict[Key, Item]:
        """In the order given, less those that have been erased since they were catalogued."""
        with reading(self.files) as db:
            if not db:
                return {}
            rows = review.deliveries_at(db, [time for time, _ in keys])
            by_key = {(row[1].time, hash(row[1].user)): row for row in rows}
            items = self._items(db, viewer, [by_key[key] for key in keys if key in by_key])
        return {item.key: item for item in items}

    def items_with(self, viewer: Viewer, ids: Sequence[str]) -> list[Item]:
        """The viewer's own first, and then those that they may read."""
        with reading(self.files) as db:
            items = self._items(db, viewer, review.deliveries_with(db, ids)) if db else []
        return sorted(items, key=lambda one: (not viewer.owns(one.delivery.user), not one.readable))

    def texts(self, messages: Sequence[int]) -> dict[int, ParsedMessage]:
        with reading(self.files) as db:
            packed = review.texts_of(db, messages) if db else {}
        return {
            message: ParsedMessage(identity, unpack(text))
            for message, (identity, text) in packed.items()
        }

    def _items(
        self, db: Connection, viewer: Viewer, rows: Iterable[tuple[int, Delivery]]
    ) -> list[Item]:
        rows = [(message, delivery) for message, delivery in rows if viewer.sees(delivery.user)]
        labels = review.labels_on(db, [message for message, _ in rows])
        items = []
        for message, delivery in rows:
            user = delivery.user
            readable = viewer.owns(user) or self._open(user)
            said = (labels.get((message, name)) for name in (*self.users.names_of(user), SITE))
            label = next((one[0] for one in said if one and one[1] not in review.ECHOES), None)
            shown = delivery if readable else replace(delivery, subject="")
            given = labels.get((message, viewer.teacher_for(user)))
            items.append(Item(message, shown, readable, label, given))
        return items
