"""What 1,000 rules, 100,000 list entries and sorting add to a message, and what learning takes.

    python -m bench.speed.features INDEX

INDEX has a folder and a path on each line, and should have about a hundred folders.
"""

import sys
import tempfile
import time
from pathlib import Path

from spamd.config import Senders, Settings
from spamd.config.rules import Conditions, Rule
from spamd.config.settings import Categories
from spamd.evaluation.index import read_entries
from spamd.feedback.filing import add_category_labels, category_label
from spamd.pipeline import Pipeline
from spamd.types import Envelope

USER = "bob@example.org"


def seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def milliseconds_each(messages, **settings):
    with Pipeline(Settings(**settings)) as pipeline:
        pipeline.trainer.create_database()

        def judge():
            for message in messages:
                pipeline.marks(pipeline.decide(Envelope(recipients=(USER,)), message))

        return min(seconds(judge) for _ in range(3)) * 1000 / len(messages)


def main(index):
    filed = [(name, path.read_bytes()) for name, path in read_entries(Path(index))]
    messages = [message for _, message in filed[::4]]
    conditions = {
        "subject": "prize {}",
        "text": "act now {}",
        "link": "bad{}.example",
        "sender": "a@b{}.example",
    }
    rules = tuple(
        Rule(name=f"{key}{n}", conditions=Conditions(**{key: (pattern.format(n),)}), then="tag")
        for n in range(250)
        for key, pattern in conditions.items()
    )
    senders = Senders(deny=tuple(f"pest{n}.example" for n in range(100_000)))
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "mail.db")
        plain = milliseconds_each(messages, database=database)
        ruled = milliseconds_each(messages, database=database, rules=rules, senders=senders)
        print(f"A message takes {plain:.2f} ms. Rules and lists add {ruled - plain:.2f} ms.")
        sorting = {"database": database, "categories": Categories(enabled=True)}
        with Pipeline(settings := Settings(**sorting)) as pipeline:
            for batch in (filed[:-1], filed[-1:]):
                add_category_labels(settings, USER, (category_label(m, name) for name, m in batch))
                print(
                    f"Learning {len(batch):,} labels: {seconds(pipeline.categories.refresh):.2f} s."
                )
        [model] = Path(f"{database}.categories").iterdir()
        added = milliseconds_each(messages, **sorting) - plain
        print(f"Sorting adds {added:.2f} ms, with a model of {model.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
