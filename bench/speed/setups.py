"""Times `pyspamd filter`, spamc, and a large move to Junk in a private Dovecot. Run it as root.

python -m bench.speed.setups
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from testkit.dovecot import Dovecot
from testkit.letters import ham, spam
from testkit.moves import dovecot_with_snippets, fill, saved_moves, tell_listener
from testkit.spamc import large, spamc, spamc_daemon

MOVED = 2000
USER = "anna@example.org"


def report(name, action, runs):
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    print(f"{name}: {1000 * statistics.median(seconds):,.0f} ms")


def pipe(daemon, message):
    command = [Path(sys.executable).with_name("pyspamd"), "--config", daemon.config, "filter"]
    done = subprocess.run(command, input=message, capture_output=True, check=True)
    assert b"X-Pyspamd-Result: ham" in done.stdout


def move(dovecot, name):
    fill(dovecot, USER, [spam(number) for number in range(10_000, 10_000 + MOVED)])
    with dovecot.client(USER) as client:
        client.socket().settimeout(600)
        client.select_folder("INBOX")
        report(f"Moving {MOVED:,}, {name}", lambda: client.move(client.search(), "Junk"), 1)


def wait_until_learned(daemon):
    while saved_moves(daemon):
        time.sleep(0.5)


def main(site):
    site.chmod(0o755)
    os.environ["XDG_CACHE_HOME"] = str(site / "cache")
    daemon = spamc_daemon(site)
    daemon.configure(listeners=[daemon.listener, tell_listener(site)])
    small, huge = ham(), large(ham())
    report("filter, no daemon", lambda: pipe(daemon, small), 11)
    with daemon:
        report("filter", lambda: pipe(daemon, small), 51)
        report("filter, 30 MB", lambda: pipe(daemon, huge), 5)
        report("spamc", lambda: spamc(daemon, small), 51)
        report("spamc, 30 MB", lambda: spamc(daemon, huge, "-s", "40000000"), 5)
        with Dovecot([USER]) as dovecot:
            move(dovecot, "without the scripts")
        with dovecot_with_snippets(site, [USER]) as dovecot:
            move(dovecot, "with the scripts")
            report("Then, until all are learned", lambda: wait_until_learned(daemon), 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
