"""Fuzz one of our parsers, keeping each input that takes a new branch.

    python -m bench.fuzz.run TARGET FOLDER [--seconds 600]

FOLDER keeps those inputs for the next run, and in `found` the shortest input for each failure.
A failure does not end the run. An input that takes a second of CPU is one too.
"""

import argparse
import logging
import random
import sys
import time
import traceback
from hashlib import sha256
from pathlib import Path

from testkit.sources import ignore_compiled

ignore_compiled()  # only Python can be followed

from testkit.fuzz.seeds import SEEDS, changed  # noqa: E402
from testkit.fuzz.targets import TARGETS  # noqa: E402

LONGEST_INPUT = 16_384


def follow_branches():
    """A list that grows whenever our code first takes a branch."""
    taken, monitoring = [], sys.monitoring

    def note(code, start, end):
        if "/spamd/" in code.co_filename:
            taken.append((code, start, end))
        return monitoring.DISABLE

    monitoring.use_tool_id(tool := monitoring.COVERAGE_ID, "fuzzer")
    for event in (both := (monitoring.events.BRANCH_LEFT, monitoring.events.BRANCH_RIGHT)):
        monitoring.register_callback(tool, event, note)
    monitoring.set_events(tool, sum(both))
    return taken


def try_input(target, data, found):
    started = time.process_time()
    try:
        target(data)
        assert time.process_time() - started < 1
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        path = found / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
        if not path.exists():
            print(f"FOUND {path}: {error}", flush=True)
        if not path.exists() or len(data) < path.stat().st_size:
            path.write_bytes(data)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    given = parser.parse_args()
    kept, found = given.folder / "inputs", given.folder / "found"
    for folder in (kept, found):
        folder.mkdir(parents=True, exist_ok=True)
    logging.disable()
    target, rng, branches = TARGETS[given.target], random.Random(), follow_branches()
    inputs = [*SEEDS[given.target], *map(Path.read_bytes, kept.iterdir())]
    for data in inputs:
        try_input(target, data, found)
    tried, end = len(inputs), time.monotonic() + given.seconds
    while time.monotonic() < end:
        before, data = len(branches), changed(rng.choice(inputs), rng)[:LONGEST_INPUT]
        try_input(target, data, found)
        tried += 1
        if len(branches) > before:
            inputs.append(data)
            (kept / sha256(data).hexdigest()[:16]).write_bytes(data)
    failures = len(list(found.iterdir()))
    print(f"{given.target}: {tried:,} inputs, {len(branches):,} branches, {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
