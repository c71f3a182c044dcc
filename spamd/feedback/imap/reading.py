"""Fetching the text of messages, in batches that are bounded in number and in bytes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from spamd.feedback.imap.scan import Progress, text_of
from spamd.feedback.imap.session import Session
from spamd.mail.headers import READ_LIMIT
from spamd.store.tables.imap_state import Mailbox, TrackedMessage

BODY = f"BODY.PEEK[]<0.{READ_LIMIT}>"
_BATCH_MESSAGES = 200
_BATCH_BYTES = 4 << 20
_TRIES = 3  # runs in which a message that cannot be read is asked for

Wanted = list[tuple[bytes, TrackedMessage]]


class Reader(Struct):
    session: Session
    mailbox: Mailbox
    warn: Callable[[str], None]
    progress: Progress

    def read(
        self, wanted: Wanted, item: str, names: Iterable[str] | None = None
    ) -> Iterator[tuple[TrackedMessage, str, int, bytes]]:
        """Each message with its folder and UID. That folder is open while it is handled."""
        folders = self.mailbox.folders
        places = {k: (n, uid) for n in names or folders for uid, k in folders[n].copies.items()}
        by_folder: defaultdict[str, dict[int, TrackedMessage]] = defaultdict(dict)
        for key, tracked in wanted:
            name, uid = places[key]
            by_folder[name][uid] = tracked
        done = 0
        for name, tracked_messages in by_folder.items():
            self.session.examine(name, folders[name].validity)
            for batch in _batches(tracked_messages):
                self.progress("Reading", done, len(wanted))
                done += len(batch)
                for uid, fetched in self.session.fetch(batch, item):
                    if (message := text_of(fetched)).strip():
                        yield tracked_messages[uid], name, uid, message
                    else:
                        self.warn(f"skipped UID {uid} in {name}: the server cannot read it")
                        count_failure(tracked_messages[uid])


def count_failure(tracked: TrackedMessage) -> None:
    tracked.failures += 1
    if tracked.failures >= _TRIES:
        tracked.owed, tracked.screened = False, True


def _batches(tracked_messages: dict[int, TrackedMessage]) -> Iterator[list[int]]:
    batch: list[int] = []
    size = 0
    for uid, tracked in tracked_messages.items():
        if batch and (len(batch) == _BATCH_MESSAGES or size + tracked.size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(uid)
        size += tracked.size
    if batch:
        yield batch
