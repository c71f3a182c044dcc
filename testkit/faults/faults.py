"""What the fault run does to a site. Each takes the site, and about how long to keep it up."""

import os
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress
from itertools import cycle

from spamd.errors import PyspamdError
from spamd.store.files import DatabaseFiles
from spamd.training.writer_socket import WriterClient
from testkit.daemon import runs
from testkit.next_hop import HANG_UP, BreakOff
from testkit.waiting import eventually

_PAGE = 4096
_AT_LEAST = 8  # messages, to meet each fault however slow the machine is


def _endure(site, seconds):
    site.send(_AT_LEAST)
    time.sleep(seconds)


def get_through(site):
    """Mail must arrive while the fault lasts."""
    site.send(_AT_LEAST)
    site.settle()


def _kill(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: not any(map(runs, pids)))


@contextmanager
def _scripted(site, command, answer):
    """The block starts once a next hop has come to that command."""
    met = threading.Event()
    for hop in site.hops:
        hop.script[command] = lambda: met.set() or answer()
    site.send(_AT_LEAST)
    try:
        eventually(met.is_set)
        yield
    finally:
        for hop in site.hops:
            del hop.script[command]


def kill_everything(site, seconds):
    with site.breaking():
        _kill([site.daemon.process.pid, *site.daemon.pids()])
    _endure(site, seconds)
    site.daemon.start()


def kill_the_supervisor(site, seconds):
    """Its children wind down by themselves, while the next daemon starts."""
    orphans = site.daemon.pids()
    _kill([site.daemon.process.pid])
    site.daemon.start()
    eventually(lambda: not any(map(runs, orphans)), 70)


def kill_a_worker(site, seconds):
    with site.breaking():
        _kill(eventually(lambda: site.daemon.pids("worker"))[:1])


def kill_the_workers_before_they_can_answer(site, seconds):
    killed = threading.Event()
    with _scripted(site, b". ", lambda: killed.wait(60) and None), site.breaking():
        _kill(site.daemon.pids("worker"))
        killed.set()


def kill_the_writer(site, seconds):
    _kill(eventually(lambda: site.daemon.pids("writer")))


def reload(site, seconds):
    """A change of costs restarts the writer too."""
    tagged_ham = 19 - site.daemon.settings.get("costs", {}).get("tagged_ham", 9)
    site.daemon.reload(costs={"tagged_ham": tagged_ham})


def stop_the_next_hop(site, seconds):
    with site.breaking():
        for hop in site.hops:
            hop.stop()
    _endure(site, seconds)
    for hop in site.hops:
        hop.start()


def stall_the_next_hop(site, seconds):
    for command in (b"RCPT", b". "):
        with _scripted(site, command, lambda: time.sleep(seconds)):
            time.sleep(seconds)


def break_the_next_hop_mid_reply(site, seconds):
    """Half a 5xx must not bounce mail, and half a 250 must not count as a delivery."""
    for command, answers in (
        (b"RCPT", [BreakOff(b"550 5.1"), HANG_UP, b"nonsense", BreakOff(b"550-5.1.1 No\r\n")]),
        (b"DATA", [BreakOff(b"35"), b"421 4.3.2 Closing"]),
        (b". ", [BreakOff(b"250 2.0"), BreakOff(b"554 5.6"), HANG_UP, b"452 4.3.1 Full", None]),
    ):
        with _scripted(site, command, cycle(answers).__next__):
            time.sleep(seconds / 3)


def lock_the_database(site, seconds):
    with closing(sqlite3.connect(site.database, timeout=60, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        get_through(site)
        time.sleep(4 * seconds)


@contextmanager
def full_disk(site):
    with closing(sqlite3.connect(site.database, timeout=60)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log has room for a long time
    with (filler := site.disk / "filler").open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    yield
    filler.unlink()


def fill_the_disk(site, seconds):
    """Until the daemon has said so."""
    seen = len(site.daemon.log)
    with full_disk(site):
        get_through(site)
        with (
            suppress(PyspamdError),
            closing(WriterClient.connect(DatabaseFiles(site.database))) as writer,
        ):
            writer.save()  # as it would by itself within a minute
        site.daemon.wait_for_log("disk is full|No space left", seen)
        time.sleep(seconds)


def delete_the_model_file(site, seconds):
    path = DatabaseFiles(site.database).model_file
    path.unlink()
    _endure(site, seconds)
    eventually(path.exists)


def zero_the_model_file(site, seconds):
    """All but its header."""
    path = DatabaseFiles(site.database).model_file
    with path.open("r+b") as file:
        file.seek(_PAGE)
        file.write(bytes((before := os.fstat(file.fileno())).st_size - _PAGE))
    _endure(site, seconds)
    eventually(lambda: path.exists() and not os.path.samestat(path.stat(), before))


def move_the_database_away(site, seconds):
    seen, away = len(site.daemon.log), site.database.rename(site.disk / "away.db")
    _endure(site, seconds)
    site.daemon.wait_for_log("was moved or replaced", seen)
    away.rename(site.database)


def stop_the_writer(site, seconds):
    """Mail must get through meanwhile."""
    [writer] = eventually(lambda: site.daemon.pids("writer"))
    os.kill(writer, signal.SIGSTOP)
    _endure(site, seconds)
    site.settle()
    with suppress(ProcessLookupError):  # the watchdog has replaced it
        os.kill(writer, signal.SIGCONT)


# After these, processes are new. Under the others they live on, so a leak would show.
RENEWING = (
    kill_everything,
    kill_the_supervisor,
    kill_a_worker,
    kill_the_workers_before_they_can_answer,
    kill_the_writer,
    zero_the_model_file,
    reload,
    stop_the_writer,
)
OTHERS = (
    stop_the_next_hop,
    stall_the_next_hop,
    break_the_next_hop_mid_reply,
    lock_the_database,
    fill_the_disk,
    delete_the_model_file,
    move_the_database_away,
)
