"""Good mail and spam that share all their words, and differ only in how often they use them."""

import random
import string

from spamd.evaluation.streams import Example
from spamd.model.labels import Label
from spamd.types import parsed
from testkit.post import written

_rng = random.Random(0)
_WORDS = ["".join(_rng.choices(string.ascii_lowercase, k=6)) for _ in range(1500)]
_USUAL = [1 / (rank + 5) for rank in range(len(_WORDS))]
# Each class has several subjects, some common and some rare.
_SUBJECTS = {label: [_rng.sample(_WORDS, 40) for _ in range(8)] for label in Label}


def message(label, number):
    rng = random.Random(f"{label}{number}")
    [subject] = rng.choices(_SUBJECTS[label], [1 / n for n in range(1, 9)])
    words = rng.choices(_WORDS, _USUAL, k=60) + rng.choices(subject, k=rng.randint(6, 24))
    rng.shuffle(words)
    return written(f"{words[0]}@example.net", " ".join(words[1:5]), " ".join(words[5:]), number)


def stream(count):
    rng = random.Random(1)
    labels = [Label.SPAM if rng.random() < 0.35 else Label.HAM for _ in range(count)]
    return [Example(str(n), label, parsed(message(label, n))) for n, label in enumerate(labels)]
