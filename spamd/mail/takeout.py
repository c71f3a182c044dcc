"""Google Takeout puts a whole account in one mbox, and each message's folders in a header."""

import csv
import re

from spamd.mail.folder_names import FolderKind, kind_of
from spamd.mail.mime.encoded_words import decode_header

# Google writes these first. Further down, they would be a sender's words.
_LABELS = re.compile(rb"(?:From [^\n]*\n)?X-GM-THRID: *\d+\r?\nX-Gmail-Labels: *(.*(?:\n[ \t].*)*)")
_NO_FOLDERS = FolderKind.VIRTUAL, FolderKind.SHARED  # "Starred" says nothing of where it lies


def is_takeout(opening: bytes) -> bool:
    return _LABELS.match(opening) is not None


def takeout_kind(message: bytes) -> FolderKind | None:
    """None for a message that is not from a Takeout."""
    if not (found := _LABELS.match(message, 0, 8000)):
        return None
    [labels] = csv.reader([decode_header(" ".join(found[1].decode("latin-1").split()), "utf-8")])
    kinds = {kind_of(label.split("/")) for label in labels}.difference(_NO_FOLDERS)
    if FolderKind.JUNK in kinds:
        return FolderKind.JUNK
    if FolderKind.INBOX in kinds and kinds.isdisjoint((FolderKind.TRASH, FolderKind.SENT)):
        return FolderKind.INBOX
    return min(kinds, key=lambda kind: kind.value, default=FolderKind.ARCHIVE)
