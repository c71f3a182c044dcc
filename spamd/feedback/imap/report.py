"""What a run on a mailbox has to tell."""

from collections import Counter

from msgspec import Struct, field

from spamd.mail.excerpt import Excerpt
from spamd.mail.folder_names import FolderKind
from spamd.model.labels import Label, Source
from spamd.store.records import LabelOutcome
from spamd.store.tables.imap_state import Role


class Entry(Struct):
    """One line of a dry run, or one message moved."""

    action: str
    reason: str
    folder: str
    uid: int
    excerpt: Excerpt


class Report(Struct):
    folders: dict[str, Role] = {}
    labels: Counter[tuple[Label | None, Source]] = field(default_factory=Counter)
    outcomes: Counter[LabelOutcome] = field(default_factory=Counter)
    waiting: int = 0  # in the Inbox, and too new to count
    sent: int = 0  # messages that told whom the user writes to
    kinds: dict[str, FolderKind] = {}
    first: bool = False  # the mailbox has not been read before
    opted_out: bool = False
    scored: int = 0
    moved: int = 0
    filed: int = 0  # messages whose category was learned
    sorted: int = 0
    unscored: str = ""  # why new mail was left unscored
