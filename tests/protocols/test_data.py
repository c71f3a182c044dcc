import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.delivery.data import DataDecoder, DataEncoder
from testkit.talk import stuffed

awkward = st.lists(st.sampled_from([b"\r\n", b"\r", b"\n", b".", b"a", b"\0"])).map(b"".join)
sizes = st.integers(1, 9)
seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def crlf(text):
    return re.sub(rb"\r?\n", b"\r\n", text)


def encode(message, size=1000):
    encoder = DataEncoder()
    return b"".join(map(encoder.feed, pieces(message, size))) + encoder.finish()


@seeded
@given(awkward, sizes)
def test_any_split_gives_the_message_and_leaves_what_follows(text, size):
    decoder, message, waiting = DataDecoder(), b"", pieces(stuffed(text + b"\r\n") + b"QUIT", size)
    while decoder.rest is None:
        message += decoder.feed(waiting.pop(0))
    assert message == crlf(text + b"\r\n")
    assert decoder.rest + b"".join(waiting) == b"QUIT"


@seeded
@given(awkward, sizes)
def test_no_server_can_find_an_early_end(text, size):
    message = crlf(text + b"\r\n")
    wire = encode(message, size)
    assert wire == encode(message)
    assert re.split(rb"\r\n|\r|\n", wire).count(b".") == 1
    assert wire.endswith(b"\r\n.\r\n")
    if b"\r.\r" not in message:
        assert DataDecoder().feed(wire) == message


@pytest.mark.parametrize("size", [1, 3])
def test_an_empty_message(size):
    decoder = DataDecoder()
    assert b"".join(map(decoder.feed, pieces(b".\r\n", size))) == b""
    assert decoder.rest == b""
