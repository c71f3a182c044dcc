import zlib

import pytest

from spamd.protocols.spamc import requests
from spamd.protocols.spamc.requests import Failure, RequestReader

MESSAGE = b"Subject: hello\r\n\r\nGood morning.\r\n"
PACKED = zlib.compress(MESSAGE)


def read(data, size):
    reader = RequestReader()
    for start in range(0, len(data), size):
        if request := reader.feed(data[start : start + size]):
            return request
    return reader.end()


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
@pytest.mark.parametrize(
    "data",
    [
        b"CHECK SPAMC/1.5\r\nUser: anna\r\nContent-length: 33\r\n\r\n" + MESSAGE + b"extra",
        b"CHECK SPAMC/1.2\nUSER:anna\nX-New: 1\n\n" + MESSAGE,
        b"CHECK SPAMC/1.5\r\nUser: anna\r\nCompress: zlib\r\n\r\n" + PACKED,
        b"VERSION\tscript\t4\t0\nenv_HOME=/home/anna\n-\nham\nanna\n\n" + MESSAGE,
    ],
    ids=["length", "to the end", "compressed", "Dovecot"],
)
def test_how_the_bytes_are_cut_makes_no_difference(data, size):
    request = read(data, size)
    assert (request.headers["user"], request.head) == ("anna", MESSAGE)


def test_inflating_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(requests, "READ_LIMIT", 1000)
    monkeypatch.setattr(requests, "SIZE_LIMIT", 500_000)
    with pytest.raises(Failure, match="is over"):
        read(b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(bytes(10**6)), 10**6)
