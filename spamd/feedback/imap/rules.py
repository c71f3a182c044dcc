"""Telling a person's act from a filter's, by comparing two scans of a mailbox.

No sockets and no clock: `evaluate` runs its simulated users through these same rules.

Only what was seen on both sides is a move. A message that comes and goes between two scans leaves
a gap in its first folder's UIDs, but servers leave gaps for other reasons too. So a gap is never a
label, and only a reason for imap-filter to hold back.
"""

from collections import defaultdict

from msgspec import Struct

from spamd.model.labels import Label, Source
from spamd.store.tables.imap_state import Folder, Mailbox, Mark, Role, TrackedMessage
from spamd.types import DAY

_SOON = 14 * DAY  # after it was counted as ham, within which deleting a message withdraws that
_OLD = 90 * DAY  # deleting mail of this age is tidying up
_REMEMBERED = 30 * DAY  # a message that is in no folder may yet come back
_CLOCK_SLACK = 15 * 60  # between the server's clock and ours, and for a delivery under way

_SIDES = {
    Role.INBOX: Label.HAM,
    Role.ARCHIVE: Label.HAM,
    Role.OTHER: Label.HAM,
    Role.JUNK: Label.SPAM,
    Role.TRASH: None,
}


class _Copy(Struct, gc=False):
    folder: Folder
    uid: int
    new: bool  # the last scan did not see it in this folder
    fresh: bool  # and it was certainly not there then
    passed: bool  # the user has read it, or something that came after it


def follow(mailbox: Mailbox, folders: dict[str, Folder], now: float, keep_days: float) -> None:
    """Take in a new scan, each of whose copies is tracked. Changed labels are marked `owed`."""
    _forget_sides_in_lost_folders(mailbox, folders)
    scan = _Scan(mailbox, folders, now, keep_days * DAY)
    for key, tracked in list(mailbox.tracked_messages.items()):
        copies = scan.copies.get(key, [])
        scan.follow(tracked, copies)
        tracked.gone = 0 if copies else tracked.gone or now
        if tracked.gone and now - tracked.gone > _REMEMBERED:
            del mailbox.tracked_messages[key]
    mailbox.folders, mailbox.sync.scanned = folders, now
    mailbox.sync.junk_had_gaps = scan.junk_gaps


def owed(mailbox: Mailbox) -> list[tuple[bytes, TrackedMessage]]:
    """What the filter has yet to be told, in order of arrival. A label needs the message."""
    tracked_messages = [
        (k, t) for k, t in mailbox.tracked_messages.items() if t.owed and not (t.label and t.gone)
    ]
    return sorted(tracked_messages, key=lambda entry: entry[1].arrived)


def _forget_sides_in_lost_folders(mailbox: Mailbox, folders: dict[str, Folder]) -> None:
    """Renaming a folder, or giving it another role, moves no message in anyone's mind."""
    newcomers = {folder.validity for name, folder in folders.items() if name not in mailbox.folders}
    for name, old in mailbox.folders.items():
        new = folders.get(name)
        if (
            not new
            or _SIDES[new.role] != _SIDES[old.role]
            or (new.validity != old.validity and old.validity in newcomers)
        ):
            for key in old.copies.values():
                if _SIDES[old.role]:
                    mailbox.tracked_messages[key].side = None


