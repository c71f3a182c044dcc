"""One run on one mailbox: look, teach what the rules conclude, and on request file new spam.

What the rules conclude is saved before it is taught, and struck off afterwards, so a run that is
cut short anywhere loses nothing: the next one teaches what is still owed.
"""

import time
from collections.abc import Callable, Iterator

from msgspec import Struct

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.errors import NoInputError, PyspamdError
from spamd.feedback.imap import rules
from spamd.feedback.imap.filing import Filer, new_mail
from spamd.feedback.imap.folders import assign_roles, sent_folders
from spamd.feedback.imap.logins import Login
from spamd.feedback.imap.reading import BODY, Reader, Wanted
from spamd.feedback.imap.report import Entry, Report
from spamd.feedback.imap.scan import HEADER, Progress, Scanner
from spamd.feedback.imap.sent_mail import read_sent
from spamd.feedback.imap.session import CommandFailedError, Session
from spamd.mail.excerpt import Excerpt
from spamd.mail.read import read_excerpt, read_message
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.store.tables.imap_state import ImapState, Mailbox, Role, TrackedMessage, open_imap_state
from spamd.training.maintenance import files_of
from spamd.types import LabelledMessage, ParsedMessage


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
            account = login.account
            user = pipeline.users.user_of(account.user or login.name)
            if Directory(self.settings).opted_out(user):
                report.opted_out = True
                return
            gmail = session.offers("X-GM-EXT-1")
            listed = session.folders()
            report.folders = assign_roles(
                listed, account.spam_folders, account.ham_folders, gmail=gmail
            )
            report.sent_folders = sent_folders(listed)
            if not self.dry_run and not files.database.exists():
                pipeline.trainer.create_database()
            with open_imap_state(files, user, login.mailbox, keep=not self.dry_run) as notes:
                addresses = {login.name.lower(), user}
                _Sync(self, pipeline, session, notes, user, addresses, report).run()


class _Sync(Struct):
    syncer: Syncer
    pipeline: Pipeline
    session: Session
    notes: ImapState
    user: str
    addresses: set[str]
    report: Report

    @property
    def mailbox(self) -> Mailbox:
        return self.notes.mailbox

    @property
    def reader(self) -> Reader:
        return Reader(self.session, self.mailbox, self.syncer.warn, self.syncer.progress)

    def run(self) -> None:
        junk = [name for name, role in self.report.folders.items() if role is Role.JUNK]
        if self.syncer.filtering and not junk:
            raise NoInputError("there is no Junk folder; create one, or name it with --spam")
        self._notice_new_database()
        self._read_sent()  # first, so that the labels know who is a correspondent
        self._scan()
        if self.syncer.filtering:
            # Corrections count for this run's mail; that mail must not vouch for itself.
            new = dict(new_mail(self.mailbox))
            self._teach([entry for entry in rules.owed(self.mailbox) if entry[0] not in new])
            filer = Filer(self.pipeline, self.reader, self.notes, self.user, junk[0], self.report)
            for entry in filer.file(list(new.items()), self.syncer.dry_run):
                self.syncer.show(entry)
            if self.report.moved and not self.syncer.dry_run:
                self._scan()
        self._teach(rules.owed(self.mailbox))
        self.report.waiting = sum(
            tracked.counts and not (tracked.label or tracked.gone or tracked.own or tracked.decided)
            for tracked in self.mailbox.tracked_messages.values()
        )

    def _notice_new_database(self) -> None:
        site = self.pipeline.trainer.sign(b"imap")[:8]
        if site != self.mailbox.sync.site:
            self.mailbox.sync.site, self.mailbox.sync.sent = site, {}
            for tracked in self.mailbox.tracked_messages.values():
                tracked.owed, tracked.identity = bool(tracked.label), b""

    def _read_sent(self) -> None:
        syncer, places = self.syncer, self.mailbox.sync.sent
        if syncer.dry_run or not syncer.settings.senders.correspondents:
            return

        def learn(headers: Iterator[bytes]) -> None:
            self.report.sent += self.pipeline.trainer.add_sent(headers, self.user)

        for name in self.report.sent_folders:
            try:
                places[name] = read_sent(
                    self.session, name, places.get(name), learn, syncer.progress
                )
            except CommandFailedError as error:
                syncer.warn(f"skipped the folder {name}: {error}")

    def _scan(self) -> None:
        syncer, now = self.syncer, time.time()
        most = syncer.settings.retention.learned_messages
        scanner = Scanner(
            self.session, self.mailbox, self.addresses, most, syncer.warn, syncer.progress
        )
        folders = scanner.scan(self.report.folders, now)
        rules.follow(self.mailbox, folders, now, syncer.settings.imap.keep_days)
        # The ledger would push the older ones out again at once.
        kept = [t for _, t in rules.owed(self.mailbox) if t.label is Label.HAM and not t.identity]
        for tracked in kept[:-most]:
            tracked.owed = tracked.source is Source.MOVE
        self.notes.save()

    def _teach(self, wanted: Wanted) -> None:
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
                    known = ParsedMessage(*read_message(message))
                    told.append((tracked, known.identity))
                    yield LabelledMessage(known, tracked.label, self.user, tracked.source)
            except PyspamdError as error:
                trouble.append(error)  # what has come so far is still worth learning

        if wanted:
            progress = self.syncer.progress
            self.report.outcomes += self.pipeline.trainer.add_labels(
                labels(), lambda *n: progress("Learning", *n)
            )
            for tracked, identity in told:
                tracked.owed, tracked.identity = False, identity
                self.report.taught[tracked.label, tracked.source] += 1
            self.notes.save()
        if trouble:
            raise trouble[0]
        return None

    def _list(self, wanted: Wanted) -> None:
        for tracked, folder, uid, header in self.reader.read(
            [e for e in wanted if e[1].label], HEADER
        ):
            entry = Entry(str(tracked.label), tracked.source, folder, uid, read_excerpt(header))
            self.syncer.show(entry)
        for _, tracked in wanted:
            tracked.owed = False
            self.report.taught[tracked.label, tracked.source] += 1
