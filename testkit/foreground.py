"""What the mail servers that run as our own child have in common."""

import shutil


class Foreground:
    """`__enter__` sets `folder` and `_process`. `_LOG` is the log's path in that folder."""

    _LOG = "log"

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(30)
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def log(self):
        path = self.folder / self._LOG
        return path.read_text(errors="replace") if path.exists() else ""
