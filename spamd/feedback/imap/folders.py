"""Which folder is what: by the user's word, then by special-use (RFC 6154), then by name."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from spamd.errors import NoInputError
from spamd.mail.folder_names import GOOD_MAIL, FolderKind, is_for_old_mail, kind_of
from spamd.store.tables.imap_state import Role

# Rules file mail in a user's own folders unseen, so that counts only as it does in the Inbox.
_ROLES = {
    FolderKind.INBOX: Role.INBOX,
    FolderKind.OTHER: Role.INBOX,
    FolderKind.ARCHIVE: Role.ARCHIVE,
    FolderKind.JUNK: Role.JUNK,
    FolderKind.TRASH: Role.TRASH,
}


class Listed(Struct):
    name: str
    separator: str = ""
    flags: frozenset[str] = frozenset()  # in lower case
    shared: bool = False  # what is done there may be someone else's act

    @property
    def path(self) -> list[str]:
        return self.name.split(self.separator) if self.separator else [self.name]


class Folders(NamedTuple):
    kinds: dict[str, FolderKind]  # of all that can be opened
    roles: dict[str, Role]  # of those to follow. The first with the role JUNK is where spam belongs


def classify(
    listed: Sequence[Listed], spam: Sequence[str], ham: Sequence[str], *, gmail: bool = False
) -> Folders:
    flags = {tuple(folder.path): folder.flags for folder in listed}
    listed = [folder for folder in listed if not folder.flags & {"\\noselect", "\\nonexistent"}]
    junk_is_flagged = any("\\junk" in folder.flags for folder in listed)
    kinds, roles = {}, {}
    for folder in sorted(listed, key=_likeliest_junk_first):
        parents = [
            flags.get(tuple(folder.path[:depth]), ()) for depth in range(1, len(folder.path))
        ]
        kind = kind_of(folder.path, folder.flags.union(*parents))
        if kind is FolderKind.JUNK and junk_is_flagged and "\\junk" not in folder.flags:
            kind = FolderKind.SUSPECT  # "Old spam": a move there is neither a rescue nor a report
        if gmail and "\\all" in folder.flags:  # the only archive there, and without Spam or Trash
            kind = FolderKind.INBOX
        kinds[folder.name] = FolderKind.SHARED if folder.shared else kind
        if role := _ROLES.get(kinds[folder.name]):
            only_watched = (ham and kind in GOOD_MAIL) or (gmail and kind is FolderKind.OTHER)
            roles[folder.name] = Role.OTHER if only_watched else role
    listed = [folder for folder in listed if not folder.shared]
    named = [_find(name, listed) for name in spam]
    for folder in named:
        if folder.name == "INBOX":
            raise NoInputError("the Inbox cannot be a spam folder; name the one that spam goes to")
        kinds[folder.name], roles[folder.name] = FolderKind.JUNK, Role.JUNK
    for folder in (_find(name, listed) for name in ham):
        if folder in named or kinds[folder.name] in (FolderKind.TRASH, FolderKind.DRAFTS):
            what = "named for spam too" if folder in named else "Trash or Drafts, and so never ham"
            raise NoInputError(f"the folder {folder.name!r} is {what}; leave it out")
        roles[folder.name] = Role.INBOX if folder.name == "INBOX" else Role.ARCHIVE
        kinds[folder.name] = FolderKind.INBOX
    return Folders(kinds, roles)


def _likeliest_junk_first(folder: Listed) -> tuple[bool, bool, int]:
    return "\\junk" not in folder.flags, is_for_old_mail(folder.name), len(folder.path)


def _find(name: str, listed: Sequence[Listed]) -> Listed:
    """As the server spells it, or with another separator, letter case or no INBOX in front."""

    def loose(text: str) -> str:
        text = re.sub(r"[/.\\|^]", "/", unicodedata.normalize("NFC", text.casefold()))
        return text.strip("/ ").removeprefix("inbox/")

    found = [folder for folder in listed if folder.name == name]
    found = found or [folder for folder in listed if loose("/".join(folder.path)) == loose(name)]
    if len(found) == 1:
        return found[0]
    names = [folder.name for folder in found or listed]
    close = ", ".join(map(repr, difflib.get_close_matches(name, names, 8, 0)))
    problem = "more than one folder matches" if found else "there is no folder"
    raise NoInputError(f"{problem} {name!r}; the closest are {close}")
