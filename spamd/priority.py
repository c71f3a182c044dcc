"""Long jobs, such as training, let mail have the processors first."""

import atexit
import os
import signal
import time

_NICENESS = 10  # the idle class would do more for mail, but can starve
_TURN_SECONDS, _PAUSE_SECONDS = 0.002, 2e-5


def yield_to_mail() -> None:
    """Linux moves a waiting worker to our processor at once only if that falls idle, so pause."""
    os.nice(_NICENESS)
    signal.signal(signal.SIGVTALRM, lambda *_: time.sleep(_PAUSE_SECONDS))
    signal.siginterrupt(signal.SIGVTALRM, False)
    signal.setitimer(signal.ITIMER_VIRTUAL, _TURN_SECONDS, _TURN_SECONDS)
    atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)  # or it kills us on the way out
