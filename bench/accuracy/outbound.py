"""How soon a hijacked account is stopped, and whether an honest one ever is.

    python -m bench.accuracy.outbound CORPORA STARTERS

Each message is sent as an account's own, to a new stranger, within one hour. Its set is not in the
starter, and the site has learned nothing.
"""

import random
import sys
from pathlib import Path

from msgspec.structs import replace

from bench.accuracy.sets import Sets, share
from bench.accuracy.starts import MAIL, MODERN
from bench.accuracy.trials import DEFAULTS
from spamd.evaluation.replay import empty_pipeline
from spamd.model.labels import Label
from spamd.types import Envelope, ParsedMessage

ACCOUNT = "anna@example.org"
RUNS = 100
_KEPT = {"content-type", "date", "in-reply-to", "message-id", "references", "reply-to", "subject"}


def as_own(one):
    headers = [header for header in one.excerpt.headers if header[0] in _KEPT]
    return ParsedMessage(
        b"", replace(one.excerpt, headers=[*headers, ("from", f"Anna Berg <{ACCOUNT}>")])
    )


def is_stopped(messages):
    site = empty_pipeline(DEFAULTS)
    for number, message in enumerate(messages):
        envelope = Envelope(ACCOUNT, (f"{number}@far.example",), own=True, may_defer=True)
        if site.decide(envelope, message).deferral:
            return True
    return False


def main():
    sets, rng = Sets(*map(Path, sys.argv[1:3])), random.Random(0)
    rows = {}
    for corpus in MAIL:
        for label in Label:
            mail = [as_own(one) for one in sets.read(corpus.name) if one.label is label]
            if label is Label.SPAM:
                age = "modern" if corpus.name in MODERN else "older or list"
                runs = {
                    f"20 different spams, {age}": [
                        rng.sample(mail, 20) for _ in range(RUNS) if mail
                    ],
                    f"One spam 20 times, {age}": [
                        [one] * 20 for one in rng.sample(mail, min(RUNS, len(mail)))
                    ],
                }
            elif corpus.kind in ("personal", "list"):
                runs = {
                    "A person's 100 messages": [mail[n : n + 100] for n in range(0, len(mail), 100)]
                }
            else:  # the sixth copy is the first that could be stopped, and later ones add nothing
                runs = {"One honest mailing or notice, over and over": [[one] * 7 for one in mail]}
            with sets.without(corpus.name):
                for name, found in runs.items():
                    rows.setdefault(name, []).extend(map(is_stopped, found))
    print("| The account sends | Stopped |\n| --- | --- |")
    for name, flags in sorted(rows.items()):
        print(f"| {name} | {share(flags)} |")


if __name__ == "__main__":
    main()
