"""CPU a message on every path, beside the installed peers, on the same mail and training.

    python -m bench.speed.compare INDEX... [--only SECTION,...] [--messages N] [--rounds N]

Every second message of a sample is learned, and the others are scored. The CPU is that of all of a
filter's processes, under default settings, history included. Run it on a quiet machine.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from bench import peers
from bench.speed import load, paths
from bench.speed.mail import Sample, attachments, grown, sample_of

SECTIONS = ("paths", "huge", "load", "model")


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n", flush=True)


def _costs(sample, names):
    with tempfile.TemporaryDirectory() as folder:
        costs = paths.ours(sample, Path(folder))
        for name in names:
            costs |= paths.PEERS[name](sample, Path(folder))
    return costs


def compare(samples, names, rounds):
    columns = []
    for sample in samples:
        runs = [_costs(sample, names) for _ in range(rounds)]
        columns.append({path: median(run[path] for run in runs) for path in runs[0]})
    head = ["CPU a message, in ms", *(f"{one.name} ({one.kilobytes:,.0f} KB)" for one in samples)]
    table(head, ([path, *(f"{one[path]:.2f}" for one in columns)] for path in columns[0]))


def against_model(sample: Sample, sizes):
    rows = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            rows.append([f"{size:,}", *load.with_model(grown(sample, size), Path(folder))])
    table(["Learned", *load.MODEL_COLUMNS], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("indexes", nargs="+", type=Path)
    parser.add_argument("--only", default=",".join(SECTIONS))
    parser.add_argument("--messages", type=int, default=3000, help="of each corpus, at most")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is given")
    parser.add_argument("--large-model", type=int, default=100_000)
    parser.add_argument("--peers", default=",".join(peers.installed()))
    given = parser.parse_args()
    samples = [sample_of(index, given.messages) for index in given.indexes]
    names = [name for name in given.peers.split(",") if name in paths.PEERS]
    sections = given.only.split(",")
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")
    if "paths" in sections:
        compare(samples, names, given.rounds)
    if "huge" in sections:
        compare([attachments(samples[0], 10_000_000)], names, given.rounds)
    if "load" in sections:
        with tempfile.TemporaryDirectory() as folder:
            table(["Under load", ""], load.under_load(samples[0], Path(folder)))
    if "model" in sections:
        against_model(samples[0], (given.large_model // 10, given.large_model))


if __name__ == "__main__":
    main()
