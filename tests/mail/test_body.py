from base64 import b64encode, encodebytes

import pytest

from spamd.mail.excerpt import Link
from spamd.mail.read import read_excerpt

PLAIN = b"Content-Type: text/plain\n\n"
HTML = b"Content-Type: text/html\n\n"
NOISE = encodebytes(bytes(range(256)) * 2)


def multipart(subtype, *parts, boundary=b"b"):
    head = b"Content-Type: multipart/%b; boundary=%b\n\n" % (subtype, boundary)
    return head + b"".join(b"--%b\n%b\n" % (boundary, p) for p in parts) + b"--%b--\n" % boundary


def test_reader_sees_the_html_of_alternatives():
    related = multipart(b"related", HTML + b"<p>rich</p>", boundary=b"b2")
    choice = multipart(b"alternative", PLAIN + b"twin", related, boundary=b"b1")
    excerpt = read_excerpt(multipart(b"mixed", choice, PLAIN + b"footer"))
    assert (excerpt.text, excerpt.alternative) == ("rich\nfooter", "twin")
    assert len(excerpt.parts) == 6
    assert excerpt.flaws == []


def test_one_picture_leaves_the_text_empty():
    message = multipart(b"alternative", PLAIN + b"twin", HTML + b"<img src=cid:1>")
    excerpt = read_excerpt(message)
    assert (excerpt.text, excerpt.links) == ("", [Link("cid:1", image=True)])


def test_text_after_a_large_attachment_is_read():
    attachment = (
        b"Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n"
        b"Content-Disposition: attachment;\n filename*0*=utf-8''caf%C3;\n filename*1*=%A9.pdf\n\n"
    )
    message = multipart(b"mixed", attachment + encodebytes(bytes(4_000_000)), PLAIN + b"after")
    excerpt = read_excerpt(message)
    assert (excerpt.text, excerpt.parts[1].filename) == ("after", "café.pdf")
    assert excerpt.parts[1].size == pytest.approx(4_000_000, abs=5)


def test_attached_text_is_not_read():
    attachment = b"Content-Disposition: attachment; filename=log.txt\n\nsecret"
    assert read_excerpt(multipart(b"mixed", PLAIN + b"see log", attachment)).text == "see log"


@pytest.mark.parametrize("encoding", [b"7bit", b"base64"])
def test_enclosed_message_is_read(encoding):
    inner = b"Subject: inner\n" + HTML + b"<i>forwarded</i>"
    head = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: %b\n\n" % encoding
    message = multipart(b"mixed", head + (b64encode(inner) if encoding == b"base64" else inner))
    assert read_excerpt(message).text == "forwarded"


@pytest.mark.parametrize(
    ("encoding", "body", "text"),
    [
        (b"base64", b"aGVsbG8", "hello"),
        (b"BASE64 ", b"aGV!sb\nG8=", "hello"),
        (b"base64", b"aGU=\nbGxv", "hello"),
        (b"base64", b"aGVsbG8K\n\n-- \nlist footer", "hello\n--\nlist footer"),
        (b"base64", b"a b c d e f g h i j k l", "a b c d e f g h i j k l"),
        (b"quoted-printable", b"hel= \nlo =ZZ caf=c3=a9=", "hello =ZZ café"),
        (b"unheard-of", b"hello", "hello"),
    ],
)
def test_broken_encodings_are_recovered(encoding, body, text):
    assert read_excerpt(b"Content-Transfer-Encoding: " + encoding + b"\n\n" + body).text == text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "镕你好"),
        ("Shift_JIS", "cp932", "①日本"),
        ("ISO-2022-JP", "iso2022_jp", "日本"),
        ("big5", "big5", "中文"),
        ("cp1251", "cp1251", "привет"),
        ("us-ascii", "utf-8", "café"),
        ("punycode", "ascii", "as-it-is"),
    ],
)
def test_charsets(label, codec, text):
    message = f'Content-Type: text/plain; charset="{label}"\n\n{text}'.encode(codec)
    assert read_excerpt(message).text == text


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        (b"hello", "no-boundary"),
        (b"--other\n" + PLAIN + b"hello\n--other--", "wrong-boundary"),
        (b"--b\n" + PLAIN + b"hello", "unclosed-multipart"),
    ],
)
def test_broken_boundaries_are_recovered(body, flaw):
    excerpt = read_excerpt(b"Content-Type: multipart/mixed; boundary=b\n\n" + body)
    assert (excerpt.text, excerpt.flaws) == ("hello", [flaw])


