"""Mail is held and released without pause, while the daemon is killed and its disk fills."""

import os
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, suppress

from testkit.daemon import Daemon, runs
from testkit.faults.site import letter, small_disk
from testkit.letters import without_marks
from testkit.next_hop import NextHop
from testkit.talk import send
from testkit.waiting import eventually

_ALL = {"name": "all", "if": {"to": "example.org"}, "then": "hold"}


def run(folder, rounds, seconds, real_disk=False):
    """What went wrong. Workers release each message after a second, as its time is up."""
    accepted, enough, kills = [], threading.Event(), 0
    with small_disk(folder / "held", 40_000_000, real_disk) as disk, NextHop() as hop:
        settings = {"database": str(disk / "mail.db"), "quarantine": {"days": 0.00001}}
        daemon = Daemon(folder, hop.url, rules=[_ALL], workers=2, **settings)

        def keep_sending():
            while not enough.wait(0.02):
                with suppress(OSError):
                    number = len(accepted)
                    answer = send(
                        daemon.port, letter(number), recipients=[b"TO:<%d@example.org>" % number]
                    )
                    accepted.extend([answer] * answer.startswith(b"250"))

        with daemon:
            (sender := threading.Thread(target=keep_sending)).start()
            for _ in range(rounds):
                for role in ("writer", "worker", r"\w+"):
                    time.sleep(seconds)
                    pids = eventually(lambda: daemon.pids(role))  # noqa: B023
                    for pid in pids:
                        os.kill(pid, signal.SIGKILL)
                    eventually(lambda: not any(map(runs, pids)))  # noqa: B023
                    kills += len(pids)
                seen = len(daemon.log)
                eventually(lambda: "outcome=held" in daemon.log[seen:])  # noqa: B023
                subprocess.run(["cp", "/dev/zero", disk / "filler"], stderr=subprocess.DEVNULL)
                daemon.wait_for_log("cannot be held.*(disk is full|No space)", seen)
                time.sleep(seconds)
                (disk / "filler").unlink()
            enough.set()
            sender.join()
            eventually(lambda: not _still_held(disk / "mail.db"), 120, lambda: daemon.log[-3000:])
    copies = Counter(
        int(one.rcpts[0].partition(b"<")[2].partition(b"@")[0]) for one in hop.messages
    )
    held, again = sum(b"kept as" in one for one in accepted), copies.total() - len(copies)
    print(f"holds: {len(accepted)} accepted, {held} held; {again} came again, after {kills} kills")
    faults = [f"held message {n} was lost" for n in range(len(accepted)) if not copies[n]]
    whole = set(map(letter, copies))
    faults += [
        "held mail was damaged" for one in hop.messages if without_marks(one.data) not in whole
    ]
    return faults + ["held mail came again for no reason"] * (again > 2 * kills)


def _still_held(database):
    with closing(sqlite3.connect(database, timeout=30)) as db, db:
        # Half an hour passes, after which a release that was killed is taken up again.
        db.execute("UPDATE held SET claimed = 1 WHERE claimed BETWEEN 2 AND ?", [time.time() - 5])
        return db.execute("SELECT count(*) FROM held WHERE NOT left_at").fetchone()[0]
