"""Telling a person's act from a filter's, by comparing two looks at a mailbox.

No sockets and no clock: `evaluate` runs its simulated users through these same rules.

A message may arrive and be moved between two looks. What it leaves behind is a gap: a UID that its
first folder gave out, and that no message holds.
"""

from collections import defaultdict
from collections.abc import Iterable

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
    new: bool  # the last look did not see it in this folder
    fresh: bool  # and it was certainly not there then
    passed: bool  # the user has read it, or something that came after it


def follow(mailbox: Mailbox, folders: dict[str, Folder], now: float, keep_days: float) -> None:
    """Take in a new look, each of whose copies has a trail. Changed labels are marked `owed`."""
    _forget_sides_in_lost_folders(mailbox, folders)
    scan = _Scan(mailbox, folders, now, keep_days * DAY)
    for key, tracked in list(mailbox.tracked_messages.items()):
        copies = scan.copies.get(key, [])
        scan.follow(tracked, copies)
        tracked.gone = 0 if copies else tracked.gone or now
        if tracked.gone and now - tracked.gone > _REMEMBERED:
            del mailbox.tracked_messages[key]
    mailbox.folders, mailbox.sync.scanned = folders, now
    mailbox.sync.in_transit = scan.in_transit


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
        self._now, self._keep, self._looked = now, keep, box.sync.scanned
        self.copies: defaultdict[bytes, list[_Copy]] = defaultdict(list)
        gaps = dict.fromkeys((*Label, None), 0)
        strangers: list[tuple[Role, TrackedMessage]] = []  # new to us, and new to their folder
        tagged = dict.fromkeys(Role, 0)
        for name, folder in folders.items():
            old = box.folders.get(name)
            renumbered: set[bytes] = set()
            if not old or old.validity != folder.validity:
                renumbered = set(old.copies.values()) if old else set()
                old = Folder(folder.role, folder.validity, folder.next_uid)
            gaps[_SIDES[folder.role]] += folder.next_uid - max(old.next_uid, folder.floor)
            last_read = max(folder.copies.keys() - folder.unread, default=0)
            for uid, key in folder.copies.items():
                fresh, tracked = uid >= old.next_uid, box.tracked_messages[key]
                new = uid not in old.copies and key not in renumbered
                self.copies[key].append(_Copy(folder, uid, new, fresh, uid <= last_read))
                if tracked.mark is Mark.SPAM and tracked.source is not Source.MOVE:
                    tagged[folder.role] += 1
                if fresh:
                    gaps[_SIDES[folder.role]] -= 1
                    if not tracked.side:
                        strangers.append((folder.role, tracked))

        def count(roles: Iterable[Role], *, spam: bool) -> int:
            return sum(r in roles and (t.mark is Mark.SPAM) == spam for r, t in strangers)

        # Folders are read one by one, so a look can see the gap before it sees the message.
        self.in_transit = max(0, gaps[Label.SPAM] - sum(r is not Role.JUNK for r, _ in strangers))
        gaps[Label.SPAM] += box.sync.in_transit
        left_junk = gaps[Label.SPAM] - count([Role.TRASH], spam=True)
        left_good = gaps[Label.HAM] - count([Role.TRASH], spam=False)
        # Where tagged mail is not filed in Junk, finding it in the Inbox says nothing.
        self._tags_go_to_junk = tagged[Role.JUNK] + gaps[Label.SPAM] >= tagged[Role.INBOX]
        self._some_left_junk = left_junk > 0
        # Unless there is a gap for each of them, there is no telling which ones were moved.
        strays = count([Role.INBOX, Role.ARCHIVE, Role.OTHER], spam=True)
        self._strays_were_rescued = self._tags_go_to_junk and strays <= left_junk
        self._untagged_were_moved = count([Role.JUNK], spam=False) <= left_good
        self._some_left_good = left_good > 0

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
        if tracked.mark is Mark.SPAM:
            source = Source.FILTER
        elif not copy.fresh:
            marked = {Mark.CLEAN: Source.MOVE, Mark.DISPUTED: Source.FILTER}
            source = marked.get(tracked.mark, Source.FOLDER)
        elif self._untagged_were_moved or self._before_last_look(tracked.arrived):
            source = Source.MOVE
        elif tracked.mark is Mark.DISPUTED:
            source = Source.FILTER
        elif self._before_last_look(tracked.delivered):
            source = Source.FOLDER  # not delivered here, but brought from another account
        elif self._some_left_good and tracked.mark is not Mark.NONE:
            source = Source.FOLDER
        else:
            source = Source.FILTER  # delivered straight to Junk, by one that leaves no mark
        self._decide(tracked, Label.SPAM, source)

    def _found_in_good(self, tracked: TrackedMessage, copy: _Copy) -> None:
        tracked.side = Label.HAM
        if copy.fresh and tracked.mark is Mark.SPAM and self._strays_were_rescued:
            self._rescued(tracked)
        elif copy.fresh:
            # imap-filter may touch only what has surely not been in Junk.
            tracked.screened |= self._some_left_junk or self._before_last_look(tracked.arrived)
        else:
            tracked.screened |= copy.uid not in copy.folder.unread or self._has_stayed(tracked)
            tracked.screened |= tracked.mark is Mark.SPAM and self._tags_go_to_junk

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

    def _before_last_look(self, time: float) -> bool:
        return time < self._looked - _CLOCK_SLACK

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
