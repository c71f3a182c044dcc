"""The supervisor's child processes: starting one, and its end of the family ties."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from spamd.daemon.log import log
from spamd.errors import PyspamdError

STOP_SECONDS = 60.0  # for mail in flight; below the 90 s after which systemd kills everything
SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}

Body = Callable[[Callable[[], None]], None]  # given a function to call when it is ready

# Forking shares the imported code between the processes and replaces one in milliseconds.
# It is safe because the supervisor has no threads and opens no database.
_context = multiprocessing.get_context("fork")


class Lifeline:
    """A pipe that only the supervisor can write to, so it ends when the supervisor does."""

    def __init__(self) -> None:
        self._read_end, self._write_end = os.pipe()

    def hold(self) -> None:
        os.close(self._write_end)
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        os.read(self._read_end, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(STOP_SECONDS)
        os._exit(os.EX_SOFTWARE)


class Child:
    def __init__(self, role: str, body: Body, lifeline: Lifeline) -> None:
        self.role = role
        self.ready = False
        self.started_at = time.monotonic()
        self.kill_at = math.inf  # finite once it has been told to stop
        news, teller = _context.Pipe(duplex=False)
        self.news: Connection | None = news
        self.process = _context.Process(target=self._run, args=(body, lifeline, teller))
        # Until the child has handlers of its own, a signal would run the supervisor's.
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
            teller.close()

    def _run(self, body: Body, lifeline: Lifeline, teller: Connection) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # A terminal sends these to the whole family; the supervisor decides what follows.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        lifeline.hold()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        try:
            body(lambda: teller.send_bytes(b"ready"))
        except PyspamdError as error:
            log.error("the %s cannot run: %s", self.role, error)
            sys.exit(error.exit_status)
        except Exception:
            log.exception("the %s failed", self.role)
            sys.exit(os.EX_SOFTWARE)

    @property
    def stopping(self) -> bool:
        return self.kill_at < math.inf

    def read_news(self) -> None:
        if self.news and self.news.poll():
            self.ready = bool(os.read(self.news.fileno(), 64))
            self.news.close()
            self.news = None

    def stop(self, seconds: float = STOP_SECONDS) -> None:
        if not self.stopping:
            self.process.terminate()
        self.kill_at = min(self.kill_at, time.monotonic() + seconds)

    def fate(self) -> str:
        status = self.process.exitcode or 0
        return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


class BackOff:
    """When to start the next child of a role: at once, unless they keep dying young."""

    YOUNG_SECONDS = 5.0
    LONGEST_SECONDS = 30.0

    def __init__(self) -> None:
        self.until = 0.0
        self._pause = 0.0

    def note_death(self, child: Child) -> None:
        now = time.monotonic()
        if not child.ready:
            self._pause = min(max(0.5, 2 * self._pause), self.LONGEST_SECONDS)
        else:
            # It could start, so something killed it. Mail must not wait long for that.
            self._pause = 0.2 if now - child.started_at < self.YOUNG_SECONDS else 0.0
        self.until = now + self._pause
