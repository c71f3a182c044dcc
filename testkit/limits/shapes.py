"""Messages that each strain one part of the reader, at any size. All begin as plain spam."""

import base64
from functools import reduce

from PIL import Image

from testkit import files
from testkit.letters import spam

_HEADERS, _, _TEXT = spam().partition(b"\r\n\r\n")
_HTML = b"Content-Type: text/html\r\n"


def _message(headers=b"", body=b""):
    return b"%s\r\n%s\r\n%s%s\r\n" % (_HEADERS, headers, _TEXT, body)


def _repeat(unit, size):
    return unit * (size // len(unit))


def _numbered(unit, size):
    """Each # in the unit becomes its number."""
    count = size // len(unit.replace(b"#", b"000000"))
    return b"".join(unit.replace(b"#", b"%06d" % number) for number in range(count))


def _multipart(rest):
    top = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\n"
    return b"%s\r\n%s%s%s\r\n--b--\r\n" % (_HEADERS, top, _TEXT, rest)


def _attached(make):
    """A file that is made to ten times a limit, whatever the message's size."""

    def shape(size):
        headers = b"--b\r\nContent-Type: application/x\r\nContent-Transfer-Encoding: base64\r\n\r\n"
        return _multipart(headers + base64.encodebytes(make()).replace(b"\n", b"\r\n"))

    return shape


def _header(name, unit):
    return lambda size: _message(b"%s%s\r\n" % (name, _repeat(unit, size)))


def _text(unit, headers=b"", start=b""):
    return lambda size: _message(headers, start + _numbered(unit, size))


def _run_of(unit, headers=b"", start=b""):
    return lambda size: _message(headers, start + _repeat(unit, size))


SHAPES = {
    "words": _text(b"casino# bonus prize\r\n"),
    "one line": _run_of(b"a"),
    "empty lines": _run_of(b"\r\n"),
    "dots": _run_of(b".\r\n"),
    "bare CRs": _run_of(b"a\r"),
    "links": _text(b"http://#.example/ "),
    "invisible letters": _run_of("a\u200b\u0301".encode()),
    "soft breaks": _run_of(b"=41=\r\n", b"Content-Transfer-Encoding: quoted-printable\r\n"),
    "attachment": lambda size: _multipart(
        b"--b\r\nContent-Type: application/zip\r\nContent-Transfer-Encoding: base64\r\n\r\n"
        + _repeat(base64.b64encode(bytes(range(57))) + b"\r\n", size)
    ),
    "headers": lambda size: _message(_numbered(b"X-#: a\r\n", size)),
    "relays": lambda size: _message(_numbered(b"Received: from a ([10.0.0.1]) by #\r\n", size)),
    "forgeries": lambda size: _message(_repeat(b"X-Spam-Flag: NO\r\n", size)),
    "long header": _header(b"X-Long: ", b"a"),
    "folded header": _header(b"X-Long: a", b"\r\n a"),
    "encoded words": _header(b"Reply-To: ", b"=?utf-8?q?a?= =?"),
    "address comments": _header(b"Cc: ", b"(a:"),
    "parameters": _header(b'Content-Type: text/plain; a="', b";"),
    "parts": lambda size: _multipart(_repeat(b"--b\r\n\r\nbonus\r\n", size)),
    "nested parts": lambda size: _multipart(
        b"--b\r\n" + _numbered(b"Content-Type: multipart/mixed; boundary=#\r\n\r\n--#\r\n", size)
    ),
    "nested messages": lambda size: _multipart(
        b"--b\r\n" + _repeat(b"Content-Type: message/rfc822\r\n\r\n", size)
    ),
    "nested tags": _run_of(b"<div>", _HTML),
    "open tags": _run_of(b"<a ", _HTML),
    "open comments": _run_of(b"<!--", _HTML),
    "attributes": _text(b"a#=b ", _HTML, b"<p "),
    "styles": _text(b"<p style='color:rgb(#,1,1)'>", _HTML),
    "style rules": _text(b".a#{color:red}", _HTML, b"<style>"),
    "selectors": _text(b"p i b#{display:none}", _HTML, b"<p>a<i>b<b>c</b>d<b>e</b>f<style>"),
    "absent classes": _text(
        b'<b title="%s#">x </b>' % (b"a" * 300),
        _HTML,
        b"<style>%s</style>" % _numbered(b"a .aa#,a .aaa#,a .aaaa#{display:none}", 90_000) * 3,
    ),
    "style variables": _text(
        b"<b class=a id=#>x </b>",
        _HTML,
        b"<style>%s</style>" % _numbered(b".a{--#:1;--a#:1}", 26_000),
    ),
    "long classes": _text(
        b'<b class="%s#">x </b>' % (b"a " * 1900),
        _HTML,
        b"<i style=color:var(--a)>x</i><style>%s</style>" % ((b".a" * 99 + b"{top:0}") * 200),
    ),
    "media queries": _text(b'<style media="all{%s#"></style>' % (b"@media a,a{}" * 20_000), _HTML),
    "entities in links": _text(b'<a href="%s"></a>' % (b"&lt;" * 490 + b"#"), _HTML),
    "unfinished blob": lambda size: _message(
        body=_repeat(b"\r\n" + b"A" * 60, min(size, 2_000_000)) + b"!"
    ),
    "zip bomb": _attached(lambda: files.zipped({"a.txt": bytes(80 << 20)})),
    "zip of many": _attached(lambda: files.zipped({f"{n}.txt": b"a" for n in range(20_000)})),
    "nested zips": _attached(lambda: reduce(lambda a, _: files.zipped({"a": a}), range(20), b"")),
    "tar bomb": _attached(lambda: files.tarred({"a": bytes(80 << 20), "b": b""})),
    "long document": _attached(lambda: files.docx("casino bonus\n" * 250_000)),
    "long PDF": _attached(lambda: files.pdf("casino bonus\n" * 2500, pages=30)),
    "PDF bomb": _attached(lambda: files.pdf("", drawing=b"0 0 9 9 re f " * 20_000_000)),
    "huge image": _attached(lambda: files.picture(Image.new("1", (16_000, 16_000)))),
    "attachments": lambda size: _multipart(
        _numbered(b"--b\r\nContent-Type: application/x; name=#.txt\r\n\r\nbonus #\r\n", size)
    ),
    "entities": _run_of(b"&#x41;&amp", _HTML),
}
