"""The habits of whoever wrote a message, apart from what it is about and whose name is on it."""

import re
from enum import IntEnum
from typing import cast

from spamd.mail.excerpt import Excerpt
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.hashing import FAMILIES, Tokens, hash_features
from spamd.tokens.shapes import about, outline, shape

_CHARACTERS = 1200
_SEARCHED = 6000
_QUOTED = re.compile(r"(?m)^[>|].*\n?")
_QUOTED_BELOW = re.compile(r"(?m)^(?:-{3,} ?\w+ \w+ ?-{3,}|_{10,}|From: )")
_SHORT_WORD = re.compile(r"\b[^\W\d]{1,4}\b")  # in most languages, these are the function words
_MARKS = re.compile(r"[^\w\s]{1,4}")
_DIGITS = re.compile(r"\d+")
_RUNS = re.compile(rb"(?<=aa)a+|(?<=AA)A+|(?<=99)9+")
# Written by the author's mail program, and left alone by lists and forwarders.
_AUTHORS_HEADERS = frozenset(
    """
    cc content-disposition content-language content-transfer-encoding content-type date from
    importance message-id mime-version organization subject thread-index to user-agent x-mailer
    x-mimeole x-priority
    """.split()  # noqa: SIM905
)


class Habit(IntEnum):
    CLIENT = 0
    LAYOUT = 1
    PUNCTUATION = 2
    FUNCTION_WORDS = 3
    LETTERS = 4


def habits_of(excerpt: Excerpt, salt: int) -> Tokens:
    """A token's place is its `Habit`."""
    text = excerpt.text[:_SEARCHED]
    own = _QUOTED.sub("", _QUOTED_BELOW.split(text, 1)[0]).strip()
    opening = own[:_CHARACTERS]
    texts = {
        Habit.CLIENT: b"\n".join(_client(excerpt)),
        Habit.LAYOUT: "\n".join(_layout(text, own)).encode(),
        Habit.PUNCTUATION: "\n".join(_MARKS.findall(opening)).encode(),
        Habit.FUNCTION_WORDS: "\n".join(_SHORT_WORD.findall(opening)).encode(),
        Habit.LETTERS: _RUNS.sub(b"", shape(opening)),
    }
    features = [
        FeatureText(
            cast(Family, kind), kind.name, one, Cut.LETTERS if kind is Habit.LETTERS else Cut.LINES
        )
        for kind, one in texts.items()
    ]
    keys, places = hash_features(features, salt)
    return Tokens(keys, places % FAMILIES)


def _client(excerpt: Excerpt) -> list[bytes]:
    program = excerpt.header("user-agent") or excerpt.header("x-mailer")
    order = [name for name, _ in excerpt.headers if name in _AUTHORS_HEADERS and name != "cc"]
    made_up = excerpt.header("message-id").partition("@")[0]
    zone = excerpt.header("date").rpartition(":")[2][2:20]
    body = [f"{part.content_type} {part.charset}" for part in excerpt.parts[:1]]
    lines = [
        f"program {_DIGITS.sub('', program)[:20]}",
        f"version {program}",
        f"order {order}",
        f"zone {zone}",
        f"body {body}",
    ]
    return [*map(str.encode, lines), b"id %d %s" % (len(made_up) // 4, outline(made_up))]


def _layout(text: str, own: str) -> list[str]:
    lines = [line for line in own.split("\n") if line] or [""]
    quotes_first = text.startswith(">") or "\n>" in text[:200]
    return [
        f"opens {_DIGITS.sub('', lines[0])[:3]}",
        f"width {about(max(map(len, lines)))}",
        f"quotes first {quotes_first}",
        *[f"closes {line[:40]}" for line in lines[-6:] if len(line) < 25],
    ]
