"""An SMTP client that sends exactly the bytes that it is given."""

import socket
from pathlib import Path

SENDER = b"FROM:<sender@example.net>"
RECIPIENT = b"TO:<office@example.org>"


def stuffed(message):
    return (b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\n"


def connect(address, source):
    """`address` is a loopback port or a socket's path."""
    if isinstance(address, Path):
        sock = socket.socket(socket.AF_UNIX)
        sock.settimeout(60)
        sock.connect(str(address))
    else:
        sock = socket.create_connection(("127.0.0.1", address), 60, (source, 0))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


class Talk:
    def __init__(self, address, source="127.0.0.1", hello=True):
        self.sock = connect(address, source)
        self._reader = self.sock.makefile("rb")
        self.greeting = self.hear()
        self.offers = self.say(b"EHLO client.example") if hello else b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._reader.close()
        self.sock.close()

    def hear(self):
        """One whole reply, less its last line end. Empty when the server has hung up."""
        reply = line = self._reader.readline()
        while line[3:4] == b"-":
            line = self._reader.readline()
            reply += line
        return reply.removesuffix(b"\r\n")

    def say(self, command):
        self.sock.sendall(command + b"\r\n")
        return self.hear()

    def begin(self, sender=SENDER, recipients=(RECIPIENT,)):
        """Go as far as the 354. Returns the refusal if there is one before that."""
        for command in (b"MAIL " + sender, *(b"RCPT " + each for each in recipients), b"DATA"):
            if (reply := self.say(command))[:1] not in (b"2", b"3"):
                return reply
        return None

    def end(self, message):
        self.sock.sendall(stuffed(message))
        return self.hear()

    def send(self, message, sender=SENDER, recipients=(RECIPIENT,)):
        refusal = self.begin(sender, recipients)
        return self.end(message) if refusal is None else refusal


def send(address, message, source="127.0.0.1", **envelope):
    with Talk(address, source) as talk:
        return talk.send(message, **envelope)
