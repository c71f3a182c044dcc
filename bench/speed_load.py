"""The daemon under load, and with a large model: throughput, delay, memory and start-up."""

import re
import selectors
import socket
import subprocess
import sys
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from bench.speed_mail import attachments
from bench.speed_paths import CLIENTS, by_mail, by_spamc, files, served
from spamd.config import load_settings
from spamd.filter import Filter, Lesson
from tests.rigs.daemon import Daemon, peak_memory
from tests.rigs.next_hop import NextHop

MODEL_COLUMNS = ("Mirror", "Database", "spamc, CPU a message", "Start-up", "Private to a worker")
_SPAMC = {"protocol": "spamc"}
_LARGE = 25_000_000


def under_load(sample, folder):
    daemon = Daemon(folder, None, _SPAMC)
    _teach(daemon, sample)
    clients, rates = partial(_Clients, daemon.port, sample.messages), {}
    for workers in (1, 2):
        daemon.configure(workers=workers)
        with daemon:
            rates[workers], generator = _peak(clients(), 3 * len(sample.messages))
        yield (
            f"{workers} workers",
            f"{rates[workers]:,.0f} a second; the clients took {generator:.2f} cores",
        )
    gain = rates[2] / rates[1]
    yield "Two to one", f"{gain:.2f}; {gain * 2 / (2 - generator):.2f} with the clients' share too"
    lessons = files(folder, "more", sample.messages)
    train = [sys.executable, "-m", "spamd", "--config", daemon.config, "train", "--ham", lessons]
    with daemon, subprocess.Popen(train, stdout=subprocess.DEVNULL) as training:
        delays = _delays(clients(), rates[2] / 2, lambda: training.poll() is None)
    median, tail = np.percentile(delays, [50, 99])
    yield (
        "Delay at half of that, while `train` runs",
        f"{median:.1f} ms; {tail:.1f} at the 99th percentile",
    )
    yield "A worker's peak grows, for 25 MB by SMTP, by", f"{_growth(sample, folder) / 1e6:.0f} MB"


def with_model(sample, folder):
    daemon = Daemon(folder, None, _SPAMC)
    _teach(daemon, sample)
    started = time.monotonic()
    with daemon:
        ready = time.monotonic() - started
        time.sleep(3)  # the writer tidies up first
        cost = served(partial(by_spamc, daemon.port), sample.messages)
        [worker] = daemon.pids("worker")
        rollup = Path(f"/proc/{worker}/smaps_rollup").read_text()
    # The mirror is a file that all processes share.
    private = int(re.search(r"Anonymous: *(\d+)", rollup)[1]) * 1024
    sizes = [(folder / name).stat().st_size for name in ("mail.db.mirror", "mail.db")]
    mirror, database, private = (f"{size / 1e6:,.0f} MB" for size in (*sizes, private))
    return mirror, database, f"{cost:.2f} ms", f"{ready:.1f} s", private


def _teach(daemon, sample):
    with Filter(load_settings(daemon.config)) as door:
        door.learn(Lesson(message, label) for label, message in sample.lessons)


class _Clients:
    """Many in one thread, which takes a fraction of the CPU that a thread for each would."""

    def __init__(self, port, messages):
        top = b"CHECK SPAMC/1.5\r\nUser: bob@example.org\r\nContent-length: %d\r\n\r\n"
        self._requests = cycle([top % len(message) + message for message in messages])
        self._port = port
        self._waiting = selectors.DefaultSelector()
        self.sent, self.delays = 0, []

    @property
    def unanswered(self):
        return self.sent - len(self.delays)

    def send(self, due):
        client = socket.socket()
        client.connect(("127.0.0.1", self._port))
        client.sendall(next(self._requests))
        self._waiting.register(client, selectors.EVENT_READ, due)
        self.sent += 1

    def listen(self, seconds=None):
        for key, _ in self._waiting.select(seconds):
            self._waiting.unregister(key.fileobj)
            with key.fileobj as client:
                assert b"EX_OK" in client.recv(1000)
            self.delays.append(1000 * (time.monotonic() - key.data))


def _peak(clients, count):
    """Messages a second, and the cores that sending them took."""
    started, spent = time.monotonic(), time.process_time()
    while len(clients.delays) < count:
        while clients.sent < count and clients.unanswered < CLIENTS:
            clients.send(started)
        clients.listen()
    seconds = time.monotonic() - started
    return count / seconds, (time.process_time() - spent) / seconds


def _delays(clients, rate, going_on):
    """Each is timed from when it was due, so that a stall counts for all that waited."""
    started = time.monotonic()
    while going_on():
        while (due := started + clients.sent / rate) <= time.monotonic():
            clients.send(due)
        clients.listen(due - time.monotonic())
    while clients.unanswered:
        clients.listen()
    return clients.delays


def _growth(sample, folder):
    [large] = attachments(sample, _LARGE, count=1).messages
    with NextHop() as hop, Daemon(folder, hop.url) as daemon:
        by_mail(b"EHLO", daemon.port, sample.messages[0])
        [worker] = daemon.pids("worker")
        before = peak_memory(worker)
        by_mail(b"EHLO", daemon.port, large)
        return peak_memory(worker) - before
