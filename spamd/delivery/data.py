"""The text of DATA, off the wire and onto it (RFC 5321, 4.5.2), in pieces of any size.

Only CRLF.CRLF ends a message here. Other servers are laxer, so nothing that we send can be taken
for an end by any of them: that is how a second message would be smuggled in.
"""

import re

from spamd.mail.lines import has_bare_line_end, has_pair

_END = b"\r\n.\r\n"
_PARTIAL_END = re.compile(rb"\r(?:\n(?:\.\r?)?)?\Z")
_DOT_BETWEEN_CRS = re.compile(rb"(?<=\r\.)\r")


class DataDecoder:
    """Removes the stuffed dots, and turns a bare LF into CRLF."""

    def __init__(self) -> None:
        self.rest: bytes | None = None  # what followed the end, once that has come
        self._held = b"\r\n"  # the DATA command's line end may be the start of the end
        self._skip = 2

    def feed(self, piece: bytes) -> bytes:
        text = self._held + piece
        end = text.find(_END) if has_pair(text, *b"\n.") else -1
        if end >= 0:
            text, self.rest = text[: end + 2], text[end + len(_END) :]
        else:
            partial = _PARTIAL_END.search(text, max(0, len(text) - len(_END) + 1))
            cut = partial.start() if partial else len(text)
            text, self._held = text[:cut], text[cut:]
        if not text:
            return b""
        if has_pair(text, *b"\n."):
            text = text.replace(b"\r\n.", b"\r\n")
        text, self._skip = text[self._skip :], 0
        if has_bare_line_end(text):
            text = text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        return text


class DataEncoder:
    """Stuffs the dots of text that has no bare LF."""

    def __init__(self) -> None:
        self._tail = b"\r\n"

    def feed(self, piece: bytes) -> bytes:
        tail, self._tail = self._tail, (self._tail + piece[-2:])[-2:]
        seam = tail + piece[:2]
        if b"." not in seam and not (has_pair(piece, *b"\n.") or has_pair(piece, *b"\r.")):
            return piece
        text = tail + piece
        text = text[:1] + text[1:].replace(b"\n.", b"\n..")
        # A bare CR is kept, but a server that ends lines at one must not find a dot alone.
        if b"\r.\r" in text:
            text = _DOT_BETWEEN_CRS.sub(b".\r", text)
        return text[2:]

    def finish(self) -> bytes:
        return b".\r\n" if self._tail == b"\r\n" else _END
