"""Properties that hold for any message."""

import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.mail.addresses import parse_addresses
from spamd.mail.identity import identify
from spamd.mail.read import read_excerpt, read_message

BORDER = b"Received: from a.test (a.test [203.0.113.9])\n\tby mx.test (Postfix) id 1A2B3C4D; x\n"
HEAD = b"From: Sales <s@a.test>\nTo: u@x.test\nSubject: Re: Offer\nMessage-ID: <1@a.test>\n"
MESSAGE = BORDER + HEAD + b"\nFrom here on,\n>From there\n" + b"long words " * 300 + b"\n"
LOCAL_HOP = b"Received: from localhost (localhost [127.0.0.1])\n\tby mx.test id 9F8E7D6C; %b\n"

FRAGMENTS = [
    *b"""Content-Type: multipart/mixed; multipart/alternative; message/rfc822 text/html; boundary=b
    --b --b-- charset= utf-7 utf-16 iso-2022-jp idna name*0*= '' %ff Content-Transfer-Encoding:
    base64 quoted-printable From: Subject: Received: from by [ ] 203.0.113.9 ::: =?utf-8?b? ?= =?
    =?utf-7?q? +2AA- = < > </ <a <p <td> </table> <style> </style> <!-- --> href= style= class= " '
    { } .a @ font-size: color: rgb( #fff 0 1e9 ; & &#x &#55296; &#1114112; ( ) \\ http:// www.
    [SPAM] \x1b$B \x1b \0 \xff \xe2\x80\x8b \xed\xa0\x80 word""".split(),
    *(b" ", b" ", b"\n", b"\n", b"\n\n", b"\n ", b"\nFrom ", b"\n--b\n", b"-----BEGIN PGP-----"),
]
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=60).map(b"".join)
openings = st.sampled_from(
    [
        b"",
        b"\n",
        b"Cc: ",
        b"Received: ",
        b"Content-Type: text/html\n\n",
        b"Content-Type: text/html\n\n<p style='",
        b"Content-Type: text/plain; charset=",
        b"Content-Transfer-Encoding: base64\n\n",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n",
    ]
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def fold_long_lines(message):
    while (folded := re.sub(rb"(?m)^(.{998})(?=.)", rb"\1\n ", message)) != message:
        message = folded
    return message


JOURNEYS = {
    "smtp": lambda m: m.replace(b"\n", b"\r\n"),
    "editor": lambda m: b"\xef\xbb\xbf\n\n" + m + b"\n\n",
    "mboxo": lambda m: (
        b"From s@a.test Sat Jan  2 10:00:00 2027\n" + m.replace(b"\nFrom ", b"\n>From ")
    ),
    "delivery": lambda m: (
        b"Return-Path: <s@a.test>\nDelivered-To: u@x.test\nX-Unheard-Of-Filter: clean\n"
        b"Received: from mx.test ([198.51.100.1]) by store.test with LMTP id 5; x\n"
        + LOCAL_HOP % b"x"
        + m
    ),
    "filters": lambda m: m.replace(
        b"From: Sales",
        b"X-Spam-Flag: YES\nX-Pyspamd: spam\nX-Rspamd-Score: 9\nX-Bogosity: Spam\nStatus: RO\n"
        b"Authentication-Results: mx.test;\n dkim=none\nX-UID: 7\nContent-Length: 9\n"
        b"X-Mozilla-Status: 0001\nX-Virus-Scanned: yes\nX-Greylist: no\nFrom: Sales",
        1,
    ),
    "tagged": lambda m: m.replace(b"Subject: Re: ", b"Subject: ***SPAM*** Re: [SPAM]\n ", 1),
    "folded": fold_long_lines,
}


@pytest.mark.parametrize("journey", JOURNEYS)
def test_journey_changes_nothing(journey):
    arrived = JOURNEYS[journey](MESSAGE)
    assert arrived != MESSAGE
    assert unstamped(arrived) == read_message(MESSAGE)


def unstamped(message):
    """A verifier's results give no token until they are found to be our own host's."""
    identity, excerpt = read_message(message)
    excerpt.auth_headers, excerpt.inner = [], []
    return identity, excerpt


@seeded
@given(openings, noise, st.sets(st.sampled_from(sorted(JOURNEYS))))
def test_no_journey_changes_any_message(opening, rest, journeys):
    message = arrived = BORDER + HEAD + b"X-End: 1\n" + opening + rest + b"\n"
    for name in ("tagged", "filters", "folded", "delivery", "mboxo", "editor", "smtp"):
        if name in journeys:
            arrived = JOURNEYS[name](arrived)
    assert unstamped(arrived) == read_message(message)


def test_fields_that_our_mta_supplied_are_left_out():
    date = b"Sat,  2 Jan 2027 10:00:00 +0000 (UTC)"
    supplied = b"Message-Id: <20270102100000.9F8E7D6C@mx.test>\nDate: %b\n" % date
    delivered = LOCAL_HOP % date + BORDER + b"From: s@a.test\n" + supplied + b"\nhello"
    assert read_message(delivered) == read_message(BORDER + b"From: s@a.test\n\nhello")


def test_a_message_id_that_sendmail_supplied_is_no_part_of_the_identity():
    hop = b"Received: from a.test ([192.0.2.7])\n\tby mx (8.17.1) with ESMTP id 704B3aXb012345; x\n"
    supplied = b"Message-Id: <202701041103.704B3aXb012345@mx.test>\n"
    assert identify(hop + supplied + b"\nhello") == identify(hop + b"\nhello")


def test_identity_does_not_need_the_border_hop():
    sent = (
        b"Received: from pc (pc [198.51.100.7]) by a.test id 0123ABCD; x\n"
        b"Message-ID: <20270102100000.0123ABCD@a.test>\n\nhello"
    )
    assert identify(BORDER + sent) == identify(sent)


@pytest.mark.parametrize("part", [b"Sales", b"u@x", b"Offer", b"<1@", b"here"])
def test_other_content_is_another_message(part):
    assert identify(MESSAGE.replace(part, part + b"2")) != identify(MESSAGE)


def test_identity_is_the_same_in_every_release():
    assert identify(MESSAGE).hex() == "cf1e06c453d57b32b0ebea593b39cc97"


def check_bounds(message):
    identity, excerpt = read_message(message)
    assert (identity, excerpt) == (identify(message), read_excerpt(message))
    assert len(excerpt.text) <= 12_000
    assert max(len(excerpt.hidden), len(excerpt.alternative)) <= 2000
    assert len(excerpt.markup) <= 3000
    assert len(excerpt.links) <= 60
    assert len(excerpt.relays) <= 12
    assert len(msgspec.msgpack.encode(excerpt)) < 200_000  # raises on a lone surrogate
    for _, value in excerpt.headers:
        assert len(value) <= 1000
        assert "\n" not in value
        assert len(parse_addresses(value)) <= len(value)


@seeded
@given(openings, noise | st.binary(max_size=200))
def test_any_input_is_read_within_bounds(opening, rest):
    check_bounds(opening + rest)


@settings(seeded, max_examples=40)
@given(openings, noise)
def test_long_input_is_read_within_bounds(opening, rest):
    check_bounds(opening + rest * (200_000 // (len(rest) + 1)))


def test_local_mail_loses_what_delivery_put_on_top():
    submitted = LOCAL_HOP % b"x" + HEAD + b"X-Mailer: cron\n\nhello"
    excerpt = read_excerpt(JOURNEYS["delivery"](submitted))
    assert excerpt == read_excerpt(submitted)
    assert (excerpt.header("x-mailer"), excerpt.relays) == ("cron", [])
