"""`pyspamd serve`, as a process of its own with its files in one folder."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import yaml
from msgspec.structs import replace

from spamd.config import load_settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit.waiting import eventually, free_port


class Daemon:
    """`listener` adds to the keys of the first listener, and `settings` to those of the file."""

    def __init__(self, folder, next_hop, listener=None, **settings):
        self.folder = Path(folder)
        self.port = free_port()
        self.config = self.folder / "pyspamd.yaml"
        self.listener = {"address": f"127.0.0.1:{self.port}", "next_hop": next_hop}
        self.listener |= listener or {}
        self.settings = {"database": "mail.db", "workers": 1, "listeners": [self.listener]}
        self.program = sys.executable, "-m", "spamd"
        self.environment = {}
        self.process = None
        self._log = self.folder / "serve.log"
        self._log.touch()
        self.configure(**settings)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def configure(self, **settings):
        self.settings |= settings
        self.config.write_text(yaml.safe_dump(self.settings))

    def train(self, ham, spam):
        lessons = [LabelledMessage(each, Label.HAM) for each in ham]
        lessons += [LabelledMessage(each, Label.SPAM) for each in spam]
        with Pipeline(load_settings(self.config)) as pipeline:
            pipeline.trainer.add_labels(lessons)

    def read_of(self, id):
        """The identity and excerpt that the history holds, less what was looked up at the time."""
        with Pipeline(load_settings(self.config)) as pipeline:
            seen = eventually(lambda: pipeline.queries.recall(id))
        return seen.identity, replace(seen.excerpt, facts=None)

    def launch(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.program, "--config", self.config, "serve"],
                stdout=log,
                stderr=log,
                # Compiling the package anew would be half of each start.
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | self.environment,
            )

    def start(self):
        self._until_ready(self.launch)

    def reload(self, **settings):
        """Returns when the new workers serve, and the old ones take no new connection."""
        self.configure(**settings)
        self._until_ready(lambda: self.process.send_signal(signal.SIGHUP))

    def _until_ready(self, action):
        seen = len(self.log)
        action()
        self.wait_for_log(r" ready$", seen)

    def stop(self):
        """The exit status."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, pattern, start=0):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log[start:], re.MULTILINE)
            assert match or not ended, self.log
            return match

        return eventually(found, explain=lambda: self.log)

    def pids(self, role=r"\w+"):
        """Of the workers, the writer or both, as far as they are running."""
        return [
            pid for pid in map(int, re.findall(rf"{role} (\d+) started", self.log)) if runs(pid)
        ]

    def cpu_seconds(self):
        ticks = sum(int(n) for pid in (self.process.pid, *self.pids()) for n in _stat(pid)[11:13])
        return ticks / os.sysconf("SC_CLK_TCK")


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def runs(pid):
    with suppress(OSError):
        return _stat(pid)[0] != "Z"
    return False


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
