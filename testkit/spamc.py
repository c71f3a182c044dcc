"""A trained daemon with a spamc listener, and the real spamc to call it."""

import shutil
import subprocess
from functools import cache

from testkit import letters
from testkit.daemon import Daemon

AVAILABLE = bool(shutil.which("spamc"))
FORGED = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, forged\r\n"


def spamc_daemon(folder, listener=None, **settings):
    daemon = Daemon(folder, None, {"protocol": "spamc"} | (listener or {}), **settings)
    daemon.train(map(letters.ham, range(1000, 1060)), map(letters.spam, range(1000, 1060)))
    return daemon


def spamc(daemon, message, *options):
    command = ["spamc", "-F", "/dev/null", "--connect-retries", "1", "-d", "127.0.0.1"]
    command += ["-p", str(daemon.port), *options]
    return subprocess.run(command, input=message, capture_output=True, timeout=60)


@cache
def large(message):
    """30 MB, in the message's own words, with every line different."""
    last = message.splitlines()[-1]
    lines = (b"%s %d\r\n" % (last, number) for number in range(30_000_000 // (len(last) + 8)))
    return message + b"".join(lines)


def body(message):
    return message.replace(b"\r\n", b"\n").partition(b"\n\n")[2]
