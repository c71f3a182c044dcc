"""A whole account in files: which folders it has, and what each counts as."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from spamd.mail.folder_names import GOOD_MAIL, FolderKind, kind_of
from spamd.mail.mailbox_files import Found, Skipped
from spamd.mail.mailboxes import MailFile, find_files, folder_name, insist_on_path, read_file
from spamd.mail.takeout import takeout_kind
from spamd.pipeline import Pipeline

SAMPLE = 40  # messages, by which a folder is judged

_FEWEST = 5
_SUSPECT_LOG_ODDS = 1.0


class Folder(Struct):
    name: str
    kind: FolderKind
    files: list[str] = []
    takeout: bool = False  # each of its messages says where it lay

    def read(self) -> Iterator[Found | Skipped]:
        return (item for path in self.files for item in read_file(path))


def is_mostly_spam(pipeline: Pipeline, sample: Sequence[bytes], user: str) -> bool:
    """Such as an old catch-all, or spam that its owner keeps under a name of their own."""
    suspects = sum(
        one.log_odds > _SUSPECT_LOG_ODDS for one in pipeline.check_batch([*sample], user)
    )
    return len(sample) >= _FEWEST and 2 * suspects > len(sample)


def folders_of(path: str, pipeline: Pipeline, user: str, skipped: list[Skipped]) -> list[Folder]:
    insist_on_path(path)
    folders: dict[tuple[str, ...], Folder] = {}
    for item in (
        find_files(path) if Path(path).is_dir() else [MailFile(path, folder_name(Path(path).name))]
    ):
        if isinstance(item, Skipped):
            skipped.append(item)
            continue
        if item.folder not in folders:
            folders[item.folder] = Folder("/".join(item.folder) or "INBOX", kind_of(item.folder))
        folders[item.folder].files.append(item.path)
    for folder in folders.values():
        spread = Folder("", folder.kind, folder.files[:: len(folder.files) // SAMPLE + 1])
        found = (one.message for one in spread.read() if isinstance(one, Found))
        if not (sample := list(islice(found, SAMPLE if folder.kind in GOOD_MAIL else 1))):
            continue
        if takeout_kind(sample[0]):
            folder.name, folder.kind, folder.takeout = "Gmail", FolderKind.OTHER, True
        elif folder.kind in GOOD_MAIL and is_mostly_spam(pipeline, sample, user):
            folder.kind = FolderKind.MOSTLY_SPAM
    return list(folders.values())
