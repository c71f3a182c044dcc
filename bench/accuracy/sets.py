"""The sets of mail, each scored with a starter that was built without its source."""

import math
import random
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from spamd.mail.excerpt import Excerpt
from spamd.model.labels import Label
from spamd.model.starter.starter import Starter
from spamd.types import LabelledMessage, ParsedMessage
from tools.starter.build import build
from tools.starter.corpora import CORPORA, read_corpus

BY_NAME = {corpus.name: corpus for corpus in CORPORA}


class Message(NamedTuple):
    corpus: str
    number: int
    label: Label
    excerpt: Excerpt

    @property
    def parsed(self):
        return ParsedMessage(f"{self.corpus} {self.number}".encode(), self.excerpt)

    def labelled(self, label=None, **more):
        return LabelledMessage(self.parsed, label or self.label, **more)


class Sets(NamedTuple):
    corpora: Path
    starters: Path  # a folder in which they are kept

    @cache  # noqa: B019
    def read(self, name):
        mail = enumerate(read_corpus(self.corpora, BY_NAME[name]))
        return [Message(name, n, Label.SPAM if spam else Label.HAM, one) for n, (spam, one) in mail]

    def sample(self, name, label, most, half, seed=0):
        """From the earlier half, for training, or from the later, for tests."""
        mail = [one for one in self.read(name) if one.label is label]
        mail = mail[len(mail) // 2 :] if half else mail[: len(mail) // 2]
        return random.Random(seed).sample(mail, min(most, len(mail)))

    @cache  # noqa: B019
    def starter(self, source):
        if not (path := self.starters / f"without-{source}").exists():
            build(self.corpora, path, without=source)
        return Starter(path.read_bytes())

    @contextmanager
    def without(self, name):
        starter = self.starter(BY_NAME[name].source)
        with patch("spamd.model.scored_message.shipped", lambda: starter):
            yield

    def tagged(self, pipeline, mail):
        """Whether each is."""
        found = []
        for name, some in groupby(mail, lambda one: one.corpus):
            with self.without(name):
                found += [pipeline.check(one.parsed).tagged for one in some]
        return np.array(found, bool)


def share(flags):
    """With its counts, and its 95% interval by Wilson."""
    count, total = int(sum(flags)), len(flags)
    middle, half = count + 1.92, 1.96 * math.sqrt(count * (total - count) / total + 0.96)
    low, high = (100 * max(middle + sign * half, 0) / (total + 3.84) for sign in (-1, 1))
    return f"{100 * count / total:.1f}% ({count:,} of {total:,}; {low:.1f} to {high:.1f})"
