"""The fault run's site: one daemon, with a private Postfix in each set-up before it."""

import multiprocessing
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

from testkit import letters
from testkit.daemon import Daemon
from testkit.faults.trainer import keep_training
from testkit.next_hop import NextHop
from testkit.postfix import OUTSIDE, Postfix
from testkit.talk import send
from testkit.waiting import eventually

SETUPS = ("after-queue", "before-queue", "lmtp", "milter")
SENDERS_AT_ONCE = 8
TRAINERS = 3
_PATIENCE_SECONDS = 120
_QUICK_RETRIES = """\
queue_run_delay = 1s
transport_retry_time = 1s
minimal_backoff_time = 1s
maximal_backoff_time = 1s
"""
_AWKWARD = b".\r\n..a dot\r\nFrom here\r\ncaf\xe9 \r\n"


def letter(number):
    return (letters.spam if number % 3 == 0 else letters.ham)(number) + _AWKWARD


def setup_of(number):
    return SETUPS[number % len(SETUPS)]


def recipients_of(number):
    """Some have two, as LMTP answers for each."""
    return [b"TO:<%d-%d@example.org>" % (number, n) for n in range(1 + (number % 5 == 0))]


@contextmanager
def small_disk(folder, size, real=False):
    """In memory, or as ext4 in a file, where a sync takes its true time."""
    folder.mkdir()
    source = ["-t", "tmpfs", "-o", f"size={size}", "tmpfs"]
    if real:
        image = folder.with_suffix(".ext4")
        subprocess.run(
            ["mkfs.ext4", "-q", image, f"{size // 1000}k"], check=True, capture_output=True
        )
        source = ["-o", "loop", image]
    subprocess.run(["mount", *source, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Site:
    """The proxies deliver to `hops`. What Postfix itself sends, bounces too, goes to `beyond`."""

    def __init__(self, folder, messages, real_disk=False):
        self._disk = folder / "disk", 30_000_000 + 4000 * messages, real_disk
        self.folder = folder
        self.answers = {}  # Postfix's last word on each number
        self.retries = 0
        self.count = 0
        self.breaks = []  # when connections were cut, wherever their mail had got to
        self.trainers = []
        self._sending = []

    def __enter__(self):
        with ExitStack() as stack:
            self.disk = stack.enter_context(small_disk(*self._disk))
            self.database = self.disk / "mail.db"
            self.beyond, smtp, lmtp = (
                stack.enter_context(NextHop(protocol)) for protocol in ("smtp", "smtp", "lmtp")
            )
            self.hops = smtp, lmtp
            self.postfixes = {name: Postfix(name, self.beyond, _QUICK_RETRIES) for name in SETUPS}
            self._pool = stack.enter_context(ThreadPoolExecutor(SENDERS_AT_ONCE))
            starting = [self._pool.submit(stack.enter_context, p) for p in self.postfixes.values()]
            for each in wait(starting).done:
                each.result()
            listeners = [
                postfix.listener
                | {"next_hop": {"lmtp": lmtp.url, "milter": None}.get(name, smtp.url)}
                for name, postfix in self.postfixes.items()
            ]
            self.daemon = Daemon(
                self.folder, None, database=str(self.database), workers=2, listeners=listeners
            )
            self.daemon.environment["TMPDIR"] = str(self.disk)
            founding = range(-60, 0)
            self.daemon.train(map(letters.ham, founding), map(letters.spam, founding))
            stack.enter_context(self.daemon)
            stack.callback(self._pool.shutdown, cancel_futures=True)
            stack.callback(self.stop_training)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_training(self):
        context = multiprocessing.get_context("spawn")
        self._enough = context.Event()
        for number in range(TRAINERS):
            arguments = self.daemon.config, f"user{number}", self.folder, self._enough
            self.trainers.append(context.Process(target=keep_training, args=arguments))
            self.trainers[-1].start()

    def stop_training(self):
        for trainer in self.trainers:
            self._enough.set()
            trainer.join()

    def send(self, count):
        """Returns at once, with a future for each message."""
        numbers = range(self.count, self.count + count)
        self.count += count
        sending = [self._pool.submit(self._send_one, number) for number in numbers]
        self._sending += sending
        return sending

    def _send_one(self, number):
        """Like any sender, it tries again for as long as it is put off."""
        port, give_up = self.postfixes[setup_of(number)].port, time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                answer = send(port, letter(number), OUTSIDE, recipients=recipients_of(number))
            except OSError as error:
                answer = repr(error).encode()
            self.answers[number] = answer
            if answer[:1] in (b"2", b"5") or time.monotonic() > give_up:
                return
            self.retries += 1
            time.sleep(0.2)

    def settle(self):
        """Wait until all is sent and the queues are empty."""
        while self._sending:
            self._sending.pop().result()
        eventually(self._queues_are_empty, _PATIENCE_SECONDS)

    def _queues_are_empty(self):
        # Twice, as a message may move to a queue that has just been counted.
        busy = [each for each in self.postfixes.values() if each.queued() or each.queued()]
        for postfix in busy:
            if not postfix.queued("active"):
                postfix.retry_deferred()
        time.sleep(0.05 * bool(busy))
        return not busy

    def arrived(self):
        return [copy for hop in (self.beyond, *self.hops) for copy in hop.messages]

    @contextmanager
    def breaking(self):
        """Around whatever cuts connections at a moment of its own choosing."""
        started = time.monotonic()
        yield
        self.breaks.append((started, time.monotonic()))
