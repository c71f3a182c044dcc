"""Generated mail, as much as a test needs, and reading the marks on what arrives."""

import random
import re

_HAM = (
    "agenda budget meeting minutes draft review thursday garden choir rehearsal invoice patch "
    "release notes library lunch timetable rota committee thanks attached question kitchen train"
)
_SPAM = (
    "winner lottery jackpot casino bonus pills cheap bitcoin million claim prize urgent free "
    "guaranteed offer unsubscribe discount replica loan approved cash click exclusive rich wire"
)
_OURS = re.compile(
    rb"\A(?:X-(?:Spam-(?:Flag|Status|Level)|Pyspamd-Reason): .*\r\n)+X-Pyspamd-Result: .*\r\n"
)
_MARKS = re.compile(rb"(?m)^(?:X-Spam-(?:Flag|Status|Level)|X-Pyspamd-Re(?:sult|ason)):.*\n")
_TRACE = re.compile(rb"\A(?:Received: .*\r\n(?:\t.*\r\n)*)*")


def _letter(kind, words, sender, number):
    chance = random.Random(f"{kind}{number}")
    lines = [" ".join(chance.choices(words.split(), k=8)) for _ in range(6)]
    return (
        f"From: {sender}\r\nTo: office@example.org\r\nSubject: {lines[0]}\r\n"
        f"Date: Mon, 4 Jan 2027 09:00:00 +0000\r\nMessage-ID: <{number}.{kind}@example.net>\r\n\r\n"
        + "".join(f"{line}\r\n" for line in lines[1:])
    ).encode()


def ham(number=0):
    return _letter("a", _HAM, "secretary@example.net", number)


def spam(number=0):
    return _letter("b", _SPAM, "prizes@example.com", number)


def unmarked(delivered):
    """What follows our headers, which must be there, and must come first."""
    marks = _OURS.match(delivered)
    assert marks, delivered[:500]
    return delivered[marks.end() :]


def as_sent(delivered):
    """Less the two Received headers of the Postfix snippets, and ours between them."""
    inner = unmarked(_TRACE.sub(b"", delivered))
    return re.sub(rb"\AReceived: .*\r\n(?:\t.*\r\n)*", b"", inner)


def without_marks(delivered):
    """Less our headers and the trace headers on top, in whichever order a set-up leaves them."""
    text = _MARKS.sub(b"", delivered)
    return re.sub(rb"\A(?:(?:Return-Path|Delivered-To|Received): .*\n(?:\t.*\n)*)*", b"", text)


def wrapping(*messages, headers=b"", part=b"Content-Type: message/rfc822\r\n"):
    """A user's mail with these attached."""
    attachments = b"".join(b"\r\n--cut\r\n%s\r\n%s" % (part, each) for each in messages)
    return (
        b"From: anna@example.org\r\nSubject: Fwd: see this\r\nMIME-Version: 1.0\r\n%s\r\n"
        b"--cut\r\n\r\nHere you are.%s\r\n--cut--\r\n"
    ) % (headers or b"Content-Type: multipart/mixed; boundary=cut\r\n", attachments)


def result(delivered):
    """Our header, as in {"verdict": "ham", "probability": "0.0012", "id": "..."}."""
    verdict, *rest = re.search(rb"(?m)^X-Pyspamd-Result: (.*)\r", delivered)[1].decode().split("; ")
    return {"verdict": verdict} | dict(each.split("=") for each in rest)
