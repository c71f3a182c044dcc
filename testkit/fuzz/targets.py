"""For each parser of ours, a function that takes any bytes and asserts what must always hold."""

import io
import re
import zlib
from functools import cache
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import dns.name
from msgspec import msgpack

from spamd.auth.spf import spf_result
from spamd.config import Listener, Settings
from spamd.decision import Decision, Reason
from spamd.delivery import commands
from spamd.delivery.data import DataDecoder, DataEncoder
from spamd.mail import body, mailbox_files
from spamd.mail.attachments.files import MAX_TEXT, AttachedFile
from spamd.mail.attachments.kinds import OPENED, describe_file
from spamd.mail.attachments.opener import Opener
from spamd.mail.excerpt import Attachment
from spamd.mail.html.reader import Allowance, read_html
from spamd.mail.read import read_message
from spamd.mail.text import MAX_LINKS
from spamd.marking.splicing import Marker
from spamd.pipeline import Pipeline
from spamd.protocols.milter.frames import FrameReader, ProtocolError
from spamd.protocols.milter.session import Session
from spamd.protocols.spamc import answers, meaning
from spamd.protocols.spamc.requests import Failure, RequestReader
from spamd.store.records import pack
from spamd.types import Envelope, FilterResult

_NAME = dns.name.from_text("mail.example.org")
_OURS = ("x-spam-flag", "x-pyspamd-")
_FORGERY = re.compile(rb"(?i)(?:\A|[\r\n])(?:x-spam-flag[\s:\0]|x-pyspamd-)")


def pieces(data):
    """Cut at places that follow from the data, so that a finding can be replayed."""
    sizes, start = cycle(1 + byte % 23 for byte in zlib.crc32(data).to_bytes(4)), 0
    while start < len(data):
        yield data[start : (start := start + next(sizes))]


def mime(data):
    """Any message gives a bounded excerpt that can be stored, whatever its line ends."""
    identity, excerpt = read_message(data)
    pack(excerpt)
    assert len(excerpt.text) <= body.MAX_TEXT and len(excerpt.links) <= 2 * MAX_LINKS
    assert len(excerpt.parts) <= 2 * body.MAX_LISTED_PARTS
    if b"\r" not in data:
        assert read_message(data.replace(b"\n", b"\r\n")) == (identity, excerpt)


def html(data):
    page = read_html(data.decode(errors="replace"), body.MAX_TEXT, Allowance(), [])
    assert len(page.links) <= MAX_LINKS
    for text in (page.text, page.hidden, page.markup, *(link.target for link in page.links)):
        text.encode()  # no lone surrogate


def attachment(data):
    """Any file, under each reader of ours, gives bounded text that can be stored."""
    for kind in (describe_file("", data).kind, "ole", "zip", "ics", "svg", "eml"):
        file = AttachedFile(Attachment("file", kind), data, True, "", "")
        for found in Opener().open_attached(file) if kind in OPENED else ():
            assert len(found.text) <= MAX_TEXT and msgpack.encode(found)


def smtp(data):
    """Commands; then DATA off the wire, through the marker and onto the wire."""
    argument = data.partition(b"\n")[0]
    commands.address_in(argument)
    assert len(commands.without_unoffered(argument, ())) <= len(argument) + 1
    commands.Forwarded().update(argument)

    wire = data + b"\r\n.\r\nQUIT"
    whole, cut, message, waiting = DataDecoder(), DataDecoder(), b"", pieces(wire)
    while cut.rest is None:
        message += cut.feed(next(waiting))
    assert (whole.feed(wire), whole.rest) == (message, cut.rest + b"".join(waiting))

    marked = _marked(message, "")
    _marked(message, "[SPAM]")
    assert not _FORGERY.search((b"\r\n" + marked).partition(b"\r\n\r\n")[0])
    if not _FORGERY.search(message):
        # Where text comes first, a blank line keeps it body.
        assert message in (marked.replace(b"Ours: 1\r\n" + gap, b"", 1) for gap in (b"", b"\r\n"))

    encoder = DataEncoder()
    sent = b"".join(map(encoder.feed, pieces(marked))) + encoder.finish()
    assert re.split(rb"\r\n|\r|\n", sent).count(b".") == 1
    if b"\r.\r" not in marked:
        assert DataDecoder().feed(sent) == marked


