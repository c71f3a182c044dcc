"""The daemon under load, and with a large model: throughput, delay, memory and start-up."""

import re
import selectors
import socket
import subprocess
import sys
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from bench.speed.mail import attachments
from bench.speed.paths import CLIENTS, by_mail, by_spamc, files, served
from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit.daemon import Daemon, peak_memory
from testkit.next_hop import NextHop

MODEL_COLUMNS = ("Mirror", "Database", "spamc, CPU a message", "Start-up", "Private to a worker")
_SPAMC = {"protocol": "spamc"}
_LARGE = 25_000_000
_ROUNDS, _WARM_UP = 5, 300
_FLAGS = cycle(["--ham", "--spam"])  # so that each round has all of them to learn


def under_load(sample, folder):
    """Medians of some rounds: a virtual machine's speed drifts by more than the differences."""
    daemon = Daemon(folder, None, _SPAMC)
    _teach(daemon, sample)
    lessons = files(folder, "more", sample.messages)
    rounds = [_round(daemon, sample, lessons, flag) for flag in islice(_FLAGS, _ROUNDS)]
    one, two, gain, generator, delay, tail = np.median(rounds, axis=0)
    yield "One worker", f"{one:,.0f} a second"
    yield "Two workers", f"{two:,.0f} a second; the clients took {generator:.2f} cores"
    yield "Two to one", f"{gain:.2f}; {gain * 2 / (2 - generator):.2f} with the clients' share too"
    tails = ", ".join(f"{figures[-1]:.0f}" for figures in rounds)
    yield (
        "Delay at half of that, while `train` runs",
        f"{delay:.1f} ms; {tail:.1f} at the 99th percentile ({tails})",
    )
    yield "A worker's peak grows, for 25 MB by SMTP, by", f"{_growth(sample, folder) / 1e6:.0f} MB"


def _round(daemon, sample, lessons, flag):
    clients = partial(_Clients, daemon.port, sample.messages)

    def peak():
        _peak(clients(), _WARM_UP)
        return _peak(clients(), len(sample.messages))

    daemon.configure(workers=1)
    with daemon:
        one, _ = peak()
    daemon.configure(workers=2)
    train = [sys.executable, "-m", "spamd", "--config", daemon.config, "train", flag, lessons]
    with daemon:
        two, generator = peak()
        with subprocess.Popen(train, stdout=subprocess.DEVNULL) as training:
            delays = _delays(clients(), two / 2, lambda: training.poll() is None)
    return one, two, two / one, generator, *np.percentile(delays, [50, 99])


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
    with Pipeline(load_settings(daemon.config)) as pipeline:
        pipeline.trainer.add_labels(
            LabelledMessage(message, label) for label, message in sample.lessons
        )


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
