"""Does a month of folder feedback teach the filter its own mistakes?

    python -m bench.accuracy.imap_month CORPORA STARTERS SET...

Each stream is lived through with all of imap-train's labels, without those for what the filter
itself put in Junk, with the owner's moves alone, and with none after the first run. If what is
inferred from where mail lies did harm, the first would cost more than the second or third.
"""

import sys
from pathlib import Path

from bench.accuracy.sets import Sets
from bench.accuracy.trials import DEFAULTS
from spamd.evaluation import measures
from spamd.evaluation.folders import Habits, live_a_month
from spamd.evaluation.replay import empty_pipeline
from spamd.evaluation.streams import from_index
from spamd.model.labels import Source

OWNERS = {"usual": Habits(), "lazy": Habits(missed_moved=0.2, missed_deleted=0.3, rescued=0.3)}
WAYS = {
    "All labels": frozenset(Source),
    "No weak spam": frozenset(Source) - {Source.FILTER},
    "Moves only": frozenset({Source.MOVE}),
}


def cell(messages, habits, sources):
    with empty_pipeline(DEFAULTS) as pipeline:
        keep_days = DEFAULTS.imap.keep_days
        month = live_a_month(pipeline, messages, len(messages), keep_days, habits, sources)
    results = month.results[month.start :]
    tagged, missed = measures.errors(results)
    return f"{measures.cost(results, DEFAULTS.costs):,.0f} ({tagged:,} / {missed:,})"


def main():
    print("Cost (ham tagged / spam missed)\n")
    print(f"| Stream | Owner | {' | '.join(WAYS)} | No labels |\n|---|---|---|---|---|---|")
    sets = Sets(*map(Path, sys.argv[1:3]))
    for name in sys.argv[3:]:
        messages = list(from_index(sets.corpora / name / "index").messages)
        with sets.without(name):
            untaught = cell(messages, Habits(), frozenset())
            for owner, habits in OWNERS.items():
                cells = [cell(messages, habits, sources) for sources in WAYS.values()]
                print(f"| {' | '.join([f'`{name}`', owner, *cells, untaught])} |", flush=True)


if __name__ == "__main__":
    main()
