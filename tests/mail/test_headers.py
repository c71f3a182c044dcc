import pytest

from spamd.mail.addresses import parse_addresses
from spamd.mail.excerpt import Relay
from spamd.mail.read import read_excerpt
from spamd.mail.relays import is_border, parse_relay
from spamd.mail.subjects import is_subject_tag, strip_subject_tags


def header(name, value):
    return read_excerpt(name.encode() + b": " + value + b"\n\nbody\n").header(name)


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (b"=?utf-8?q?caf=C3?=\n =?UTF-8?Q?=A9_noir?=", "café noir"),
        (b"=?utf-8?b?Y2Fmww?= =?utf-8?b?qQ==?=", "café"),
        (b"a =?iso-8859-1?q?=80?= b", "a € b"),
        (b"=?ks_c_5601-1987?b?vsiz5w==?=", "안녕"),
        (b"=?utf-8*en?q?hi?=", "hi"),
        (b"=?idna?q?plain?=", "plain"),
        (b"=?utf-7?q?+2AA-?=", "?"),
        (b"=?utf-8?q?one=0D=0ABcc:_two?=", "one Bcc: two"),
        ("café".encode(), "café"),
        (b"caf\xe9", "café"),
        (b"\x1b$B$3$s\x1b(B", "こん"),
        (b"far" + b" " * 900 + b"\n" + b"\t" * 900 + b"apart", "far apart"),
        (b"=?utf-8?q??=\n " * 500 + b"late", "late"),
    ],
)
def test_subject_is_decoded(raw, shown):
    assert header("subject", raw) == shown


def test_raw_header_takes_the_charset_of_the_body():
    message = "Subject: привет\nContent-Type: text/plain; charset=koi8-r\n\nx".encode("koi8-r")
    assert read_excerpt(message).header("subject") == "привет"


@pytest.mark.parametrize(
    ("raw", "mailboxes"),
    [
        (b"a@example.com", [("", "a@example.com")]),
        (b'"Desk, Help" <a@x.test>, b@x.test', [("Desk, Help", "a@x.test"), ("", "b@x.test")]),
        (b"Desk, Help <a@x.test>", [("Desk, Help", "a@x.test")]),
        (b"a@x.test (Help (24h) desk)", [("Help (24h) desk", "a@x.test")]),
        (b"Team: a@x.test, b@x.test;", [("", "a@x.test"), ("", "b@x.test")]),
        (b"undisclosed-recipients:;", []),
        (b'"odd one"@x.test', [("", '"odd one"@x.test')]),
        (b"Sales <a@x.test", [("Sales", "a@x.test")]),
        (b"<a(note)@x.test>", [("", "a@x.test")]),
        (b"<@relay.test:a@x.test>", [("", "a@x.test")]),
        (b"boss@x.test <a@y.test>", [("boss@x.test", "a@y.test")]),
        (b"=?utf-8?q?=3Cboss@x.test=3E=2C?= <a@y.test>", [("<boss@x.test>,", "a@y.test")]),
        (b'"=?utf-8?q?=22_=3Cboss@x.test=3E?=" <a@y.test>', [('" <boss@x.test>', "a@y.test")]),
        (b"a@y.test (=?utf-8?q?=29_=3Cboss@x.test=3E?=)", [(") <boss@x.test>", "a@y.test")]),
        (b"=?utf-8?q?boss@x.test?=", [("boss@x.test", "")]),
        (b"long\n " * 400 + b"<a@y.test>", [(("long " * 40).strip(), "a@y.test")]),
    ],
)
def test_addresses_cannot_be_forged_by_names(raw, mailboxes):
    assert parse_addresses(header("from", raw)) == mailboxes


@pytest.mark.parametrize(
    "tag", ["[SPAM]", "***SPAM***", "*** Spam ***", "{Spam?}", "[Possible junk 7.1]", "(spam)"]
)
def test_filter_tags_are_stripped(tag):
    assert is_subject_tag(tag)
    assert strip_subject_tags(f"{tag} Re: [club] {tag} Lunch") == "Re: [club] Lunch"


@pytest.mark.parametrize(
    "tag", ["[spamassassin-talk]", "[club]", "SPAM", "[SPAM] x", "", "[\nspam]"]
)
def test_other_text_is_not_a_tag(tag):
    assert not is_subject_tag(tag)


def test_words_about_spam_stay():
    assert strip_subject_tags("Why is this [spam]?") == "Why is this [spam]?"


@pytest.mark.parametrize(
    ("value", "source", "border"),
    [
        ("from a.test (b.test [203.0.113.9]) by mx", ("a.test", "b.test", "203.0.113.9"), True),
        ("from [10.0.0.1] (unknown [203.0.113.9]) by mx", ("[10.0.0.1]", "", "203.0.113.9"), True),
        ("from by (unknown [203.0.113.9]) by mx", ("by", "", "203.0.113.9"), True),
        (
            "from b.test ([203.0.113.9] helo=a.test) by mx",
            ("a.test", "b.test", "203.0.113.9"),
            True,
        ),
        ("from [203.0.113.9] (helo=[10.0.0.1]) by mx", ("[10.0.0.1]", "", "203.0.113.9"), True),
        ("from unknown (HELO a) (203.0.113.9) by mx", ("a", "", "203.0.113.9"), True),
        ("from a (b [IPv6:2001:db8::1]) by mx", ("a", "b", "2001:db8::1"), True),
        ("from a (b [IPv6:::1]) by mx", ("a", "b", "::1"), False),
        ("from a (b [172.20.0.3]) by mx", ("a", "b", "172.20.0.3"), False),
        ("from a ([203.0.113.9]) by mx with LMTP id 1", ("a", "", "203.0.113.9"), False),
        ("by mx (Postfix, from userid 0) id 1", ("", "", ""), False),
    ],
)
def test_relays(value, source, border):
    relay = parse_relay(value)
    assert (relay.helo, relay.name, relay.address) == source
    assert is_border(relay) == border


def test_hops_below_the_border_keep_their_host():
    excerpt = read_excerpt(
        b"Received: from localhost ([127.0.0.1]) by mx.test\n"
        b"Received: from a (b [203.0.113.9])\n\tby mx.test (Postfix) with ESMTP id 1; date\n"
        b"Received: from pc ([10.0.0.2]) by a with ESMTPA id 2 for <u@x.test>; date\n\nx"
    )
    assert excerpt.relays == [
        Relay("a", "b", "203.0.113.9"),
        Relay("pc", "", "10.0.0.2", "a with esmtpa"),
    ]


@pytest.mark.parametrize("count", [100, 2000, 40_000])
def test_junk_headers_do_not_push_the_message_out(count):
    rest = b"Subject: the\n offer\nContent-Type: text/html\n\n<b>buy</b>"
    excerpt = read_excerpt(b"X-Junk: a\n" * count + rest)
    assert (excerpt.header("subject"), excerpt.text) == ("the offer", "buy")
