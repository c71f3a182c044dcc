"""The writer process, on its own."""

import subprocess
import sys

BUSY_WRITER = """
import os, signal, sys
from pathlib import Path
from spamd.config import Settings
from spamd.daemon.writer import run_writer

def work_long_and_be_stopped():
    for _ in range(5000):  # as the timer does through a long save
        signal.raise_signal(signal.SIGVTALRM)
    os.kill(os.getpid(), signal.SIGTERM)

run_writer(Settings(database=Path(sys.argv[1])), work_long_and_be_stopped)
"""


def test_a_busy_writer_hears_that_it_is_to_stop(tmp_path):
    command = [sys.executable, "-c", BUSY_WRITER, tmp_path / "mail.db"]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
