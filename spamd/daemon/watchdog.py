"""Noticing a process that is stuck: systemd watches the supervisor, and it watches the others."""

import math
import os
import socket
import time
from contextlib import suppress

from spamd.daemon.metrics import SharedCounters

STUCK_SECONDS = 60.0
_LONGEST_LOOK_SECONDS = 2.0


class Watchdog:
    def __init__(self) -> None:
        """As sd_watchdog_enabled(3)."""
        patience = os.environ.get("WATCHDOG_USEC", "")
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._pause = int(patience) / 1e6 / 3 if ours and patience.isdecimal() else 0
        self._due = 0.0 if self._pause else math.inf

    def reassure(self) -> float:
        """Returns the time by which to do so again."""
        if time.monotonic() >= self._due:
            notify("WATCHDOG=1")
            self._due = time.monotonic() + self._pause
        return self._due


class Heartbeat:
    """A worker's or the writer's, as the supervisor sees it."""

    def __init__(self, counters: SharedCounters, row: int) -> None:
        self._counters, self.row = counters, row
        self._latest, self._looked, self._silence = 0.0, time.monotonic(), 0.0

    def has_stopped(self) -> bool:
        latest, now = self._counters.heartbeat_of(self.row), time.monotonic()
        # If the whole machine was paused, that time is not held against the worker.
        self._silence += min(now - self._looked, _LONGEST_LOOK_SECONDS)
        if latest != self._latest:
            self._silence = 0.0
        self._latest, self._looked = latest, now
        return self._silence > STUCK_SECONDS


def notify(state: str) -> None:
    """Tell systemd, if it is listening (sd_notify(3))."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            sock.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
