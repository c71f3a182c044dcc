"""From bytes to a request. No sockets here, and how the bytes are cut makes no difference."""

import io
import os
import re
import tempfile
import zlib
from typing import IO

from msgspec import Struct

from spamd.mail.headers import READ_LIMIT

PIECE_SIZE = 1 << 18
SIZE_LIMIT = 256 << 20  # of a message that must be sent back or inflated; spamc's own limit
_PREAMBLE_LIMIT = 16384

_REQUEST_LINE = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP)"
    rb" SPAMC/([0-9]{1,3})\.([0-9]{1,3})[ \t]*\r?\n"
)
# What Dovecot says for the Sieve action `pipe "SOCKET" [LABEL, USER, FOLDER, FLAGS]`.
_MOVE_LINE = re.compile(rb"VERSION\tscript\t[34]\t[0-9]\n")
_MOVE = re.compile(rb".+\n(?:env_.*\n)*-\n(spam|ham|filed)\n(.+)\n(?:(.+)\n)?(?:(.+)\n)?\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(r"[0-9]{1,18}")
_WITHOUT_MESSAGE = ("PING", "SKIP")


class Failure(Exception):
    """The request cannot be served. The status is one of sysexits, and the text is our own."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Request(Struct):
    verb: str  # one of spamc's, or MOVE from Dovecot
    version: tuple[int, int]
    headers: dict[str, str]  # by lower-case name
    head: bytes = b""  # as much of the message as is scored
    rest: IO[bytes] | None = None  # what follows, kept only when it must be sent back
    size: int = 0


class RequestReader:
    """`feed` and `end` raise Failure. Neither is called again once a request is complete."""

    def __init__(self) -> None:
        self._preamble = b""
        self._request: Request | None = None
        self._awaited: int | None = None  # None reads to the end of the input
        self._inflater: zlib._Decompress | None = None
        self._head = io.BytesIO()

    @property
    def begun(self) -> bool:
        return bool(self._request or self._preamble)

    def feed(self, data: bytes) -> Request | None:
        if not self._request:
            data = self._read_preamble(data)
            if not self._request or self._request.verb in _WITHOUT_MESSAGE:
                return self._request
        if self._awaited is not None:
            data = data[: self._awaited]
            self._awaited -= len(data)
        if self._inflater:
            self._inflate(self._request, self._inflater, data)
        else:
            self._keep(self._request, data)
        return self.end() if self._awaited == 0 else None

    def end(self) -> Request:
        """There is no more input."""
        if not (request := self._request):
            line = _REQUEST_LINE.match(self._preamble)
            if line and (verb := line[1].decode()) in _WITHOUT_MESSAGE:
                return Request(verb, (1, 5), {})
            raise Failure(os.EX_PROTOCOL, "The request ended before its blank line")
        if self._awaited:
            raise Failure(os.EX_PROTOCOL, "The message is shorter than its Content-length")
        if self._inflater and not self._inflater.eof:
            raise Failure(os.EX_DATAERR, "The compressed message is cut short")
        request.head = self._head.getvalue()
        return request

    def close(self) -> None:
        if self._request and self._request.rest:
            self._request.rest.raw.close()  # type: ignore[attr-defined]  # no flush, which may fail

    def _read_preamble(self, data: bytes) -> bytes:
        """Returns what follows the blank line."""
        seen = len(self._preamble)
        data = self._preamble + data if seen else data
        line = _REQUEST_LINE.match(data, 0, _PREAMBLE_LIMIT)
        if line:
            request = Request(line[1].decode(), (int(line[2]), int(line[3])), {})
            # Before 1.5 these were one line, and monitoring programs still send them so.
            if request.version < (1, 5) and request.verb in _WITHOUT_MESSAGE:
                self._request = request
                return b""
            if blank := _BLANK_LINE.search(data, max(0, seen - 2), _PREAMBLE_LIMIT):
                self._read_headers(request, data[line.end() : blank.start() + 1])
                self._request, self._preamble = request, b""
                return data[blank.end() :]
        elif _MOVE_LINE.match(data):
            if blank := _BLANK_LINE.search(data, max(0, seen - 2), _PREAMBLE_LIMIT):
                self._request, self._preamble = _move(data[: blank.end()]), b""
                return data[blank.end() :]
        elif data.find(b"\n", seen, _PREAMBLE_LIMIT) >= 0:
            raise Failure(os.EX_PROTOCOL, "Expected a request such as CHECK SPAMC/1.5")
        if len(data) >= _PREAMBLE_LIMIT:
            raise Failure(os.EX_PROTOCOL, "The request's headers are over 16 KiB")
        self._preamble = data
        return b""

    def _read_headers(self, request: Request, block: bytes) -> None:
        headers = request.headers
        for line in block.decode(errors="surrogateescape").split("\n")[:-1]:
            name, colon, value = line.partition(":")
            if not colon:
                raise Failure(os.EX_PROTOCOL, "A header of the request has no colon")
            headers[name.strip().lower()] = value.strip()
        if (length := headers.get("content-length")) is not None:
            if not _LENGTH.fullmatch(length):
                raise Failure(os.EX_PROTOCOL, "Content-length is not a number")
            self._awaited = int(length)
        if (method := headers.get("compress")) is not None:
            if method.lower() != "zlib":
                raise Failure(os.EX_PROTOCOL, "The only compression is zlib")
            self._inflater = zlib.decompressobj()

    def _inflate(self, request: Request, inflater: zlib._Decompress, data: bytes) -> None:
        try:
            while not inflater.eof and (piece := inflater.decompress(data, PIECE_SIZE)):
                self._keep(request, piece)
                data = inflater.unconsumed_tail
        except zlib.error:
            raise Failure(os.EX_DATAERR, "The compressed message is damaged") from None

    def _keep(self, request: Request, piece: bytes) -> None:
        room = max(0, READ_LIMIT - request.size)
        request.size += len(piece)
        self._head.write(piece[:room])
        if len(piece) <= room:
            return
        sent_back = request.verb == "PROCESS"
        if request.size > SIZE_LIMIT and (sent_back or self._inflater):
            raise Failure(os.EX_DATAERR, "The message is over 256 MiB")
        if sent_back:  # spamc reads nothing until it has written everything
            request.rest = request.rest or tempfile.TemporaryFile()  # noqa: SIM115
            request.rest.write(piece[room:])


def _move(preamble: bytes) -> Request:
    if not (move := _MOVE.fullmatch(preamble)):
        raise Failure(os.EX_USAGE, 'Sieve must pipe with the arguments "spam" or "ham", and a user')
    label, user, folder, flags = (os.fsdecode(argument) for argument in move.groups(b""))
    said = {"message-class": label, "user": user, "folder": folder, "flags": flags}
    return Request("MOVE", (0, 0), said)
