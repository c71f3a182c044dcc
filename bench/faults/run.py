"""Send numbered messages through Postfix while everything around them fails, and count them.

    python -m bench.faults.run [--messages 50000] [--rounds 8] [--seconds 3]

Needs root, for a private Postfix and a small disk. Exits with 1 if any promise was broken.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from testkit.faults import holds, small_blocks
from testkit.faults.rounds import run
from testkit.faults.site import Site


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=50_000, help="at least so many")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=3, help="for which a fault lasts")
    arguments = parser.parse_args()
    started = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder), arguments.messages, real_disk=True) as site,
    ):
        broken = run(site, arguments.messages, arguments.rounds, arguments.seconds)
    with tempfile.TemporaryDirectory() as folder:
        broken += holds.run(Path(folder), arguments.rounds, arguments.seconds, real_disk=True)
    with tempfile.TemporaryDirectory() as folder:
        broken += small_blocks.run(Path(folder))
    for each in broken[:100]:
        print("FAULT:", each)
    print(f"{len(broken)} faults in {time.monotonic() - started:.0f} s")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
