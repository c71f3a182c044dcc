"""Changes to a site's database that are neither labels nor history."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from spamd.config import Settings
from spamd.errors import TryLaterError
from spamd.store import backup
from spamd.store.backup import Contents as Contents
from spamd.store.files import DatabaseFiles
from spamd.store.records import Amendment
from spamd.training.category_models import CategoryModels
from spamd.training.edits import Edit
from spamd.training.writer import Writer
from spamd.training.writer_socket import WriterClient, reach_writer

files_of = DatabaseFiles.of


def catch_up(settings: Settings) -> None:
    """Bring a host's copy and its model up to date, unless a daemon is seeing to that."""
    with closing(reach_writer(files_of(settings), settings.retention)) as writer:
        if isinstance(writer, Writer):
            writer.follow()
            while writer.send_history() or writer.train():
                pass


def amend_sign_in(settings: Settings, amendment: Amendment) -> bool:
    with closing(reach_writer(files_of(settings), settings.retention)) as writer:
        return writer.amend(amendment)


def edit(settings: Settings, *edits: Edit) -> int:
    """On return they are durable."""
    with closing(reach_writer(files_of(settings), settings.retention)) as writer:
        return writer.edit([*edits])


def edit_in_time(settings: Settings, edit: Edit, seconds: float) -> int:
    """For a listener, whose client is waiting."""
    if not (writer := WriterClient.connect(files_of(settings), seconds)):
        raise TryLaterError("the writer is not running")
    with closing(writer):
        return writer.edit([edit])


def back_up(settings: Settings, target: Path) -> Contents:
    if writer := WriterClient.connect(files_of(settings)):
        with closing(writer):
            writer.save()  # or a restore would learn the latest labels again, to other weights
    return backup.back_up(files_of(settings), target)


def restore(settings: Settings, source: Path, confirm: Callable[[], None]) -> Contents:
    contents = backup.restore(files_of(settings), source, confirm)
    CategoryModels(files_of(settings), settings.categories).refresh()
    return contents
