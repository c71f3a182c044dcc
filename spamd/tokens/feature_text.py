"""What a family of tokens hands to the hasher: labelled runs of text, and how to cut them."""

from enum import IntEnum

from msgspec import Struct


class Family(IntEnum):
    """Kinds of token. Each is scaled apart, so that a long text cannot drown the headers."""

    SUBJECT = 0
    ADDRESSES = 1
    HEADERS = 2
    LAYOUT = 3  # which headers there are, their order and their shapes
    RELAYS = 4
    HOSTS = 5
    LINKS = 6
    TRAITS = 7
    UNSEEN = 8
    STYLE = 9
    SENDER = 10  # the checks' signals
    # These three follow the text, and know how far into it they stand.
    WORDS = 11
    PAIRS = 12
    LETTERS = 13


class Cut(IntEnum):
    PROSE = 0  # into words and punctuation marks
    FIELDS = 1  # into words; punctuation only separates them
    SPACES = 2  # at blank space alone
    LINES = 3  # each line is one token
    LETTERS = 4  # into every run of four bytes


class FeatureText(Struct, gc=False):
    """The same word under another label is another token."""

    family: Family
    label: str
    text: bytes
    cut: Cut = Cut.FIELDS
    pairs: Family | None = None  # the family, if any, that gets each two neighbouring words
