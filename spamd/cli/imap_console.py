"""Syncing mailboxes at a terminal: progress, what each run did, and what went wrong."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import click
lazy from tqdm import tqdm

from spamd.cli.terminal import escape, say, warn
from spamd.cli.training_report import say_audit, say_folders
from spamd.config import Settings
from spamd.config.imap import Account
from spamd.errors import ConfigError, describe
from spamd.feedback.imap.logins import Login, logins_of
from spamd.feedback.imap.report import Entry, Report
from spamd.feedback.imap.sync import Syncer
from spamd.mail.folder_names import FolderKind
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.store.records import LabelOutcome
from spamd.store.tables.imap_state import Role

_KINDS = {
    (Label.SPAM, Source.MOVE): "spam moved to Junk",
    (Label.SPAM, Source.FOLDER): "spam found in Junk",
    (Label.SPAM, Source.FILTER): "spam filed by a filter (weak)",
    (Label.HAM, Source.MOVE): "ham rescued from Junk",
    (Label.HAM, Source.KEPT): "ham kept or answered",
    (Label.HAM, Source.FOLDER): "ham archived",
}


class Console:
    """One account's failure is told and remembered for the exit status, and the rest go on."""

    def __init__(self, settings: Settings, filtering: bool, dry_run: bool, watch: bool) -> None:
        self._syncer = Syncer(settings, filtering, dry_run, self._show, self._warn, self._advance)
        self._watch = watch
        self._synced: set[Login] = set()
        self._warned: set[str] = set()
        self._name = ""
        self._bar: Any = None
        self.status = os.EX_OK
        self.learned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def logins(self, accounts: list[tuple[Account, Path]]) -> list[Login]:
        logins = []
        for account, folder in accounts:
            try:
                logins += logins_of(account, folder, _ask if sys.stdin.isatty() else None)
            except ConfigError as error:
                listed = self._syncer.settings.imap.accounts
                place = f"imap.accounts[{listed.index(account)}]: " if account in listed else ""
                warn(f"{place}{error}")
                self.status = self.status or error.exit_status
        return logins

    def sync(self, login: Login) -> list[str] | None:
        self._name, report = str(login), Report()
        first = login not in self._synced
        try:
            self._syncer.sync(login, report)
        except Exception as error:
            if isinstance(error, BrokenPipeError) or os.environ.get("PYSPAMD_DEBUG"):
                raise
            if report.labels or report.moved:
                self._summarise(report)
            self._clear()
            text, status = describe(error)
            warn(f"{login}: {text}")
            self.status = self.status or status
            return None
        self._synced.add(login)
        if report.opted_out:
            if first:
                say(f"{login}: left alone, as users.opt_out asks.")
            return []
        if first or report.labels or report.scored or report.filed:
            self._summarise(report)
        junk = [name for name, role in report.folders.items() if role is Role.JUNK]
        if not junk:
            self._warn("found no Junk folder, so no spam is learned; name one with --spam")
        if report.first and report.labels and not self._syncer.dry_run:
            with Pipeline(self._syncer.settings) as pipeline:
                say_audit(pipeline, login.account.user or login.name)
        if report.unscored:
            self._warn(f"new mail was left unscored ({report.unscored}); see `pyspamd status`")
        return ["INBOX", *junk]

    def _summarise(self, report: Report) -> None:
        self._clear()
        dry_run = self._syncer.dry_run
        self.learned |= bool(report.labels) and not dry_run
        kinds = [f"{n:,} {words}" for key, words in _KINDS.items() if (n := report.labels[key])]
        parts = [f"{'would learn' if dry_run else 'learned'} {', '.join(kinds)}"] if kinds else []
        if known := report.outcomes[LabelOutcome.KNOWN] + report.outcomes[LabelOutcome.OVERRULED]:
            parts.append(f"{known:,} of those already known")
        if deleted := sum(n for (label, _), n in report.labels.items() if not label):
            parts.append(f"{'would withdraw' if dry_run else 'withdrew'} {deleted:,} not kept")
        if report.sent:
            parts.append(f"learned the addressees of {report.sent:,} sent")
        if report.scored:
            moved = "would move" if dry_run else "moved"
            parts.append(f"scored {report.scored:,}, {moved} {report.moved:,} to Junk")
        if report.filed:
            parts.append(f"learned the folders of {report.filed:,}")
        if report.sorted:
            parts.append(f"{'would sort' if dry_run else 'sorted'} {report.sorted:,}")
        parts = parts or ["nothing new"]
        if report.waiting and not self._watch:
            parts.append(f"{report.waiting:,} in the Inbox not counted yet")
        say(f"{self._name}: {'; '.join(parts)}.")
        if report.first:
            say_folders(_counted(report))
        sys.stdout.flush()

    def _show(self, entry: Entry) -> None:
        self._clear()
        sender, subject = entry.excerpt.header("from")[:60], entry.excerpt.header("subject")[:80]
        say(f"{entry.action:4}  {entry.reason:6}  {entry.folder}:{entry.uid}  {sender}  {subject}")

    def _warn(self, text: str) -> None:
        line = f"{self._name}: {text}"
        if line not in self._warned:
            self._warned.add(line)
            self._clear()
            warn(line)

    def _advance(self, task: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None or (self._bar.desc, self._bar.total) != (escape(task), total):
            self._clear()
            self._bar = tqdm(desc=escape(task), total=total, unit=" messages", leave=False)
        self._bar.update(done - self._bar.n)

    def _clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _counted(report: Report) -> Iterator[tuple[str, FolderKind, None]]:
    for name, kind in sorted(report.kinds.items()):
        yield name, FolderKind.WATCHED if report.folders.get(name) is Role.OTHER else kind, None


def _ask(whose: str) -> str:
    return str(click.prompt(f"Password for {escape(whose)}", hide_input=True, err=True))
