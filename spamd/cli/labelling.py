"""From the mailboxes that `train` is given to labels, leaving out what nobody meant as one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from spamd.cli.sources import Sources
from spamd.feedback.accounts import Folder
from spamd.feedback.reports import unwrap_forward
from spamd.mail.folder_names import GOOD_MAIL, FolderKind
from spamd.mail.header_block import header_block
from spamd.mail.mailbox_files import Skipped
from spamd.mail.mailboxes import SET_ASIDE
from spamd.mail.other_filters import marked_as_spam
from spamd.mail.takeout import takeout_kind
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.store.records import PackedLabel
from spamd.types import LabelledMessage, ParsedMessage

_NOT_HAM = SET_ASIDE | {FolderKind.SUSPECT, FolderKind.SHARED, FolderKind.NOT_MAIL}
_NOT_SPAM = FolderKind.INBOX, FolderKind.SENT
_BOTH = "among both the spam and the good mail: train on it alone to say which it is"


class Labeller:
    def __init__(self, pipeline: Pipeline, sources: Sources, user: str) -> None:
        self._pipeline, self._sources, self._user = pipeline, sources, user
        self.read: Counter[Label | None] = Counter()
        self.counted: Counter[tuple[str, FolderKind]] = Counter()  # messages, by folder

    def named(self, path: str, label: Label | None) -> Iterator[tuple[str, LabelledMessage]]:
        """Each with the name of its source."""
        sources, unwanted = self._sources, _NOT_HAM if label is Label.HAM else SET_ASIDE
        # In `--ham mail --spam mail/adverts`, the adverts are spam and only spam.
        for name, message in sources.read(path, sources.named_inside(path), unwanted):
            bulk = name != path
            kind = takeout_kind(message) if bulk and label and isinstance(message, bytes) else None
            if kind and kind in (_NOT_HAM if label is Label.HAM else _NOT_SPAM):
                sources.skipped.append(Skipped(name, f"Gmail has it in {kind.described}"))
            else:
                yield from self._unwrapped(
                    name, LabelledMessage(message, label, self._user, bulk=bulk)
                )

    def found(self, folders: list[Folder]) -> Iterator[tuple[str, LabelledMessage]]:
        for name, message, kind in self._in_account(folders, (*GOOD_MAIL, FolderKind.JUNK)):
            label = Label.SPAM if kind is FolderKind.JUNK else Label.HAM
            by_filter = label is Label.SPAM and marked_as_spam(header_block(message))
            source = Source.FILTER if by_filter else Source.FOLDER
            yield from self._unwrapped(name, LabelledMessage(message, label, self._user, source))

    def sent(self, folders: list[Folder]) -> Iterator[bytes]:
        return (message for _, message, _ in self._in_account(folders, (FolderKind.SENT,)))

    def agreed(self, labels: Iterable[tuple[str, LabelledMessage]]) -> list[PackedLabel]:
        """Less those that are given as both, so none is passed on until all have been read."""
        packed, seen = list[PackedLabel](), set[tuple[bytes, Label | None]]()
        both: dict[bytes, str] = {}
        for name, one in labels:
            packed.append(new := self._pipeline.trainer.pack_label(one))
            seen.add((new.identity, new.label))
            if all((new.identity, label) in seen for label in Label):
                both.setdefault(new.identity, name)
        self._sources.skipped += [Skipped(name, _BOTH) for name in both.values()]
        return [one for one in packed if one.identity not in both]

    def _in_account(
        self, folders: list[Folder], kinds: tuple[FolderKind, ...]
    ) -> Iterator[tuple[str, bytes, FolderKind]]:
        for folder in folders:
            if folder.kind not in kinds and not folder.takeout:
                continue
            for item in folder.read():
                if isinstance(item, Skipped):
                    self._sources.skipped += [item] * (
                        FolderKind.JUNK in kinds or not folder.takeout
                    )
                    continue
                kind = (folder.takeout and takeout_kind(item.message)) or folder.kind
                if (kind is FolderKind.SENT) == (FolderKind.SENT in kinds):
                    self.counted[folder.name, kind] += 1
                if kind in kinds:
                    yield item.source, item.message, kind

    def _unwrapped(self, name: str, one: LabelledMessage) -> Iterator[tuple[str, LabelledMessage]]:
        attached: Sequence[bytes | ParsedMessage] = []
        if one.label is not Label.HAM and isinstance(one.message, bytes):
            attached = unwrap_forward(one.message, self._pipeline.users, self._user)
        for message in attached or [one.message]:
            self.read[one.label] += 1
            yield name, replace(one, message=message)
