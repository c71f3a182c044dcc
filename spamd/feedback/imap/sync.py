"""One run on one mailbox: scan it, learn what the rules conclude, and on request file new spam.

What the rules conclude is saved before it is learned, and struck off afterwards, so a run that is
cut short anywhere loses nothing: the next one learns what is still owed.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress

from msgspec import Struct

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.errors import NoInputError, PyspamdError, TryLaterError
from spamd.feedback.accounts import SAMPLE, is_mostly_spam
from spamd.feedback.imap import rules
from spamd.feedback.imap.filing import Filer, new_mail, remove_originals
from spamd.feedback.imap.folders import classify
from spamd.feedback.imap.logins import Login
from spamd.feedback.imap.reading import BODY, Reader, Wanted
from spamd.feedback.imap.report import Entry, Report
from spamd.feedback.imap.scan import HEADER, Progress, Scanner, text_of
from spamd.feedback.imap.sent_mail import read_sent
from spamd.feedback.imap.session import (
    CommandFailedError,
    CopyInterruptedError,
    Session,
    ThrottledError,
)
from spamd.feedback.imap.sorting import Sorter
from spamd.feedback.reports import unwrap_forward
from spamd.mail.excerpt import Excerpt
from spamd.mail.folder_names import FolderKind
from spamd.mail.read import read_excerpt, read_message
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.store.tables.imap_state import ImapState, Mailbox, Role, TrackedMessage, open_imap_state
from spamd.training.maintenance import files_of
from spamd.types import DAY, LabelledMessage, ParsedMessage

# Gmail locks IMAP for a day after 2,500 MB, and the user's own mail programs count too.
_GMAIL_BYTES_A_DAY = 1_500_000_000
_MOVE_TRIES = 3
_OPENING = "BODY.PEEK[]<0.200000>"


class Syncer(Struct):
    settings: Settings
    filtering: bool
    dry_run: bool
    show: Callable[[Entry], None]
    warn: Callable[[str], None]
    progress: Progress

    def sync(self, login: Login, report: Report) -> None:
        """If it raises PyspamdError, the report still has what was done until then."""
        files = files_of(self.settings)
        with Pipeline(self.settings) as pipeline, Session(login) as session:
            user = pipeline.users.user_of(login.account.user or login.name)
            if Directory(self.settings).opted_out(user):
                report.opted_out = True
                return
            with open_imap_state(files, user, login.mailbox, keep=False) as state:
                if (wait := state.mailbox.sync.resume - time.time()) > 0:
                    raise ThrottledError("it is pausing for the provider's limits", wait)
            try:
                self._sync(login, pipeline, session, user, report)
            except ThrottledError as error:
                with self._state(pipeline, user, login) as state:
                    state.mailbox.sync.resume = error.until
                    state.save()
                raise

    def _sync(
        self, login: Login, pipeline: Pipeline, session: Session, user: str, report: Report
    ) -> None:
        account, gmail = login.account, session.offers("X-GM-EXT-1")
        report.kinds, report.folders = classify(
            session.folders(), account.spam_folders, account.ham_folders, gmail=gmail
        )
        with self._state(pipeline, user, login) as state:
            sync, today = state.mailbox.sync, int(time.time() // DAY)
            report.first = not sync.scanned
            session.downloaded = sync.downloaded[1] * (sync.downloaded[0] == today)
            session.allowance = _GMAIL_BYTES_A_DAY if gmail else math.inf
            run = _Sync(self, pipeline, session, state, user, {login.name.lower(), user}, report)
            try:
                run.run()
            except ThrottledError:
                state.save()  # the headers that it has read
                raise
            finally:
                if gmail:
                    sync.downloaded = today, session.downloaded
                    state.save()

    def _state(
        self, pipeline: Pipeline, user: str, login: Login
    ) -> AbstractContextManager[ImapState]:
        files = files_of(self.settings)
        if not self.dry_run and not files.database.exists():
            pipeline.trainer.create_database()
        return open_imap_state(files, user, login.mailbox, keep=not self.dry_run)


class _Sync(Struct):
    syncer: Syncer
    pipeline: Pipeline
    session: Session
    state: ImapState
    user: str
    addresses: set[str]
    report: Report
    failed: list[str] = []  # the folders that could not be read
    sorting: bool = False

    @property
    def mailbox(self) -> Mailbox:
        return self.state.mailbox

    @property
    def reader(self) -> Reader:
        return Reader(self.session, self.mailbox, self.syncer.warn, self.syncer.progress)

    def run(self) -> None:
        junk = [name for name, role in self.report.folders.items() if role is Role.JUNK]
        if self.syncer.filtering and not junk:
            raise NoInputError("there is no Junk folder; create one, or name it with --spam")
        self.sorting = bool(self.pipeline.categories.choice_of(self.user).enabled)
        self._notice_new_database()
        self._read_sent()  # first, so that the labels know who is a correspondent
        self._leave_out_spam_folders()
        self._scan()
        if self.syncer.filtering and not {"INBOX", junk[0]}.intersection(self.failed):
            self._file(junk[0])
        self._learn(rules.owed(self.mailbox))
        if self.sorting and not self.failed:
            self._sort()
        self.report.waiting = sum(
            tracked.counts and not (tracked.label or tracked.gone or tracked.own or tracked.decided)
            for tracked in self.mailbox.tracked_messages.values()
        )

        if names := ", ".join(dict.fromkeys(self.failed)):
            raise TryLaterError(f"not every folder could be read: {names}")

    def _file(self, junk: str, tries: int = _MOVE_TRIES) -> None:
        # Corrections count for this run's mail; that mail must not vouch for itself.
        new = dict(new_mail(self.mailbox))
        self._learn([entry for entry in rules.owed(self.mailbox) if entry[0] not in new])
        filer = Filer(self.pipeline, self.reader, self.state, self.user, junk, self.report)
        try:
            for entry in filer.file(list(new.items()), self.syncer.dry_run):
                self.syncer.show(entry)
        except CopyInterruptedError:
            self._scan()
            if tries == 1 or self.failed:
                raise
            self._file(junk, tries - 1)
        if self.report.moved and not self.syncer.dry_run:
            self._scan()

    def _sort(self) -> None:
        sorter = Sorter(self.pipeline, self.reader, self.state, self.user, self.report)
        if not self.syncer.dry_run:
            sorter.learn()
        if self.syncer.filtering and not self.report.unscored:
            for entry in sorter.sort(self.syncer.dry_run):
                self.syncer.show(entry)

    def _leave_out_spam_folders(self) -> None:
        """A folder is judged by a sample, and again whenever it has doubled."""
        judged, report = self.mailbox.sync.judged, self.report
        for name, role in list(report.folders.items()):
            if role is Role.OTHER or report.kinds[name] not in (
                FolderKind.OTHER,
                FolderKind.ARCHIVE,
            ):
                continue
            size, mostly_spam = judged.get(name, (0, False))
            with suppress(CommandFailedError):  # the scan reports it
                if (size < SAMPLE or mostly_spam) and (
                    now := self.session.stamp(name)[2]
                ) > 2 * size:
                    self.session.examine(name)
                    uids = self.session.search("UNDELETED")
                    fetched = (
                        self.session.fetch(uids[:: len(uids) // SAMPLE + 1], _OPENING)
                        if uids
                        else ()
                    )
                    sample = [text for _, one in fetched if (text := text_of(one))]
                    mostly_spam = is_mostly_spam(self.pipeline, sample, self.user)
                    judged[name] = now, mostly_spam
            if mostly_spam:
                report.kinds[name] = FolderKind.MOSTLY_SPAM
                del report.folders[name]

    def _notice_new_database(self) -> None:
        site = self.pipeline.trainer.sign(b"imap")[:8]
        if site != self.mailbox.sync.site:
            self.mailbox.sync.site, self.mailbox.sync.sent = site, {}
            for tracked in self.mailbox.tracked_messages.values():
                tracked.owed, tracked.identity = bool(tracked.label), b""
                tracked.filed_in = None

    def _read_sent(self) -> None:
        syncer, places = self.syncer, self.mailbox.sync.sent
        if syncer.dry_run or not syncer.settings.senders.correspondents:
            return

        def learn(headers: Iterator[bytes]) -> None:
            self.report.sent += self.pipeline.trainer.add_sent(headers, self.user)

        for name in (name for name, kind in self.report.kinds.items() if kind is FolderKind.SENT):
            try:
                places[name] = read_sent(
                    self.session, name, places.get(name), learn, syncer.progress
                )
            except CommandFailedError as error:
                syncer.warn(f"could not read the folder {name}: {error}")
                self.failed.append(name)

    def _scan(self) -> None:
        syncer, now = self.syncer, time.time()
        most = syncer.settings.retention.learned_messages
        scanner = Scanner(
            self.session, self.mailbox, self.addresses, most, syncer.warn, syncer.progress
        )
        scanner.keywords = syncer.settings.categories.keywords if self.sorting else None
        folders = scanner.scan(self.report.folders, now)
        self.failed += scanner.failed
        if syncer.filtering and not syncer.dry_run:
            remove_originals(self.session, self.mailbox, folders)
        rules.follow(self.mailbox, folders, now, syncer.settings.imap.keep_days)
        # The ledger would push the older ones out again at once.
        kept = [t for _, t in rules.owed(self.mailbox) if t.label is Label.HAM and not t.identity]
        for tracked in kept[:-most]:
            tracked.owed = tracked.source is Source.MOVE
        self.state.save()

    def _learn(self, wanted: Wanted) -> None:
        if self.syncer.dry_run:
            return self._list(wanted)
        told: list[tuple[TrackedMessage, bytes]] = []
        trouble: list[PyspamdError] = []

        def labels() -> Iterator[LabelledMessage]:
            for _, tracked in wanted:
                if not tracked.label:
                    told.append((tracked, b""))
                    yield LabelledMessage(
                        ParsedMessage(tracked.identity, Excerpt()), None, self.user, tracked.source
                    )
            labelled = [(key, tracked) for key, tracked in wanted if tracked.label]
            try:
                for tracked, _, _, message in self.reader.read(labelled, BODY):
                    whole, label = ParsedMessage(*read_message(message)), tracked.label
                    told.append((tracked, whole.identity))
                    attached = self._attached(tracked, message)
                    if attached and label is Label.HAM:
                        label = None  # that takes the report back, and vouches for nothing in it
                    for one in attached or [whole]:
                        yield LabelledMessage(
                            one, label, self.user, Source.REPORT if attached else tracked.source
                        )
            except PyspamdError as error:
                trouble.append(error)  # what has come so far is still worth learning

        if wanted:
            progress = self.syncer.progress
            self.report.outcomes += self.pipeline.trainer.add_labels(
                labels(), lambda *n: progress("Learning", *n)
            )
            for tracked, identity in told:
                tracked.owed, tracked.identity = False, identity
                self.report.labels[tracked.label, tracked.source] += 1
            self.state.save()
        if trouble:
            raise trouble[0]
        return None

    def _attached(self, tracked: TrackedMessage, message: bytes) -> Sequence[bytes | ParsedMessage]:
        """Of the user's own forward, which they have put in Junk or taken out."""
        if tracked.label is Label.HAM and tracked.source is not Source.MOVE:
            return []
        return unwrap_forward(message, self.pipeline.users, *self.addresses)

    def _list(self, wanted: Wanted) -> None:
        for tracked, folder, uid, header in self.reader.read(
            [e for e in wanted if e[1].label], HEADER
        ):
            entry = Entry(str(tracked.label), tracked.source, folder, uid, read_excerpt(header))
            self.syncer.show(entry)
        for _, tracked in wanted:
            tracked.owed = False
            self.report.labels[tracked.label, tracked.source] += 1
