"""The calling side of the spamc protocol. `pyspamd filter` loads it for every message, so it
imports next to nothing, and stands outside the listener's package.
"""

import socket

SocketAddress = str | tuple[str, int]

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 30


def connect(address: SocketAddress, seconds: float = _ANSWER_SECONDS) -> socket.socket:
    if isinstance(address, str):
        connection = socket.socket(socket.AF_UNIX)
    else:
        connection = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    try:
        connection.settimeout(_CONNECT_SECONDS)
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    connection.settimeout(seconds)
    return connection


def ask(
    address: SocketAddress,
    verb: str,
    message: bytes,
    user: str = "",
    seconds: float = _ANSWER_SECONDS,
) -> bytes:
    """The body of the answer. Raises OSError unless all of it came."""
    name = " ".join(user.split())  # a line break would start another header
    top = f"{verb} SPAMC/1.5\r\nUser: {name}\r\nContent-length: {len(message)}\r\n\r\n"
    with connect(address, seconds) as connection, connection.makefile("rb") as answers:
        connection.sendall(top.encode(errors="surrogateescape"))
        connection.sendall(message)
        headers, _, body = answers.read().partition(b"\r\n\r\n")
    status, *lines = headers.split(b"\r\n")
    if not status.endswith(b" 0 EX_OK") or b"Content-length: %d" % len(body) not in lines:
        raise ConnectionError(f"no whole answer, but {status[:200].decode('latin-1')!r}")
    return body
