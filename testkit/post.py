"""Mail on several subjects, from several senders, and a filter in memory to give it to."""

import random
from pathlib import Path

from spamd.config import Settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit import letters

_NEWS = (
    "walking boots tents autumn range members evening talk maps rucksack waterproof trail hills "
    "shop opening season club outing route weather compass summit valley stove"
)


def written(sender, subject, text, number=0, headers=""):
    return (
        f"From: {sender}\r\nTo: office@example.org\r\nSubject: {subject}\r\n{headers}"
        f"Date: Mon, 4 Jan 2027 09:00:00 +0000\r\nMessage-ID: <{number}@example.net>\r\n\r\n"
        f"{text}\r\n"
    ).encode()


def prose(words, seed, count=60):
    return " ".join(random.Random(seed).choices(words.split(), k=count))


def newsletter(number):
    """Each issue has its own text."""
    text = prose(_NEWS, number)
    return written("Hill Club <news@hills.example>", text[:30], text, number)


def founding(count=30, user=""):
    return [
        lesson
        for number in range(count)
        for lesson in (
            LabelledMessage(letters.ham(number), Label.HAM, user),
            LabelledMessage(letters.spam(number), Label.SPAM, user),
        )
    ]


def in_memory(lessons=(), **settings):
    pipeline = Pipeline(Settings(database=Path("/nonexistent/mail.db"), **settings), in_memory=True)
    pipeline.trainer.add_labels(lessons)
    return pipeline


def tagged(pipeline, message, user=""):
    return pipeline.check(message, user).tagged