class _Scan:
    def __init__(self, box: Mailbox, folders: dict[str, Folder], now: float, keep: float) -> None:
        self._now, self._keep, self._scanned = now, keep, box.sync.scanned
        self.copies: defaultdict[bytes, list[_Copy]] = defaultdict(list)
        self.junk_gaps, tagged = 0, dict.fromkeys(Role, 0)
        for name, folder in folders.items():
            old = box.folders.get(name)
            renumbered: set[bytes] = set()
            if not old or old.validity != folder.validity:
                renumbered = set(old.copies.values()) if old else set()
                old = Folder(folder.role, folder.validity, folder.next_uid)
            if folder.role is Role.JUNK:
                first = max(old.next_uid, folder.floor)
                self.junk_gaps += (
                    folder.next_uid - first - sum(uid >= first for uid in folder.copies)
                )
            last_read = max(folder.copies.keys() - folder.unread, default=0)
            for uid, key in folder.copies.items():
                fresh, tracked = uid >= old.next_uid, box.tracked_messages[key]
                new = uid not in old.copies and key not in renumbered
                self.copies[key].append(_Copy(folder, uid, new, fresh, uid <= last_read))
                if tracked.mark is Mark.SPAM and tracked.source is not Source.MOVE:
                    tagged[folder.role] += 1
        # Folders are read one by one, so a scan can see the gap before it sees the message.
        self._may_have_left_junk = self.junk_gaps > 0 or box.sync.junk_had_gaps > 0
        # Where tagged mail is not filed in Junk, finding it in the Inbox says nothing.
        self._tags_go_to_junk = tagged[Role.JUNK] >= tagged[Role.INBOX]

    def follow(self, tracked: TrackedMessage, copies: list[_Copy]) -> None:
        junk = [copy for copy in copies if copy.folder.role is Role.JUNK]
        good = [copy for copy in copies if _SIDES[copy.folder.role] is Label.HAM]
        if tracked.side is Label.SPAM:
            if _went(junk, good):
                self._rescued(tracked)
        elif tracked.side is Label.HAM:
            if _went(good, junk):
                self._junked(tracked, junk[0])
            elif tracked.filed and any(copy.fresh for copy in good):
                self._rescued(tracked)  # before we saw it reach Junk
        elif junk and not good:
            self._found_in_junk(tracked, junk[0])
        elif good and not junk:
            self._found_in_good(tracked, good[0])
        if tracked.side is Label.HAM:
            self._weigh_keeping(tracked, good)
        elif copies:
            tracked.screened = True

    def _rescued(self, tracked: TrackedMessage) -> None:
        tracked.side, tracked.screened, tracked.filed = Label.HAM, True, False
        self._decide(tracked, Label.HAM, Source.MOVE)

    def _junked(self, tracked: TrackedMessage, copy: _Copy) -> None:
        # Mail programs have rules that move tagged mail before anyone has seen it.
        by_rule = tracked.mark is Mark.SPAM and not tracked.label and copy.uid in copy.folder.unread
        self._decide(
            tracked, Label.SPAM, Source.FILTER if tracked.filed or by_rule else Source.MOVE
        )
        tracked.side, tracked.filed = Label.SPAM, False

    def _found_in_junk(self, tracked: TrackedMessage, copy: _Copy) -> None:
        tracked.side = Label.SPAM
        if tracked.label is Label.SPAM:
            return
        # New, unread mail with no mark was most likely put there by a filter that leaves none.
        unseen = tracked.mark is Mark.NONE and copy.fresh and copy.uid in copy.folder.unread
        delivered = unseen and not self._before_last_scan(tracked.delivered or tracked.arrived)
        by_filter = tracked.mark in (Mark.SPAM, Mark.DISPUTED) or delivered
        self._decide(tracked, Label.SPAM, Source.FILTER if by_filter else Source.FOLDER)

    def _found_in_good(self, tracked: TrackedMessage, copy: _Copy) -> None:
        """imap-filter must not touch what may have been rescued unseen."""
        tracked.side, read = Label.HAM, copy.uid not in copy.folder.unread
        stray = tracked.mark is Mark.SPAM and self._tags_go_to_junk
        if copy.fresh:
            tracked.screened |= self._may_have_left_junk and (read or stray)
            tracked.screened |= self._before_last_scan(tracked.arrived)
        else:
            tracked.screened |= read or stray or self._has_stayed(tracked)

    def _weigh_keeping(self, tracked: TrackedMessage, good: list[_Copy]) -> None:
        if tracked.source is Source.MOVE or tracked.label is Label.SPAM or tracked.own:
            return
        if not good or any(copy.uid in copy.folder.called_junk for copy in good):
            soon = self._now - tracked.decided < _SOON and self._now - tracked.arrived < _OLD
            if tracked.label and (good or soon or not tracked.identity):
                self._decide(tracked, None, tracked.source)
        elif not (tracked.label or tracked.filed):
            roles = {copy.folder.role for copy in good}
            tracked.counts |= roles != {Role.OTHER}
            if Role.ARCHIVE in roles:
                self._decide(tracked, Label.HAM, Source.FOLDER)
            elif tracked.counts and any(self._is_kept(tracked, copy) for copy in good):
                self._decide(tracked, Label.HAM, Source.KEPT)

    def _is_kept(self, tracked: TrackedMessage, copy: _Copy) -> bool:
        if copy.uid in copy.folder.answered:
            return True
        if not self._has_stayed(tracked):
            return False
        if tracked.mark is Mark.SPAM and not self._tags_go_to_junk:
            return False
        if tracked.mark is Mark.CLEAN:
            return copy.passed  # in a mailbox that nobody opens, it is only our own verdict
        # Leaving a doubtful message unopened is no vote for it.
        return tracked.mark is Mark.NONE or copy.uid not in copy.folder.unread

    def _has_stayed(self, tracked: TrackedMessage) -> bool:
        return not self._keep or self._now - tracked.arrived >= self._keep

    def _before_last_scan(self, time: float) -> bool:
        return time < self._scanned - _CLOCK_SLACK

    def _decide(self, tracked: TrackedMessage, label: Label | None, source: Source) -> None:
        tracked.label, tracked.source, tracked.decided, tracked.failures = (
            label,
            source,
            self._now,
            0,
        )
        tracked.owed = bool(label or tracked.identity)


def _went(here: list[_Copy], there: list[_Copy]) -> bool:
    """Many mail programs move by copying, and delete the first copy later or never."""
    if not here:
        return any(copy.new for copy in there)
    return any(copy.fresh for copy in there) and not any(copy.fresh for copy in here)
