"""The mail that the speed benchmark learns and scores."""

import base64
import random
import re
from collections.abc import Iterable
from itertools import cycle, islice
from typing import NamedTuple

from spamd.evaluation.index import read_index
from spamd.mail.headers import skip_preamble
from spamd.model.labels import Label

_FEWEST_SCORED = 1000  # or the clock's ticks would show
_NEW_WORDS = 0.25
_LONG_WORD = re.compile(rb"(?<= )[a-z]{5,}(?= )")


class Sample(NamedTuple):
    name: str
    lessons: Iterable[tuple[Label, bytes]]
    messages: list[bytes]

    @property
    def warm_up(self):
        """Mail that is not timed afterwards."""
        return [message for _, message in self.lessons]

    @property
    def kilobytes(self):
        return sum(map(len, self.messages)) / len(self.messages) / 1000


def sample_of(index, most):
    entries = read_index(index)
    count = min(most, len(entries))
    entries = [entries[step * len(entries) // count] for step in range(count)]
    mail = [(label, _on_the_wire(path.read_bytes())) for label, path in entries]
    scored = islice(cycle(mail[1::2]), max(count // 2, min(most, _FEWEST_SCORED)))
    messages = [_numbered(message, number) for number, (_, message) in enumerate(scored)]
    return Sample(entries[0][1].parents[1].name, mail[::2], messages)


def attachments(sample, size, count=8):
    """A few lines of text with one large file each."""

    def letter(number):
        file = base64.encodebytes(random.Random(number).randbytes(size * 57 // 78))
        return _on_the_wire(
            b"From: a@example.net\nTo: b@example.org\nSubject: scan %d\nMIME-Version: 1.0\n"
            b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\n%b\n--b\n"
            b"Content-Type: application/pdf; name=scan.pdf\nContent-Transfer-Encoding: base64\n\n"
            b"%b--b--\n" % (number, sample.messages[number][-1500:], file)
        )

    lessons = [(label, letter(count + number)) for number, label in enumerate([*Label] * 4)]
    return Sample("attachments", lessons, list(map(letter, range(count))))


def grown(sample, size):
    """Its lessons over and over, with new words in each, as no public corpus is so large."""
    rng = random.Random(0)

    def renew(word):
        return word[0] + b"%x" % rng.getrandbits(20) if rng.random() < _NEW_WORDS else word[0]

    lessons = (
        (label, _numbered(_LONG_WORD.sub(renew, message[:20_000]), -number - 1))
        for number, (label, message) in enumerate(islice(cycle(sample.lessons), size))
    )
    return sample._replace(lessons=lessons)


def _numbered(message, number):
    """So that a message that is used again is a new one to every filter."""
    return message.replace(b"\r\n\r\n", b"\r\n\r\nn%d\r\n" % number, 1)


def _on_the_wire(message):
    message = message.replace(b"\r", b"")
    return message[skip_preamble(message) :].rstrip(b"\n").replace(b"\n", b"\r\n") + b"\r\n"
