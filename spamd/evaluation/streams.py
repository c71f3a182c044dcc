"""Labelled mail in the order of its arrival, from an index or from mailboxes."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from spamd.errors import NotMailError
from spamd.evaluation.index import read_index
from spamd.mail.dates import find_date, received_at
from spamd.mail.headers import READ_LIMIT
from spamd.mail.mailbox_files import Found
from spamd.mail.read import read_message
from spamd.model.labels import Label
from spamd.store.records import pack, unpack
from spamd.types import ParsedMessage


class Example(Struct):
    source: str
    label: Label
    parsed: ParsedMessage
    arrived: float | None = None


class Stream(Struct):
    """Can be read once. A message is held in full only while it is needed."""

    size: int
    messages: Iterator[Example]
    notes: list[str] = []  # what a reader of the figures should know about this mail


class Held(Struct):
    """A message that waits, compressed, until the order is known."""

    source: str
    label: Label
    identity: bytes
    excerpt: bytes
    arrived: float | None

    def unpacked(self) -> Example:
        message = ParsedMessage(self.identity, unpack(self.excerpt))
        return Example(self.source, self.label, message, self.arrived)


def from_index(index: Path) -> Stream:
    return from_files(read_index(index))


def from_files(entries: Sequence[tuple[Label, Path]]) -> Stream:
    return Stream(len(entries), (_read_file(label, path) for label, path in entries))


def from_mailboxes(mail: Iterable[tuple[Label, Found]]) -> Stream:
    """A second copy would be scored after its twin was learned, so each message counts once."""
    held: dict[bytes, Held] = {}
    disputed, copies = set(), 0
    for label, found in mail:
        identity, excerpt = read_message(found.message)
        if identity not in held:
            # Moving or exporting a message resets the mailbox's time for it, but not this one.
            arrived = received_at(found.message) or found.arrived
            held[identity] = Held(found.source, label, identity, pack(excerpt), arrived)
        elif held[identity].label is label:
            copies += 1
        else:
            disputed.add(identity)
    kept = [one for one in held.values() if one.identity not in disputed]
    if not kept:
        why = "every message is given as both ham and spam" if disputed else "found no message"
        raise NotMailError(f"{why}. Give --ham and --spam each a mailbox of its own")
    undated = sum(not one.arrived for one in kept)
    notes = [
        f"{words}: {count:,}."
        for count, words in (
            (copies, "Further copies of a message, left out"),
            (len(disputed), "Messages given as both ham and spam, left out"),
            (undated, "Messages with no date, replayed first with ham and spam mixed"),
        )
        if count
    ]
    return in_arrival_order(kept, notes)


def in_arrival_order(mail: list[Held], notes: list[str]) -> Stream:
    """Mail with no time comes first, each class in its own order and spread evenly."""
    places = []
    for label in Label:
        of_class = [one for one in mail if one.label is label]
        places += [
            (one.arrived or 0, (rank + 0.5) / len(of_class), one)
            for rank, one in enumerate(of_class)
        ]
    places.sort(key=lambda place: place[:2])
    return Stream(len(places), (one.unpacked() for _, _, one in places), notes)


def _read_file(label: Label, path: Path) -> Example:
    with path.open("rb") as file:
        message = file.read(READ_LIMIT)
    return Example(str(path), label, ParsedMessage(*read_message(message)), find_date(message))
