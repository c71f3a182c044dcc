"""Learning a mailbox's folders and keywords as categories, and sorting its new mail."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from spamd.categories.classifier import INBOX
from spamd.feedback.filing import add_category_labels, category_label, category_of, keywords_in
from spamd.feedback.imap.reading import BODY, Reader
from spamd.feedback.imap.report import Entry, Report
from spamd.mail.folder_names import FolderKind
from spamd.pipeline import Pipeline
from spamd.store.tables.imap_state import ImapState, Place
from spamd.training.edits import CategoryLabel, KeepFolders
from spamd.training.maintenance import edit
from spamd.types import parsed

_MOST_READ = 5000  # messages in one run, the latest first
_JUNK = "\n"  # no folder's name


class Sorter(Struct):
    pipeline: Pipeline
    reader: Reader
    state: ImapState
    user: str
    report: Report

    def learn(self) -> None:
        tracked, settings = self.state.mailbox.tracked_messages, self.pipeline.settings
        places = self._places()
        changed = [key for key, place in places.items() if tracked[key].filed_in != place]
        changed.sort(key=lambda key: -tracked[key].arrived)
        keys, told = {id(tracked[key]): key for key in changed}, list[bytes]()

        def labels() -> Iterator[CategoryLabel]:
            wanted = [(key, tracked[key]) for key in changed[:_MOST_READ]]
            for one, _, _, message in self.reader.read(wanted, BODY):
                told.append(key := keys[id(one)])
                folder, seen, keywords = places[key]
                label = category_label(message, folder, [*keywords], seen)
                label.excerpt = b"" if folder == _JUNK else label.excerpt
                yield label

        self.report.filed += add_category_labels(settings, self.user, labels())
        for key in told:
            tracked[key].filed_in = places[key]
        self.state.save()
        if self.state.mailboxes_of_user() < 2:  # or a folder that this one lacks may be in another
            edit(settings, KeepFolders(self.user, [INBOX, *self._categories().values()]))
        self.pipeline.categories.refresh(self.user)

    def sort(self, dry_run: bool) -> Iterator[Entry]:
        """Unread mail in the Inbox, each message once. So what a person moves back stays."""
        mailbox, session = self.state.mailbox, self.reader.session
        if not (inbox := mailbox.folders.get("INBOX")):
            return
        new = [
            (key, tracked)
            for uid, key in inbox.copies.items()
            if uid in inbox.unread
            and not ((tracked := mailbox.tracked_messages[key]).sorted or tracked.filed_in)
        ]
        targets = self._categories().values()
        moves, keywords = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        labels, entries = [], []
        for tracked, folder, uid, raw in self.reader.read(new, BODY, ["INBOX"]):
            tracked.sorted, message = not dry_run, parsed(raw)
            sorting = self.pipeline.sorting(message.excerpt, self.user)
            guess = sorting.folder
            target = guess.category if guess and guess.sure and guess.category in targets else INBOX
            for keyword in sorting.keywords:
                keywords[keyword].append(uid)
            if target != INBOX:
                moves[target].append(uid)
            if done := " ".join([target] * (target != INBOX) + sorting.keywords):
                entries.append(Entry("sort", done, folder, uid, message.excerpt))
                labels.append(label := category_label(message, target, sorting.keywords))
                label.ours, label.seen = True, False
        if not dry_run:
            # Noted first, so that our own filing can never be taken for the user's.
            add_category_labels(self.pipeline.settings, self.user, labels)
            self.state.save()
            for keyword, uids in keywords.items():
                session.add_keyword(uids, keyword)
            for target, uids in moves.items():
                session.move(uids, target)
        self.report.sorted += len(entries)
        yield from entries

    def _categories(self) -> dict[str, str]:
        found = {name: category_of(name, kind) for name, kind in self.report.kinds.items()}
        return {name: category for name, category in found.items() if category}

    def _places(self) -> dict[bytes, Place]:
        mailbox, categories = self.state.mailbox, self._categories()
        places: dict[bytes, Place] = {}
        # A copy in one of the user's own folders has the last word.
        for name in sorted(mailbox.folders, key=lambda name: categories.get(name, INBOX) != INBOX):
            folder, junk = mailbox.folders[name], self.report.kinds.get(name) is FolderKind.JUNK
            for uid, key in folder.copies.items():
                flags = [flag for flag, uids in folder.keywords.items() if uid in uids]
                flags += ["\\Flagged"] * (uid in folder.starred)
                keywords = tuple(keywords_in(flags, self.pipeline.settings))
                category, seen = categories.get(name), uid not in folder.unread
                known = mailbox.tracked_messages[key].filed_in
                if junk and known:
                    places[key] = _JUNK, True, ()
                # Unread mail in the Inbox has not been filed anywhere yet.
                elif category and (category != INBOX or seen or keywords or known):
                    places[key] = category, seen, keywords
        return places
