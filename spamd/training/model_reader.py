"""Finding the model to score with, without changing anything on disk."""

import math

from spamd.config import Settings
from spamd.errors import StoreError
from spamd.model.model import Model
from spamd.store.database import plain_errors, reading
from spamd.store.files import DatabaseFiles
from spamd.store.model_file import ModelFile
from spamd.store.tables import counts
from spamd.training.model_updater import ModelUpdater


class ModelReader:
    def __init__(self, settings: Settings, daemon: bool) -> None:
        self._files, self._retention = DatabaseFiles.of(settings), settings.retention
        self._daemon = daemon
        self._model_file: ModelFile | None = None
        self._own: Model | None = None

    def model(self) -> Model:
        if self._model_file and not self._model_file.replaced:
            return self._model_file.model
        if self._own:
            return self._own
        with plain_errors(self._files.model_file):
            model_file = ModelFile.open(self._files.model_file)
        if not self._daemon:
            return self._vouch_for(model_file)
        # A worker must not stall on the database: its writer sees to the model file.
        if not model_file:
            raise StoreError(f"{self._files.model_file} is not ready")
        self._model_file = model_file
        return model_file.model

    def is_relearning(self) -> bool:
        """Whether a writer has yet to replace a model file that was made with other tokens."""
        if self._own or (self._model_file and not self._model_file.replaced):
            return False
        with plain_errors(path := self._files.model_file):
            stale = path.exists() and not ModelFile.open(path)
            return stale and (self._daemon or self._files.has_writer())

    def _vouch_for(self, model_file: ModelFile | None) -> Model:
        with reading(self._files) as db:
            if not db:
                return Model.empty(0)
            site = counts.read_site(db)
            current = model_file and model_file.edition == site.edition and not counts.behind(db)
            if (
                model_file
                and model_file.model.salt == site.salt
                and (current or self._files.has_writer())
            ):
                self._model_file = model_file
                return model_file.model
            updater = ModelUpdater(db, self._retention)
            updater.advance(math.inf)
            self._own = updater.learner.model
            return self._own
