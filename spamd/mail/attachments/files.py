"""A message's attached files before they are opened, and what its excerpt keeps of them after."""

from msgspec import Struct

from spamd.mail.attachments.kinds import (
    HEAD,
    IMAGES,
    OPENED,
    describe_file,
    extension_of,
    is_dangerous,
)
from spamd.mail.excerpt import Attachment, Excerpt
from spamd.mail.mime.transfer import decode_body
from spamd.mail.mime.tree import Node
from spamd.mail.text import MAX_LINKS

MAX_TEXT = 3000  # characters, of one file
MAX_FILE_LINKS = 20
LARGEST_IMAGE = 1_500_000  # bytes; past this it is a photograph

_MAX_ALL_TEXT = 6000
_MAX_KEPT = 40
_ENCODED_HEAD = HEAD * 3 // 2
_SMALLEST_IMAGE = 120
_REPORTS = "message/", "text/rfc822-headers"  # the parts of a bounce that are for programs


class AttachedFile(Struct, array_like=True, gc=False):
    attachment: Attachment
    encoded: bytes  # as it stands in the message: all of it, or only its start
    opened: bool  # whether it is to be
    encoding: str
    charset: str


def attached_file(node: Node) -> AttachedFile:
    part, data, start = node.part, node.data, node.start + 1
    stop = node.end
    if stop > start + _ENCODED_HEAD:  # at a line's end, so as not to break the encoding
        stop = data.rfind(b"\n", start + _ENCODED_HEAD - 999, start + _ENCODED_HEAD)
        stop = stop if stop > 0 else start + _ENCODED_HEAD
    found = describe_file(part.filename, decode_body(data[start:stop], part.encoding, []))
    opened = found.kind in OPENED and bool(
        part.filename or not part.content_type.startswith(_REPORTS)
    )
    if found.kind in IMAGES:
        opened = _SMALLEST_IMAGE <= part.size <= LARGEST_IMAGE
    return AttachedFile(
        found, data[start : node.end if opened else stop], opened, part.encoding, part.charset
    )


def add_attachments(excerpt: Excerpt, found: list[Attachment]) -> None:
    """Of many files, those are kept that tell most, so that padding hides none."""
    firsts = {(one.kind, extension_of(one.name)): id(one) for one in reversed(found)}

    def dullness(one: Attachment) -> tuple[bool, bool, bool]:
        repeats = firsts[one.kind, extension_of(one.name)] != id(one)
        return repeats or not is_dangerous(one), not (one.text or one.links), repeats

    excerpt.attachments = sorted(found, key=dullness)[:_MAX_KEPT]
    room, seen = _MAX_ALL_TEXT, {link.target for link in excerpt.links}
    for one in excerpt.attachments:
        one.text, one.links = one.text[: min(room, MAX_TEXT)], one.links[:MAX_FILE_LINKS]
        room -= len(one.text)
        excerpt.links += [link for link in one.links if link.target not in seen]
        seen.update(link.target for link in one.links)
    del excerpt.links[MAX_LINKS + MAX_FILE_LINKS :]
