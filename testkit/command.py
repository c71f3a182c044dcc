"""`pyspamd filter`, in a process of its own, as a delivery agent runs it."""

import subprocess
import sys


def pyspamd_filter(config, message, *words, python=(), **streams):
    command = [sys.executable, *python, "-m", "spamd", "--config", config, "filter", *words]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, input=message, timeout=60, **streams)
