"""Reading what each folder holds now. Only the headers of messages that are new are fetched."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from spamd.feedback.imap.headers import key_of, start_tracking
from spamd.feedback.imap.session import CommandFailedError, Fetched, Session
from spamd.store.tables.imap_state import Folder, Mailbox, Role

HEADER = "BODY.PEEK[HEADER]<0.65536>"
_HEADERS_AT_ONCE = 250
_MOST_FOLLOWED = 80_000  # in one folder: imaplib refuses a list of UIDs that is over 1 MB
_JUNK_KEYWORDS = "$Junk", "Junk"

Progress = Callable[[str, int, int], None]  # what is being done, how much is, and of how much


def text_of(fetched: Fetched | None) -> bytes:
    """The header or body in a reply, under whichever name the server gave it."""
    texts = (value for name, value in (fetched or {}).items() if name.startswith(b"BODY["))
    return next((text for text in texts if isinstance(text, bytes)), b"")


class Scanner(Struct):
    session: Session
    mailbox: Mailbox
    addresses: set[str]  # the user's own
    most: int  # the newest so many of each folder are followed
    warn: Callable[[str], None]
    progress: Progress
    keywords: tuple[str, ...] | None = None  # of categories, for a user who has sorting on
    failed: list[str] = []  # the folders that could not be read

    def scan(self, roles: dict[str, Role], now: float) -> dict[str, Folder]:
        """Starts to track each message that is new."""
        folders = {}
        # Junk comes last, so that mail on its way there is never missed in both places.
        for name, role in sorted(roles.items(), key=lambda entry: entry[1] is Role.JUNK):
            old = self.mailbox.folders.get(name)
            try:
                folders[name] = self._read(name, role, old, now)
            except CommandFailedError as error:
                self.warn(f"could not read the folder {name}: {error}")
                self.failed.append(name)
                if old:
                    folders[name] = old
        self.mailbox.sync.unfinished = {}
        return folders

    def _read(self, name: str, role: Role, old: Folder | None, now: float) -> Folder:
        stamp = self.session.stamp(name)
        validity, next_uid, _, *changes = stamp
        sorting = self.keywords is not None and role is not Role.TRASH
        learned_from = sorting or role not in (Role.OTHER, Role.TRASH)
        if not learned_from and not self.mailbox.sync.scanned:
            return Folder(role, validity, next_uid, next_uid, stamp)
        if not old or (old.validity, old.role) != (validity, role):
            old = Folder(role, validity, 1)
        elif old.stamp == stamp and any(changes):
            return old
        floor = max(
            old.floor * (not sorting or role is not Role.OTHER),
            self._floor(self.session.examine(name, validity)),
        )

        def search(*criteria: str) -> set[int]:
            # Mail that came after the STATUS waits for the next look.
            found = self.session.search("UID", f"{floor}:*", *criteria)
            return {uid for uid in found if uid >= floor and (uid < next_uid or not next_uid)}

        present = search("UNDELETED", "UNDRAFT")
        unfinished = self.mailbox.sync.unfinished
        earlier = unfinished[name][1] if unfinished.get(name, (0,))[0] == validity else {}
        copies = {uid: key for uid, key in (earlier | old.copies).items() if uid in present}
        unfinished[name] = validity, copies
        if not self._add_copies(name, sorted(present - copies.keys()), copies, now):
            stamp = ()  # look again next time
        next_uid = next_uid or max(old.next_uid, max(present, default=0) + 1)
        folder = replace(old, next_uid=next_uid, floor=floor, stamp=stamp, copies=copies)
        if copies and role is not Role.TRASH:
            folder.answered, folder.unread = search("ANSWERED"), search("UNSEEN")
            folder.starred, folder.called_junk = search("FLAGGED"), set()
            folder.called_junk.update(*map(self.session.with_keyword, _JUNK_KEYWORDS))
            folder.keywords = {k: set(self.session.with_keyword(k)) for k in self.keywords or ()}
        return folder

    def _floor(self, messages: int) -> int:
        most = min(self.most, _MOST_FOLLOWED)
        if messages <= most:
            return 1
        return max(self.session.search(str(messages - most + 1)), default=1)

    def _add_copies(self, name: str, uids: list[int], copies: dict[int, bytes], now: float) -> bool:
        whole = True
        for start in range(0, len(uids), _HEADERS_AT_ONCE):
            self.progress(f"Looking at {name}", start, len(uids))
            batch = uids[start : start + _HEADERS_AT_ONCE]
            for uid, fetched in self.session.fetch(batch, "INTERNALDATE", "RFC822.SIZE", HEADER):
                if not fetched or b"RFC822.SIZE" not in fetched:
                    self.warn(f"skipped UID {uid} in {name}: the server cannot read it")
                    whole = False
                    continue
                header, size = text_of(fetched), fetched[b"RFC822.SIZE"]
                key = copies[uid] = key_of(header, size)
                if key not in self.mailbox.tracked_messages:
                    date = fetched.get(b"INTERNALDATE")
                    arrived = min(date.timestamp(), now) if date else now
                    self.mailbox.tracked_messages[key] = start_tracking(
                        header, size, arrived, self.addresses
                    )
        return whole
