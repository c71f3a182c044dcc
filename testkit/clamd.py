"""A private clamd that knows one signature, which is ours."""

import subprocess
from pathlib import Path

from testkit.waiting import eventually

VIRUS, NAME = b"a made-up virus for the tests of pyspamd", "Test.MadeUp.UNOFFICIAL"


class Clamd:
    def __init__(self, folder):
        self._folder = Path(folder)
        self._socket = self._folder / "clamd.sock"
        self.address = f"unix:{self._socket}"

    def __enter__(self):
        folder = self._folder
        (folder / "made-up.ndb").write_text(f"Test.MadeUp:0:*:{VIRUS.hex()}\n")
        lines = f"DatabaseDirectory {folder}", f"LocalSocket {self._socket}", "Foreground yes"
        (config := folder / "clamd.conf").write_text("\n".join(lines))
        self.process = subprocess.Popen(["clamd", "-c", config], stdout=subprocess.DEVNULL)
        eventually(self._socket.exists)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._socket.unlink(missing_ok=True)
