"""Count the real messages that reach each of the reader's limits.

python -m bench.limits.corpus PATH...
"""

import sys
from collections import Counter

from spamd.mail.body import MAX_TEXT
from spamd.mail.headers import MAX_HEADERS, MAX_RELAYS
from spamd.mail.mailbox_files import Found
from spamd.mail.mailboxes import read_path
from spamd.mail.read import read_excerpt
from spamd.mail.text import MAX_LINKS

_FLAWS = ("too-many-parts", "too-deep", "too-many-tags", "overlong-text")


def main():
    reached = Counter()
    for found in (each for path in sys.argv[1:] for each in read_path(path)):
        if isinstance(found, Found):
            excerpt = read_excerpt(found.message)
            reached["messages"] += 1
            reached["headers"] += len(excerpt.headers) >= MAX_HEADERS
            reached["relays"] += len(excerpt.relays) >= MAX_RELAYS
            reached["text"] += len(excerpt.text) >= MAX_TEXT - 1
            reached["links"] += len(excerpt.links) >= MAX_LINKS
            reached.update({flaw: int(flaw in excerpt.flaws) for flaw in _FLAWS})
    for name, count in reached.items():
        print(f"{name:<16}{count:>8,}")


if __name__ == "__main__":
    main()
