"""Free ports, and waiting for something that another process does."""

import random
import socket
import time

_given = set()


def free_port():
    """Below the range that the kernel hands to clients, so none can take it before we bind."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given:
            _given.add(port)
            return port


def eventually(condition, seconds=30, explain=lambda: ""):
    """The first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s\n{explain()}"
        time.sleep(0.02)
    return value
