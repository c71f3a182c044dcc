"""A time limit that interrupts scoring and leaves the process, and its connections, alive."""

import signal
import threading
from functools import cache
from typing import NoReturn


class DeadlinePassed(BaseException):
    """Not an Exception, so that no parser's recovery from bad input can swallow it."""


class Deadline:
    """Counts this process's CPU time: a busy or suspended machine is no reason to give up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timed = threading.get_ident() == threading.main_thread().ident  # only it gets signals

    def __enter__(self) -> None:
        if self._timed:
            _listen()
            signal.setitimer(signal.ITIMER_PROF, self._seconds)

    def __exit__(self, *_: object) -> None:
        if self._timed:
            signal.setitimer(signal.ITIMER_PROF, 0)


@cache
def _listen() -> None:
    signal.signal(signal.SIGPROF, _interrupt)


def _interrupt(*_: object) -> NoReturn:
    raise DeadlinePassed
