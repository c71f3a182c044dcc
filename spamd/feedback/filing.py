"""From where a message lies, and how it is flagged, to a category label."""

import time
from collections.abc import Iterable
from itertools import batched

from spamd.categories.classifier import INBOX
from spamd.categories.features import essentials
from spamd.config import Settings
from spamd.mail.dates import find_date
from spamd.mail.folder_names import FolderKind
from spamd.mail.header_block import header_block
from spamd.marking.categories import LONGEST_NAME, filed_as
from spamd.store.records import pack
from spamd.training.edits import CategoryLabel, FileMessages
from spamd.training.maintenance import edit
from spamd.types import ParsedMessage, parsed

STARRED = "urgent"  # the keyword that a person's star teaches

_AT_ONCE = 200


def category_of(name: str, kind: FolderKind) -> str:
    """Empty for a folder that nothing may be filed in. People archive mail from their Inbox."""
    if kind in (FolderKind.INBOX, FolderKind.ARCHIVE):
        return INBOX
    usable = kind is FolderKind.OTHER and name.isprintable()
    return name if usable and len(name.encode()) <= LONGEST_NAME else ""


def keywords_in(flags: Iterable[str], settings: Settings) -> list[str]:
    found = {STARRED if flag == "\\flagged" else flag for flag in map(str.lower, flags)}
    return [keyword for keyword in settings.categories.keywords if keyword.lower() in found]


def category_label(
    message: bytes | ParsedMessage,
    folder: str,
    keywords: list[str] | None = None,
    seen: bool = True,
) -> CategoryLabel:
    found, now = parsed(message), time.time()
    label = CategoryLabel(found.identity, pack(essentials(found.excerpt)), now, folder, keywords)
    if isinstance(message, bytes):
        label.arrived = min(find_date(message) or now, now)
        label.seen, label.ours = seen, filed_as(header_block(message), folder)
    return label


def add_category_labels(settings: Settings, user: str, labels: Iterable[CategoryLabel]) -> int:
    """Returns how many were news. They count once the user's model has been refreshed."""
    batches = batched(labels, _AT_ONCE, strict=False)
    return sum(edit(settings, FileMessages(user, [*batch])) for batch in batches)
