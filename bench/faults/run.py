"""Send numbered messages through Postfix while everything around them fails, and count them.

    python -m bench.faults.run [--messages 50000] [--rounds 8] [--seconds 3]

Needs root, for a private Postfix and a small disk. Exits with 1 if any promise was broken.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from spamd.delivery.server_hop import KEEP_SECONDS
from testkit.faults import checks
from testkit.faults.damage import check_damage
from testkit.faults.faults import OTHERS, RENEWING
from testkit.faults.site import Site


def suffer(site, faults, messages, seconds):
    for fault in faults:
        sending = site.send(messages)
        sending[len(sending) // 3].result()
        fault(site, seconds)
        site.settle()


def usage_at_rest(site):
    time.sleep(KEEP_SECONDS + 0.2)
    return checks.Usage.of(site)


def run(site, messages, rounds, seconds):
    """Half the rounds have every fault. In the others no process is replaced."""
    renewing, lasting = rounds - rounds // 2, rounds // 2
    batch = -(-messages // (renewing * len(RENEWING) + rounds * len(OTHERS)))
    site.start_training()
    for _ in range(renewing):
        suffer(site, RENEWING + OTHERS, batch, seconds)
    usages = [usage_at_rest(site)] if lasting else []
    for _ in range(lasting):
        suffer(site, OTHERS, batch, seconds)
        usages.append(usage_at_rest(site))
    site.stop_training()
    site.daemon.stop()
    return [
        *(checks.check_usage(usages) if usages else ()),
        *checks.check_corrections(site),
        *checks.check_sums(site.database),
        *check_damage(site),
        *checks.check_mail(site),
        *checks.check_log(site),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=50_000, help="at least so many")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=3, help="for which a fault lasts")
    arguments = parser.parse_args()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), arguments.messages) as site:
        broken = run(site, arguments.messages, arguments.rounds, arguments.seconds)
    for each in broken[:100]:
        print("FAULT:", each)
    print(f"{len(broken)} faults in {time.monotonic() - started:.0f} s")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
