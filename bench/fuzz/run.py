"""Fuzz one of our parsers with coverage guidance. Needs `pip install atheris`.

    python -m bench.fuzz.run TARGET FOLDER [--seconds 600]

FOLDER keeps the inputs that reached new code, for the next run, and in `found` the shortest input
for each failure. A failure does not end the run. An input that takes a second of CPU is one too.
"""

import argparse
import logging
import sys
import time
import traceback
from pathlib import Path

import atheris

from testkit.sources import ignore_compiled

ignore_compiled()  # only Python can be instrumented

with atheris.instrument_imports(
    include=["spamd.mail", "spamd.protocols", "spamd.delivery", "spamd.marking"]
):
    from testkit.fuzz.seeds import SEEDS, WORDS
    from testkit.fuzz.targets import TARGETS

LONGEST_INPUT = 8192


def keeping_failures(target, found):
    def run(data):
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

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    arguments = parser.parse_args()
    inputs, found, words = (arguments.folder / name for name in ("inputs", "found", "words"))
    for folder in (inputs, found):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[arguments.target]):
        (inputs / f"seed-{number}").write_bytes(seed)
    words.write_text("".join('"\\x{}"\n'.format(w.hex(" ").replace(" ", "\\x")) for w in WORDS))
    logging.disable()
    options = [
        f"-max_total_time={arguments.seconds}",
        f"-max_len={LONGEST_INPUT}",
        f"-dict={words}",
        f"-artifact_prefix={found}/",
        "-print_final_stats=1",
    ]
    run = keeping_failures(TARGETS[arguments.target], found)
    atheris.Setup([sys.argv[0], str(inputs), *options], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
