"""Each user's category model, in a file that follows their labels and is opened when mail comes.

The daemon runs this module as a program, so that learning takes nothing from a worker.
"""

import fcntl
import mmap
import os
import sys
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

from msgspec import DecodeError, json

from spamd.categories.user_model import UserModel, learn
from spamd.config.settings import Categories
from spamd.disk import sync
from spamd.priority import yield_to_mail
from spamd.store.database import plain_errors
from spamd.store.files import DatabaseFiles
from spamd.store.queries import opened
from spamd.store.queries.categories import Choice, choices, labels_of

_MOST_OPEN = 32  # models, in one process
_FORMAT = 1  # raise it when the features or the file change: all is then learned again


class CategoryModels:
    def __init__(self, files: DatabaseFiles, settings: Categories) -> None:
        self._files, self._settings = files, settings
        self._folder = f"{files.database}.categories"

    @property
    def exist(self) -> bool:
        return os.access(self._folder, os.F_OK)

    def model_of(self, user: str) -> UserModel | None:
        try:
            status = os.stat(path := self._path(user))  # noqa: PTH116 (it runs for each message)
            return _load(path, status.st_ino, status.st_mtime_ns)
        except FileNotFoundError:
            return None

    def choice_of(self, user: str) -> Choice:
        with opened(self._files.database) as db:
            return self._filled_in(choices(db).get(user, Choice()))

    def refresh(self, user: str | None = None) -> None:
        """Bring one user's model up to date, or all. Those that nobody wants are deleted."""
        with opened(self._files.database) as db, plain_errors(folder := Path(self._folder)):
            if not (self.exist or choices(db)):
                return
            with suppress(FileExistsError):
                folder.mkdir(0o700)
                if owner := self._files.owner():
                    os.chown(folder, *owner, follow_symlinks=False)
            lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                chosen = {name: self._filled_in(one) for name, one in choices(db).items()}
                wanted = {Path(self._path(name)): name for name in chosen if chosen[name].enabled}
                for path in set(folder.iterdir()) - wanted.keys():
                    path.unlink()
                for path, name in wanted.items():
                    # A file's time is that of the last change that it has learned.
                    learned = path.exists() and path.stat().st_mtime_ns // 1000
                    if user in (None, name) and learned != chosen[name].changed:
                        self._learn(name, path, chosen[name])
            finally:
                os.close(lock)

    def _learn(self, user: str, path: Path, choice: Choice) -> None:
        earlier = {}
        with suppress(DecodeError, ValueError):  # a damaged file is learned afresh
            earlier = model.fits if (model := self.model_of(user)) else {}
        with opened(self._files.database) as db:
            labels = labels_of(db, user)
        with os.fdopen(self._files.create(draft := path.with_suffix(".draft")), "wb") as file:
            file.write(learn(labels, earlier, choice.precision or 0).encode())
        os.utime(draft, ns=(choice.changed * 1000,) * 2)
        sync(draft)
        draft.rename(path)

    def _filled_in(self, choice: Choice) -> Choice:
        site = self._settings
        enabled = site.enabled if choice.enabled is None else bool(choice.enabled)
        return Choice(enabled, choice.precision or site.precision, choice.changed)

    def _path(self, user: str) -> str:
        named = ascii((user, _FORMAT, self._settings.precision)).encode()
        return f"{self._folder}/{blake2b(named, digest_size=12).hexdigest()}"


@lru_cache(_MOST_OPEN)
def _load(path: str, *version: int) -> UserModel:
    with Path(path).open("rb") as file:
        return UserModel.decode(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))


if __name__ == "__main__":
    yield_to_mail()
    categories = json.decode(sys.argv[2], type=Categories)
    CategoryModels(DatabaseFiles(Path(sys.argv[1])), categories).refresh()
