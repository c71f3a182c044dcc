"""A daemon starts after a crash, on a disk with small blocks of which only a few are left."""

import os
import subprocess
import sys
from pathlib import Path

from testkit.daemon import Daemon
from testkit.faults.site import small_disk
from testkit.letters import ham, spam
from testkit.next_hop import NextHop
from testkit.talk import send

_CRASH = """
import os, sqlite3, sys
(db := sqlite3.connect(sys.argv[1], autocommit=True)).execute("VACUUM")
os._exit(0)
"""


def run(folder):
    """What went wrong."""
    with small_disk(folder / "small", 8_000_000, real=True) as disk, NextHop() as hop:
        daemon = Daemon(folder, hop.url, database=str(database := disk / "mail.db"))
        daemon.train(map(ham, range(5)), map(spam, range(5)))
        subprocess.run([sys.executable, "-c", _CRASH, database], check=True)
        Path(f"{database}-shm").unlink()
        (disk / "spare").write_bytes(bytes(12_000))
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=1k"], capture_output=True)
        (disk / "spare").unlink()
        os.sync()
        with daemon:
            delivered = send(daemon.port, ham(9)).startswith(b"250")
    return [] if delivered else ["mail stopped on a disk with a few small blocks left"]
