"""Rebuild the starter model from a folder of corpora.

python -m tools.starter.build CORPORA [--without SOURCE] [--output FILE]
"""

import argparse
import sys
from functools import cache
from pathlib import Path

from msgspec import msgpack

from spamd.model.starter.starter import SHIPPED
from tools.starter.corpora import CORPORA, SOURCES, read_corpus
from tools.starter.examples import Example, examples_of
from tools.starter.fit import fit


def build(corpora: Path, output: Path, without: str | None = None) -> None:
    examples = [one for one in _examples(corpora) if one.source != without]
    output.write_bytes(msgpack.encode(fit(examples)))


@cache
def _examples(corpora: Path) -> list[Example]:
    sets = (examples_of(one, read_corpus(corpora, one, one.most)) for one in CORPORA)
    return [example for examples in sets for example in examples]


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the starter model.")
    parser.add_argument("corpora", type=Path, help="holds a folder with an index for each set")
    parser.add_argument("--without", choices=SOURCES, help="leave this source out")
    parser.add_argument("--output", type=Path, help="the shipped file by default")
    given = parser.parse_args()
    if given.without and not given.output:
        parser.error("--without needs --output, as the shipped starter has every source")
    output = given.output or SHIPPED
    try:
        build(given.corpora, output, given.without)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    print(f"Wrote {output}, {output.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
