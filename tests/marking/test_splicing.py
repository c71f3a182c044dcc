import email
import email.policy
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.marking.splicing import Marker

FORGED = ("x-spam-flag", "x-spam-status", "x-spam-level", "x-pyspamd-")
FIELDS = [("X-Ours", "1")]
OURS = b"X-Ours: 1\r\n"


def mark(message, tag=""):
    return Marker(FIELDS, tag, FORGED).feed(message, last=True)


@pytest.mark.parametrize(
    "forged",
    [
        b"X-Spam-Flag: NO\r\n",
        b"x-spam-STATUS:No,\r\n\tscore=-9\r\n \r\n more\r\n",
        b"X-Spam-Level \t: \n",
        b"X-Spam-Flag" + b" " * 50_000 + b": NO\r\n",
        b"X-Spam-Flag\r\n : NO\r\n",
        b"X-Pyspamd-Result: ham\r\nX-Pyspamd-Other: 1\r\n",
        b"X-Spam-Flag: NO\rX-Spam-Flag: NO\r\n",
        b"X-Spam-Flag: NO\r\n\rthe rest of it\r\n",
    ],
    ids=range(8),
)
def test_forgeries_go_and_nothing_else(forged):
    before, after = (
        b"To: a\r\n",
        b"X-Spam-Flagged: 1\r\nA: X-Spam-Flag: 1\r\n\r\nX-Spam-Flag: 1\r\n",
    )
    assert mark(before + forged + after) == OURS + before + after
    assert mark(before + forged) == OURS + before
    assert mark(b"X-Spam-Flag: 1\r\n" + forged + after) == OURS + after


@pytest.mark.parametrize(
    ("message", "marked"),
    [
        (b"", OURS),
        (b"\r\nX-Spam-Flag: 1\r\n", OURS + b"\r\nX-Spam-Flag: 1\r\n"),
        (b" YES\r\nTo: a\r\n", OURS + b"\r\n YES\r\nTo: a\r\n"),
        (b"Dear all: hello\r\n", OURS + b"\r\nDear all: hello\r\n"),
        (b"To: a\nX-Spam-Flag: 1\n\nb\n", b"X-Ours: 1\nTo: a\n\nb\n"),
        (b"To: a\rX-Spam-Flag: 1\r\nB: c\r\n", OURS + b"To: a\r\nB: c\r\n"),
        (b"To: a\rX-Spam-Flag: 1\rB: c\r\rd", OURS + b"To: a\rB: c\r\rd"),
        (b"To: a\r\nstray\r\nX-Spam-Flag: 1\r\n", OURS + b"To: a\r\nstray\r\n"),
        (b"From a Mon\r\nTo: a\r\n", b"From a Mon\r\n" + OURS + b"To: a\r\n"),
        (b"From : a\r\n", OURS + b"From : a\r\n"),
    ],
)
def test_odd_shapes(message, marked):
    assert mark(message) == marked


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        (b"Subject: offer\r\n", "[SPAM] offer"),
        (b"SUBJECT:=?utf-8?b?Y2Fmw6k=?=\r\n", "[SPAM] café"),
        (b"Subject:\r\n =?utf-8?q?caf=C3=A9?=\r\n", "[SPAM] café"),
        (b"Subject: [SPAM] offer\r\n", "[SPAM] offer"),
        (b"Subject:\r\n", "[SPAM]"),
        (b"To: a\r\n", "[SPAM]"),
        (b"Subject: " + b"x" * 989 + b"\r\n", "[SPAM] " + "x" * 989),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("body", [b"", b"\r\nSubject: quoted\r\n"])
def test_a_tagged_subject_stays_readable(header, subject, body):
    marked = mark(header + body, "[SPAM]")
    assert email.message_from_bytes(marked, policy=email.policy.default).get_all("subject") == [
        subject
    ]
    assert marked.endswith(b"\r\n" + body)
    assert max(map(len, marked.splitlines())) <= 998


@pytest.mark.parametrize("stray", [b"not a header", b"caf\xe9: 1", b": 1", b"From a Mon"])
def test_a_subject_line_after_a_stray_line_is_body_and_stays_as_it_is(stray):
    body = stray + b"\r\nSubject: quoted\r\n\r\ntext\r\n"
    assert mark(b"To: a\r\n" + body, "[SPAM]") == OURS + b"To: a\r\nSubject: [SPAM]\r\n" + body
    assert mark(b"Subject: a\r\n" + body, "[SPAM]") == OURS + b"Subject: [SPAM] a\r\n" + body


ATOMS = [
    b"\r\n",
    b"\n",
    b"\r",
    b" ",
    b"A: b",
    b"X-Spam-Flag:",
    b"Subject:",
    b"x" * 1990,
    b"y" * 3983,
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(ATOMS), min_size=5, max_size=30).map(b"".join),
    st.sampled_from([1, 7, 1000, 5000]),
    st.sampled_from(["", "[SPAM]"]),
)
def test_any_split_gives_the_same_bytes_and_no_forgery(rest, size, tag):
    first, rest = b"To: a\r\n", rest + b"z" * 10
    size = max(size, len(rest) // 100)
    marker = Marker(FIELDS, tag, FORGED)
    pieces = [first, *(rest[start : start + size] for start in range(0, len(rest), size))]
    marked = b"".join(map(marker.feed, pieces)) + marker.feed(b"", last=True)
    assert marked == mark(first + rest, tag)
    assert not re.search(rb"[\r\n]X-Spam-Flag", re.split(rb"\n\r?\n", marked)[0])
    if not tag and b"X-Spam-Flag" not in rest:
        assert marked == OURS + first + rest


def test_a_cut_after_an_mbox_line_does_not_turn_the_body_into_a_header():
    marker = Marker([("Ours", "1")], "", ())
    marked = marker.feed(b"From a\n") + marker.feed(b"text\n", last=True)
    assert marked == b"From a\nOurs: 1\n\ntext\n"
