"""An SMTP or LMTP server that records what it is sent, and misbehaves on request."""

import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from testkit.waiting import eventually, free_port

POSTFIX_OFFERS = (
    "PIPELINING",
    "SIZE 10240000",
    "8BITMIME",
    "DSN",
    "SMTPUTF8",
    "XFORWARD NAME ADDR PROTO HELO SOURCE PORT IDENT",
)
DOVECOT_OFFERS = ("8BITMIME", "CHUNKING", "ENHANCEDSTATUSCODES", "PIPELINING")
HANG_UP = object()


class BreakOff(bytes):
    """The start of an answer, after which the server hangs up."""


@dataclass
class Received:
    mail: bytes = b""  # the whole command, as are the next two
    rcpts: list = field(default_factory=list)
    xforwards: list = field(default_factory=list)
    data: bytes = b""
    time: float = 0.0  # when it was taken
    broken_off: bool = False  # taken, though the client did not hear all of the answer


class NextHop:
    """`script` maps the start of a command to the answer that replaces the usual one.

    An answer is bytes, a BreakOff, HANG_UP, or a function that returns one of those or None for
    the usual. b"greeting" is the key for the greeting, and b". " + the first RCPT command (in LMTP,
    each one) is what is looked up at the end of data.
    Like the laxest real servers, it takes a bare LF for a line end.
    """

    def __init__(self, protocol="smtp", offers=None, path=None):
        self.protocol = protocol
        usual = DOVECOT_OFFERS if protocol == "lmtp" else POSTFIX_OFFERS
        self.offers = usual if offers is None else offers
        self.port = free_port()
        self.path = path
        self.url = f"lmtp+unix:{path}" if path else f"{protocol}://127.0.0.1:{self.port}"
        self._server = None
        self._open = set()
        self.reset()

    def reset(self):
        self.script = {}
        self.messages = []
        self.commands = []
        self.connections = 0
        self.unfinished = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        class Server(socketserver.ThreadingTCPServer):
            address_family = socket.AF_UNIX if self.path else socket.AF_INET
            allow_reuse_address = daemon_threads = True
            request_queue_size = 128

            def finish_request(_, sock, address):
                self._open.add(sock)
                with suppress(OSError, EOFError), sock.makefile("rb") as reader:
                    self._converse(sock, reader)
                self._open.discard(sock)

        self._server = Server(str(self.path) if self.path else ("127.0.0.1", self.port), None)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        self.hang_up()

    def hang_up(self):
        for sock in list(self._open):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def wait_for(self, count, **options):
        eventually(lambda: len(self.messages) >= count, **options)
        return self.messages

    def _scripted(self, command, usual):
        for start, answer in list(self.script.items()):
            if command.startswith(start):
                answer = answer() if callable(answer) else answer
                if answer is HANG_UP:
                    raise EOFError
                return answer if isinstance(answer, BreakOff) else (answer or usual) + b"\r\n"
        return usual + b"\r\n"

    def _converse(self, sock, reader):
        if not self.path:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connections += 1
        sock.sendall(self._scripted(b"greeting", b"220 hop.example ready"))
        received = Received()
        for line in reader:
            command = line.rstrip(b"\r\n")
            self.commands.append(command)
            verb = command[:4].upper()
            answer = self._scripted(command, self._usual(verb))
            if answer.startswith(b"2"):
                if verb == b"MAIL":
                    received.mail = command
                elif verb == b"RCPT":
                    received.rcpts.append(command)
                elif verb == b"XFOR":
                    received.xforwards.append(command)
                elif verb == b"RSET":
                    received = Received()
            sock.sendall(answer)
            if verb == b"QUIT" or isinstance(answer, BreakOff):
                return
            if answer.startswith(b"354"):
                self._take_data(sock, reader, received)
                received = Received()

    def _usual(self, verb):
        if verb == (b"LHLO" if self.protocol == "lmtp" else b"EHLO"):
            *most, last = (line.encode() for line in ("hop.example", *self.offers))
            return b"".join(b"250-%s\r\n" % line for line in most) + b"250 " + last
        if verb in (b"MAIL", b"RCPT", b"XFOR", b"RSET", b"NOOP", b"HELO"):
            return b"250 2.0.0 Fine"
        return {b"DATA": b"354 Go on", b"QUIT": b"221 Bye"}.get(verb, b"500 5.5.2 Unknown")

    def _take_data(self, sock, reader, received):
        lines = []
        try:
            while (line := reader.readline()) not in (b".\r\n", b".\n"):
                if not line:
                    raise EOFError
                lines.append(line.removeprefix(b"."))
        except OSError, EOFError:
            self.unfinished += 1
            raise
        received.data = b"".join(lines)
        rcpts = received.rcpts if self.protocol == "lmtp" else received.rcpts[:1]
        answers, broken_off = [], False
        for rcpt in rcpts:
            answers.append(self._scripted(b". " + rcpt, b"250 2.0.0 Taken"))
            if broken_off := isinstance(answers[-1], BreakOff):
                break
        taken = [rcpt for rcpt, answer in zip(rcpts, answers, strict=False) if answer[:1] == b"2"]
        if taken:
            if self.protocol == "lmtp":
                received.rcpts = taken
            received.time, received.broken_off = time.monotonic(), broken_off
            self.messages.append(received)
        sock.sendall(b"".join(answers))
        if broken_off:
            raise EOFError
