"""A message for each protocol to carry, sent as the mail server would send it.

Each probe raises OSError if the conversation does not go as it should.
"""

import smtplib
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import formatdate, make_msgid
from pathlib import Path

from spamd.config.endpoints import Address
from spamd.delivery.client import HOST_NAME
from spamd.policy.order import GTUBE
from spamd.protocols.spamc_client import SocketAddress, ask, connect
from spamd.store.queries.shadow import PROBE_SUBJECT

SECONDS = 10

_MILTER_VERSION, _EVERY_ACTION = 6, 0x1FF
_MILTER_CHANGES = b"himp"  # adding, inserting and changing a header, and progress
_FRAME_LIMIT = 1 << 16


def letter(spam: bool) -> bytes:
    return (
        f"From: pyspamd doctor <postmaster@{HOST_NAME}>\r\nSubject: {PROBE_SUBJECT}\r\n"
        f"Date: {formatdate()}\r\nMessage-ID: {make_msgid(domain=HOST_NAME)}\r\n\r\n"
        f"This message tests the mail filter, and can be deleted.\r\n{GTUBE if spam else ''}\r\n"
    ).encode()


def through_spamc(address: SocketAddress, message: bytes) -> bytes:
    """The marked headers."""
    return ask(address, "HEADERS", message, seconds=SECONDS)


def through_milter(address: SocketAddress, message: bytes) -> bytes:
    """The headers that the milter would add, one a line. It is told of no reason to refuse."""
    headers, _, body = message.partition(b"\r\n\r\n")
    steps = [
        b"O" + struct.pack(">III", _MILTER_VERSION, _EVERY_ACTION, 0),  # every step is answered
        b"Cdoctor.invalid\0" + b"4\0\0" + b"192.0.2.1\0",  # an address kept for examples
        b"M<>\0",
        b"R<postmaster>\0",  # whose mail is only ever tagged
        *(b"L%s\0%s\0" % tuple(line.split(b": ", 1)) for line in headers.split(b"\r\n")),
        b"N",
        b"B" + body,
        b"E",
    ]
    added = []
    with connect(address, SECONDS) as connection, connection.makefile("rb") as answers:
        for step in steps:
            connection.sendall(len(step).to_bytes(4) + step)
            while True:
                size = int.from_bytes(answers.read(4))
                if not 0 < size < _FRAME_LIMIT:
                    raise ConnectionError("the answer is not a milter's")
                frame = answers.read(size)
                if frame[:1] in (b"h", b"i"):
                    field = frame[5:] if frame[:1] == b"i" else frame[1:]
                    added.append(field.rstrip(b"\0").replace(b"\0", b": ", 1))
                if not frame or frame[0] not in _MILTER_CHANGES:
                    break
            if frame[:1] not in (b"O", b"c"):
                break
    return b"\n".join(added)


@contextmanager
def greeted(protocol: str, address: Address) -> Iterator[tuple[smtplib.SMTP, str]]:
    """A client that has said hello to an SMTP or LMTP server, and the server's greeting."""
    # Only this class takes a socket's path, and it differs in nothing else but its hello.
    with closing(smtplib.LMTP(local_hostname=HOST_NAME, timeout=SECONDS)) as client:
        client.ehlo_msg = "lhlo" if protocol == "lmtp" else "ehlo"
        if isinstance(address, Path):
            greeting = expect(client.connect(str(address)))
        else:
            greeting = expect(client.connect(address.host, address.port))
        expect(client.ehlo())
        yield client, greeting
        with suppress(OSError):
            client.quit()


def expect(reply: tuple[int, bytes]) -> str:
    """The reply as text, if it is a good one."""
    code, lines = reply
    text = f"{code} {lines.decode('ascii', 'replace')}"
    if code // 100 != 2:
        raise ConnectionError(f"it answered {text[:200]}")
    return text
