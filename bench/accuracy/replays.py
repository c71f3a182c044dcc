"""Measure accuracy on a folder of corpora, beside the installed peers, and print Markdown.

    python -m bench.accuracy.replays CORPORA [SECTION...]

A corpus is a folder with a TREC `index` in it. CORPORA holds such folders, or is one.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bench import peers
from bench.accuracy import tables
from spamd.errors import PyspamdError
from spamd.evaluation.feedback import Feedback
from spamd.evaluation.index import read_index
from testkit import ablation


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=Path)
    sections = ", ".join(tables.SECTIONS)
    parser.add_argument("sections", nargs="*", help=f"{sections}; all of them by default")
    for flag, what in (
        ("--streams", "corpora, by folder name"),
        ("--filters", f"of {tables.OURS} and the installed peers"),
        ("--modes", "kinds of feedback, beside full"),
        ("--parts", "parts in the ablation table"),
    ):
        parser.add_argument(flag, type=lambda text: text.split(","), help=f"only these {what}")
    parser.add_argument("--keep", type=Path, help="a folder to keep and reuse peers' results in")
    parser.add_argument("--jobs", type=int, default=2, help="processes; 2 by default")
    given = parser.parse_intermixed_args()

    def chosen(wanted: list[str] | None, known: list[str]) -> list[str]:
        for unknown in set(wanted or ()) - set(known):
            parser.error(f"there is no {unknown!r} among {', '.join(known)}")
        return wanted or known

    corpora = given.corpora.resolve()
    indexes = [*corpora.glob("index")] or sorted(corpora.glob("*/index"))
    folders = {index.parent.name: index.parent for index in indexes}
    if not folders:
        parser.error(f"neither {corpora} nor any folder in it has an index")
    streams = [folders[name] for name in chosen(given.streams, list(folders))]
    for stream in streams:
        if len({label for label, _ in read_index(stream)}) < 2:
            parser.error(f"{stream} needs both ham and spam")
    filters = chosen(given.filters, [tables.OURS, *peers.installed()])
    modes = chosen(given.modes, [mode.value for mode in Feedback if mode is not Feedback.FULL])
    parts = chosen(given.parts, ablation.PARTS)
    names = chosen(given.sections, list(tables.SECTIONS))
    if given.keep:
        given.keep.mkdir(parents=True, exist_ok=True)

    # Forked workers keep the code as it was at the start, whatever is edited during a long run.
    pool = ProcessPoolExecutor(given.jobs, multiprocessing.get_context("fork"))
    bench = tables.Bench(pool, streams, filters, list(map(Feedback, modes)), parts, given.keep, {})
    try:
        for name in names:
            for paragraph in tables.SECTIONS[name](bench):
                print(paragraph, end="\n\n", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    try:
        main()
    except PyspamdError as error:
        sys.exit(str(error))
