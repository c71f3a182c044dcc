"""Our marks, as the changes that the MTA is asked to make."""

from spamd.marking.headers import Marks
from spamd.marking.splicing import tag_before
from spamd.protocols.milter import frames
from spamd.protocols.milter.message import MilterMessage

_WHOLE_SUBJECT = 32_000  # the MTA may have cut a longer one, and we would write back the stump


def removals(message: MilterMessage, only: tuple[str, ...] = ("",)) -> list[bytes]:
    """Of the headers of ours that the message came with, those whose names start so."""
    return [
        frames.change_header(name, number, b"")
        for name, count in message.marks.items()
        if name.decode("latin-1").startswith(only)
        for number in range(count, 0, -1)  # Postfix counts anew after each
    ]


def edits(marks: Marks, message: MilterMessage, space: bytes) -> list[bytes]:
    """`space` is what the MTA itself puts after a header's colon."""
    changes = removals(message, marks.forged)
    subject, tag = message.subject or b"", marks.subject_tag.encode()
    if tag and len(subject) < _WHOLE_SUBJECT and (lead := tag_before(subject, tag, b"\n")):
        changes.append(frames.change_header(b"Subject", 1, (lead + subject).removeprefix(space)))
    for name, value in reversed(marks.fields):
        changes.append(
            frames.insert_header(name.encode(), f" {value}".encode().removeprefix(space))
        )
    return changes
