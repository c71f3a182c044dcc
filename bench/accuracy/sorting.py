"""How well good mail is sorted into folders, also when some of it belongs in the Inbox.

    python -m bench.accuracy.sorting INDEX...

Each line of an INDEX has a folder and a path.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.speed.compare import table
from spamd.categories.classifier import INBOX
from spamd.config.settings import Categories
from spamd.evaluation.categories import replay_categories
from spamd.evaluation.index import read_entries

HEAD = "Mailbox", "Folders", "Guessed right", "Moved", "Of those, right"
MORE = "With an Inbox: moved", "Of those, right", "Inbox mail moved"


def figures(entries):
    guesses = list(replay_categories(entries, Categories().precision))
    moves = [(name, guess.category) for name, guess in guesses if guess and guess.sure]
    inbox = sum(name == INBOX for name, _ in entries)
    return (
        sum(name == guess.category for name, guess in guesses if guess) / len(guesses),
        len(moves) / len(guesses),
        sum(name == chosen for name, chosen in moves) / max(len(moves), 1),
        sum(name == INBOX for name, _ in moves) / max(inbox, 1),
    )


def row(index):
    entries = read_entries(index)
    folders = sorted({name for name, _ in entries})
    unfiled = set(folders[1::3])
    with_inbox = [(INBOX if name in unfiled else name, path) for name, path in entries]
    shares = *figures(entries)[:3], *figures(with_inbox)[1:]
    return [f"`{index.parent.name}`", len(folders), *(f"{share:.1%}" for share in shares)]


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        table([*HEAD, *MORE], pool.map(row, map(Path, sys.argv[1:])))
