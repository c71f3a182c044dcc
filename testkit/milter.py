"""The MTA's side of the milter protocol, sending exactly the frames that it is given."""

import struct

from testkit.talk import connect

EVERYTHING = 6, 0x1FF, 0x1FFFFF  # as Postfix offers
VERSION_2 = 2, 0x3F, 0x7F


def frame(letter, *strings, data=b""):
    data += b"".join(each + b"\0" for each in strings)
    return struct.pack("!I", len(data) + 1) + letter + data


def offer(terms=EVERYTHING):
    return frame(b"O", data=struct.pack("!III", *terms))


def client(address=b"192.0.2.7", name=b"mail.example.net", port=4321, helo=b"mail.example.net"):
    place = name + b"\0" + (b"6" if b":" in address else b"4") + struct.pack("!H", port)
    return frame(b"C", address, data=place) + frame(b"H", helo)


def begin(recipients=(b"office@example.org",), sender=b"sender@example.net", login=None):
    macros = frame(b"D", b"{auth_authen}", login, data=b"M") if login else b""
    rcpts = b"".join(frame(b"R", b"<%s>" % each) for each in recipients)
    return macros + frame(b"M", b"<%s>" % sender, b"SIZE=1") + rcpts


def content(message, strip_space=False):
    head, _, body = message.partition(b"\r\n\r\n")
    frames = []
    for field in head.replace(b"\r\n ", b"\n ").replace(b"\r\n\t", b"\n\t").split(b"\r\n"):
        name, _, value = field.partition(b":")
        frames.append(frame(b"L", name, value.removeprefix(b" ") if strip_space else value))
    frames += [frame(b"B", data=body[at : at + 65535]) for at in range(0, len(body), 65535)]
    return b"".join(frames)


END = frame(b"D", b"i", b"4ABC", data=b"E") + frame(b"E")


class Mta:
    def __init__(self, address, terms=EVERYTHING, source="127.0.0.1"):
        """With no terms, nothing is sent."""
        self.sock = connect(address, source)
        self._reader = self.sock.makefile("rb")
        if terms:
            self.sock.sendall(offer(terms))
            self.agreed = struct.unpack_from("!III", self.hear(), 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self.sock.close()

    def hear(self):
        """One frame's letter and data. Empty when the milter has hung up."""
        try:
            return self._reader.read(int.from_bytes(self._reader.read(4)))
        except ConnectionResetError:
            return b""

    def outcome(self):
        """The changes asked for, and the last word."""
        heard = [self.hear()]
        while heard[-1][:1] in (b"i", b"m", b"-"):
            heard.append(self.hear())
        return heard

    def send(self, message, **envelope):
        self.sock.sendall(begin(**envelope) + content(message) + END)
        return self.outcome()


def inserted(outcome):
    """The headers that were added, as they would stand in the message."""
    fields = [each[5:].split(b"\0") for each in reversed(outcome) if each[:1] == b"i"]
    return b"".join(b"%s:%s\r\n" % (name, value) for name, value, _ in fields)