def _marked(message, tag):
    marked = Marker([("Ours", "1")], tag, _OURS).feed(message, last=True)
    marker, start = Marker([("Ours", "1")], tag, _OURS), re.match(rb"(?:.*\n){0,2}", message).end()
    start = start if start > 1900 else 0
    fed = b"".join(map(marker.feed, (message[:start], *pieces(message[start:]))))
    assert fed + marker.feed(b"", last=True) == marked
    return marked


@cache
def _pipeline():
    settings = Settings(database=Path("unused.db"), pass_through=True)
    return Pipeline(settings, in_memory=True)


def milter(data):
    assert _milter_answers([data]) == _milter_answers(pieces(data))


def _milter_answers(reads):
    reader, session, heard = FrameReader(), Session(Listener("milter"), _pipeline()), []
    # The session logs an exception and lets the mail pass, which would hide it here.
    with patch("spamd.protocols.milter.session.log.exception", _raise_again):
        try:
            for read in (*reads, b""):
                for step, content in reader.feed(read):
                    heard += FrameReader().feed(session.handle(step, content))
        except ProtocolError:
            heard.append((0, b"hung up"))
    return [(letter, re.sub(rb"; id=\w+", b"", content)) for letter, content in heard]


def _raise_again(*_):
    raise


def spamc(data):
    assert _spamc_answer([data]) == _spamc_answer(pieces(data))


def _spamc_answer(reads):
    reader, listener = RequestReader(), Listener(protocol="spamc", allow_tell=True, shadow=False)
    try:
        request = next(filter(None, map(reader.feed, reads)), None) or reader.end()
        if request.verb in ("PING", "SKIP"):
            return request.verb
        if request.verb in ("TELL", "MOVE"):
            meant = meaning.label_of if request.verb == "TELL" else meaning.move_of
            return meant(request, listener)
        result = FilterResult("id", Envelope(), (Decision(Reason.SCORE),))
        reply = b"".join(answers.answer(request, result, _pipeline().marks(result)))
        top, _, content = reply.partition(b"\r\n\r\n")
        if length := re.search(rb"Content-length: (\d+)", top):
            assert int(length[1]) == len(content)
        return meaning.envelope_of(request, listener), reply
    except Failure as failure:
        return answers.failure_line(failure)
    finally:
        reader.close()


def mailbox(data):
    """The blocks in which a file is read make no difference, once the first has shown its kind."""
    found = list(mailbox_files.read_stream(io.BufferedReader(io.BytesIO(data)), "file", named=True))
    assert found or b"FOLDER INTERNAL DATA" in data or not data.isascii()
    first, read = b"From a@example.org Mon Jan  4 09:00:00 2027\n", mailbox_files._read_mbox
    whole = list(read(iter(()), "file", first, data, mailbox_files._SEPARATOR))
    assert list(read(pieces(data), "file", first, b"", mailbox_files._SEPARATOR)) == whole


def spf(data):
    """Any record, here the same for every name, gives a result within the limit on look-ups."""
    answer = SimpleNamespace(strings=[b"v=spf1 ", data], exchange=_NAME, target=_NAME)
    for client in ("192.0.2.7", "2001:db8::7"):
        answer.address, asked = client, []

        def ask(name, kind, asked=asked):
            asked.append(name)
            return [] if "void" in name else [answer]

        result = spf_result(client, "a+b", "example.org", "mail.example.org", ask)
        assert result in ("pass", "fail", "softfail", "neutral", "permerror")
        assert len(asked) <= 111 and max(map(len, asked)) <= 253


TARGETS = {
    each.__name__: each for each in (mime, html, attachment, spf, smtp, milter, spamc, mailbox)
}