@pytest.mark.parametrize("empty", [b"", PLAIN])
def test_empty_parts_do_not_push_the_message_out(empty):
    message = multipart(b"mixed", *[empty] * 3000, PLAIN + b"the offer")
    assert read_excerpt(message).text == "the offer"


def test_nesting_does_not_hide_the_message():
    level = b"Content-Type: multipart/mixed; boundary=%d.\n\n--%d.\n"
    message = b"".join(level % (n, n) for n in range(400)) + PLAIN + b"the offer"
    assert read_excerpt(message).text == "the offer"


@pytest.mark.parametrize("padding", ["\n", " \t", "\u200b\xa0", "\u2800", "\u034f \xad\n"])
def test_blank_space_does_not_push_the_message_out(padding):
    message = f"Subject: s\n\nDear {padding * 100_000} reader".encode()
    assert read_excerpt(message).text.split() == ["Dear", "reader"]


def test_invisible_letters_inside_a_word_stay_and_are_noted():
    excerpt = read_excerpt("Subject: s\n\npi\u200b\u200blls\u200b now".encode())
    assert (excerpt.text, excerpt.flaws) == ("pi\u200blls now", ["invisible-letters"])


ARMOUR = b"-----BEGIN PGP MESSAGE-----\nVersion: 2\n\n%b=abcd\n-----END PGP MESSAGE-----\n" % NOISE


@pytest.mark.parametrize(
    "message",
    [
        PLAIN + b"before\n" + ARMOUR + b"after",
        HTML + b"before<br>" + ARMOUR.replace(b"\n", b"<br>\n") + b"after",
        HTML + b"before<pre>" + ARMOUR + b"</pre>after",
        PLAIN + b"before\n" + NOISE + b"after",
        PLAIN + b"before\n" + NOISE.replace(b"\n", b"") + b"\nafter",
        PLAIN + b"before\n" + (b"M" + b"#5;(" * 15 + b"\n") * 3 + b"#86)C\n`\nend\nafter",
    ],
)
def test_ciphertext_gives_no_text(message):
    assert read_excerpt(message).text == "before\nafter"


def test_encrypted_parts_give_no_text():
    control = b"Content-Type: application/pgp-encrypted\n\nVersion: 1"
    pgp = multipart(b"encrypted", control, b"Content-Type: application/octet-stream\n\n" + ARMOUR)
    smime = b"Content-Type: application/pkcs7-mime\n\n" + NOISE
    assert read_excerpt(pgp).text == read_excerpt(smime).text == ""


def test_armour_does_not_hide_words():
    message = PLAIN + b"-----BEGIN PGP MESSAGE-----\nbuy\ncheap\npills\n-----END PGP MESSAGE-----"
    assert "buy\ncheap\npills" in read_excerpt(message).text


def test_links_in_plain_text():
    excerpt = read_excerpt(
        PLAIN + b"See <HTTPS://a.test/x?y=1>, (http://www.b.test) or www.c.test."
    )
    targets = [link.target for link in excerpt.links]
    assert targets == ["HTTPS://a.test/x?y=1", "http://www.b.test", "http://www.c.test"]


@pytest.mark.parametrize("line", [b"A" * 60, b"M" + b"!" * 60])
def test_a_blob_whose_last_line_is_spoilt_loses_the_others(line):
    """So that it is not tried again from every line."""
    excerpt = read_excerpt(b"Subject: a\n\nHello\n" + (line + b"\n") * 300 + line + b"?x")
    assert excerpt.text == f"Hello\n{line.decode()}?x"
