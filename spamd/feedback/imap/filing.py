"""Scoring the new mail in an Inbox, and moving the spam to Junk."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from spamd.decision import Reason, Verdict
from spamd.feedback.imap.reading import BODY, Reader, Wanted, count_failure
from spamd.feedback.imap.report import Entry, Report
from spamd.feedback.imap.session import Session
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.store.tables.imap_state import Folder, ImapState, Mailbox, Mark, Role, TrackedMessage
from spamd.types import Envelope, FilterResult

_MOVED_AT_ONCE = 100


class _Spam(Struct):
    tracked: TrackedMessage
    result: FilterResult
    entry: Entry


def new_mail(mailbox: Mailbox) -> Wanted:
    """What lies in the Inbox, and nobody has passed judgement on."""
    inbox = mailbox.folders.get("INBOX")
    if not inbox:
        return []
    touched = inbox.answered | inbox.starred
    return [
        (key, tracked)
        for uid, key in inbox.copies.items()
        if not ((tracked := mailbox.tracked_messages[key]).screened or uid in touched)
        and tracked.side is Label.HAM
        and not tracked.identity
    ]


def remove_originals(session: Session, mailbox: Mailbox, folders: dict[str, Folder]) -> None:
    """Finish our moves that were cut off after the copy. `folders` is a new scan."""
    before, inbox = mailbox.folders.get("INBOX"), folders.get("INBOX")
    if not before or not inbox or before.validity != inbox.validity:
        return
    in_junk = {
        key for one in folders.values() if one.role is Role.JUNK for key in one.copies.values()
    }
    uids = [
        uid
        for uid, key in inbox.copies.items()
        if uid in before.copies and key in in_junk and mailbox.tracked_messages[key].filed
    ]
    if uids:
        session.examine("INBOX", inbox.validity)
        session.remove(uids)
        folders["INBOX"] = replace(
            inbox, copies={u: k for u, k in inbox.copies.items() if u not in uids}
        )


class Filer(Struct):
    pipeline: Pipeline
    reader: Reader
    state: ImapState
    user: str
    junk: str
    report: Report

    def file(self, new: Wanted, dry_run: bool) -> Iterator[Entry]:
        """Each message, once it is in Junk."""
        found = self._find_spam(new, dry_run)
        while batch := list(islice(found, _MOVED_AT_ONCE)):
            if not dry_run:
                self._move(batch)
            for spam in batch:
                spam.tracked.owed = False
                self.report.moved += 1
                yield spam.entry
        self.state.save()

    def _find_spam(self, new: Wanted, dry_run: bool) -> Iterator[_Spam]:
        for tracked, folder, uid, message in self.reader.read(new, BODY, ["INBOX"]):
            result = self.pipeline.decide(Envelope(recipients=(self.user,), rescore=True), message)
            decision = result.decision
            if decision.reason == Reason.SEALED:  # a notice of our own
                tracked.screened = True
                continue
            if decision.unscored or not result.message:
                self.report.unscored = decision.unscored
                if decision.unscored not in ("deadline", "error"):
                    return  # the rest would fare no better
                count_failure(tracked)
                continue
            self.report.scored += 1
            tracked.screened = True
            if decision.tagged:
                entry = Entry(
                    "move", f"{decision.probability:.4f}", folder, uid, result.message.excerpt
                )
                yield _Spam(tracked, result, entry)
                continue
            tracked.filed = False
            if tracked.mark is Mark.NONE:  # as the proxy would have written in its header
                tracked.mark = Mark.CLEAN if decision.verdict is Verdict.HAM else Mark.UNSURE
            if not dry_run:
                self.pipeline.record(result, "delivered")

    def _move(self, batch: list[_Spam]) -> None:
        # Noted first, so that our own move can never be taken for the user's.
        for spam in batch:
            spam.tracked.filed, spam.tracked.screened = True, False
        self.state.save()
        self.reader.session.move([spam.entry.uid for spam in batch], self.junk)
        for spam in batch:
            spam.tracked.screened = True
            self.pipeline.record(spam.result, "moved")
