"""What each verb is told. The clients match these lines letter for letter."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain

from spamd.decision import TAG_POINTS, Decision, Reason
from spamd.mail.header_block import body_start
from spamd.marking.headers import RESULT_HEADER, Marks
from spamd.marking.splicing import Marker
from spamd.protocols.spamc.requests import PIECE_SIZE, Failure, Request
from spamd.types import FilterResult

PONG = b"SPAMD/1.5 0 PONG\r\n"
MOVE_SAVED = b"+\n"
OK = b"SPAMD/1.1 0 EX_OK\r\n"


def failure_line(failure: Failure) -> bytes:
    # No blank line may follow: spamc ignores the status, and would report success.
    return f"SPAMD/1.0 {failure.status} {failure}\r\n".encode()


def answer(request: Request, result: FilterResult, marks: Marks) -> Iterable[bytes]:
    """The pieces of the reply to any verb that asks for a verdict."""
    decision = result.decision
    # Clients act on the score, and must not in shadow mode.
    told = Decision(Reason.SCORE) if result.envelope.shadow else decision
    spam = told.tagged
    score = f"Spam: {spam} ; {told.points:z.1f} / {TAG_POINTS:.1f}\r\n\r\n".encode()

    def top(length: int) -> bytes:
        # Exim says 1.2, and defers the message if the score is not the first header.
        if request.version < (1, 3) and request.verb != "PROCESS":
            return OK + score
        return b"%sContent-length: %d\r\n%s" % (OK, length, score)

    match request.verb:
        case "CHECK":
            return (OK + score,)
        case "PROCESS" if request.rest:
            length = sum(map(len, _marked(request, marks.marker())))
            return chain((top(length),), _marked(request, marks.marker()))
        case "PROCESS":
            pieces = list(_marked(request, marks.marker()))
            return (top(sum(map(len, pieces))) + pieces[0], *pieces[1:])
        case "HEADERS":
            body = marks.apply(_header_block(request))
        case "SYMBOLS":
            body = f"PYSPAMD_{decision.summary}".upper().encode()
        case "REPORT_IFSPAM" if not spam:
            body = b""
        case _:  # one line, so that Exim can put it in a header as it is
            line = dict(marks.fields).get(RESULT_HEADER, f"unmarked; reason={decision.unscored}")
            body = f"{line}\n".encode()
    return (top(len(body)) + body,)


def _header_block(request: Request) -> bytes:
    start = body_start(request.head)
    if start is None and request.size > len(request.head):
        raise Failure(os.EX_DATAERR, "The message's headers are over 8 MiB")
    return request.head[:start]


def _marked(request: Request, marker: Marker) -> Iterator[bytes]:
    """By the piece, as the marker copies what it is given until the headers end."""
    head, rest = request.head, request.rest
    for start in range(0, len(head) or 1, PIECE_SIZE):
        end = start + PIECE_SIZE
        yield marker.feed(head[start:end], last=end >= request.size)
    if rest:
        rest.seek(0)
        while piece := rest.read(PIECE_SIZE):
            yield marker.feed(piece, last=len(head) + rest.tell() >= request.size)
