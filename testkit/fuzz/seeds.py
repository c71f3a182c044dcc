"""Where the fuzzer starts for each target: sound inputs, and words to splice into them."""

import base64
import zlib

from testkit import files, letters, milter

_PAGE = (
    b"<html><head><title>t</title><style>.a,#b{display:none;color:#fff}/*c*/@media x{p{}}</style>"
    b"</head><body bgcolor=white><!-- c --><p class=a id=b style='font-size:1px;opacity:0;"
    b"position:absolute;left:-999px;color:rgb(1,2,3);background:#abc'>x&amp;&#65;&#x42;</p>"
    b'<a href="http://example.org/?a&amp;b">y<img src=i alt=z></a><font color=red size=1>w</font>'
    b"<table><tr><td hidden>v</table><script>s</script><form action=u></form></body></html>"
)
_PARTS = (
    b"Received: from a (b.example [192.0.2.7]) by mx with ESMTP id 4ABCDEF; 4 Jan 2027 09:00\n"
    b'From: =?utf-8?q?J=C3=BC?= <a@example.net>, "b" (c) <d@e>\nMessage-ID: <4ABCDEF@mx>\n'
    b"Subject: Re: [SPAM] =?iso-2022-jp?b?GyRCJCIbKEI=?=\nAuthentication-Results: mx; spf=pass\n"
    b'Content-Type: multipart/alternative; boundary="b"\n\n--b\n'
    b"Content-Type: text/plain; charset=utf-7\nContent-Transfer-Encoding: quoted-printable\n\n"
    b"a=\nb=41 http://example.org/\n--b\nContent-Type: message/rfc822\n\n"
    b"Content-Type: text/html\nContent-Transfer-Encoding: base64\n\n%s--b\n"
    b"Content-Disposition: attachment; filename*0*=utf-8''a%%20; filename*1=b\n\nx\n--b--\n"
) % base64.encodebytes(_PAGE[:120])
_FORGED = b"X-Spam-Flag: NO\r\n more\r\nSubject: a\r\nX-Pyspamd-Result: ham\r\n\r\n..dot\r\n"
_FROM = b"From a@example.org Mon Jan  4 09:00:00 2027\n"
_MBOX = (_FROM + b"Date: 4 Jan 2027 09:00 +0100\nSubject: a\n\n>From b\n\n") * 3
_ZIPPED = zlib.compress(_FORGED)

SEEDS = {
    "mime": [_PARTS, letters.ham(), letters.wrapping(letters.spam())],
    "html": [
        _PAGE,
        b"<style>p>u:not(.a),[b^=c]{display:var(--d,none)}</style><p>a<u>b</u>c<u>d</u>e",
    ],
    "attachment": [make("A text, http://example.org/") for make in files.MAKERS.values()],
    "spf": [
        b"ip4:192.0.2.8/31 ?ip6:2001:db8:1::/48 a:void.example/24//64 ~mx:void.example -all",
        b"exists:%{ir}.%{l1r+-}.%{P}.void.%{d2} ptr:other.example exp=%{h} redirect=%{v}.%{o}",
        b"x=%% include:%{s}.example a mx/8 ptr",
    ],
    "smtp": [_FORGED, letters.ham(), b'FROM:<"a b"@c> SIZE=1 RET=FULL', b"ADDR=IPV6:::1 HELO=a+20"],
    "milter": [
        milter.offer(terms) + client + milter.begin(login=login) + content + milter.END
        for terms, login in ((milter.EVERYTHING, None), (milter.VERSION_2, b"anna"))
        for client in (milter.client(), milter.client(b"::1", b"localhost", 0))
        for content in [milter.content(b"Received: a\r\nDate: b\r\n" + _FORGED)]
    ],
    "spamc": [
        *(
            b"%s SPAMC/1.5\r\nUser: a\r\nContent-length: %d\r\n\r\n%s"
            % (verb, len(_FORGED), _FORGED)
            for verb in (b"CHECK", b"PROCESS", b"HEADERS", b"SYMBOLS", b"REPORT_IFSPAM")
        ),
        b"PING SPAMC/1.2\r\n",
        b"REPORT SPAMC/1.2\n\nReturn-Path: <a@b>\n\n",
        b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + _ZIPPED,
        b"TELL SPAMC/1.5\r\nSet: local\r\nRemove: remote\r\nMessage-class: spam\r\n\r\na",
        b"VERSION\tscript\t4\t0\nenv_A=b\n-\nspam\nanna\n\n" + _FORGED,
    ],
    "mailbox": [_MBOX, _MBOX * 5, _MBOX.replace(b"\n", b"\r"), _MBOX.decode().encode("utf-16")],
}
# A regular expression is one step to the fuzzer, which so cannot find the words in it by itself.
WORDS = [
    *(b"\r\n", b"\r\n.\r\n", b"\r.\r", b"\n\n", b"\n ", b"\xef\xbb\xbf", _FROM, b"9" * 30),
    *b"""X-Spam-Flag: x-pyspamd- Subject: Received: Date: Content-Type: multipart/digest boundary=
    message/rfc822 text/html charset= base64 quoted-printable x-uuencode utf-16 iso-2022-kr hz
    gb2312 =?utf-8?b? ?= filename*= <!-- --> <![CDATA[ <style> </style> <textarea> <svg> &#xD800;
    &#1114112; &nbsp; style= rgba( hsl( 1e999 nan inf % em pt px !important font-size: height:0
    overflow:hidden visibility: text-indent: Content-length: Compress: IPv6: X-IMAP""".split(),
]


def changed(data, rng):
    for _ in range(rng.randrange(5)):
        start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        copied = data[other : other + rng.choice([4, 40, 400])]
        new = rng.choice([rng.choice(WORDS), rng.randbytes(1), b"", copied])
        data = data[:start] + new + data[start + rng.choice([0, 1, len(new), 30]) :]
    return data
