"""The milter protocol's bytes: a length, a letter and data, in which strings end with NUL.

The names in brackets are those of libmilter's mfdef.h.
"""

from struct import Struct

from spamd.delivery.replies import Reply

FRAME_LIMIT = 16 << 20  # body chunks have 64 KB, but a header comes whole

# What the MTA sends [SMFIC_*].
ABORT, BODY, CONNECT, MACROS, END, HELO, NEXT_CLIENT, HEADER = b"ABCDEHKL"
MAIL, END_OF_HEADERS, OPTIONS, QUIT, RCPT, DATA, UNKNOWN_COMMAND = b"MNOQRTU"

# For each step that gets no more than "go on", the option that waives the reply [SMFIP_NR_*].
_NO_REPLY = {
    HEADER: 0x80,
    CONNECT: 0x1000,
    HELO: 0x2000,
    MAIL: 0x4000,
    RCPT: 0x8000,
    DATA: 0x10000,
    UNKNOWN_COMMAND: 0x20000,
    END_OF_HEADERS: 0x40000,
    BODY: 0x80000,
}
_UNWANTED_STEPS = 0x40 | 0x100 | 0x200  # [SMFIP_NOEOH, SMFIP_NOUNKNOWN, SMFIP_NODATA]
_LEADING_SPACE = 0x100000  # [SMFIP_HDR_LEADSPC]
_ADD_HEADERS, _REMOVE_RECIPIENTS, _CHANGE_HEADERS, _CHOOSE_MACROS = 0x01, 0x08, 0x10, 0x100
_VERSION = 6
_NUMBER = Struct("!I")
_OFFER = Struct("!III")
# By step: MAIL, and the end of the message [SMFIM_*].
_MACROS = _NUMBER.pack(2) + b"{auth_authen}\0" + _NUMBER.pack(5) + b"i\0"


class ProtocolError(Exception):
    """The conversation cannot go on. The text is for the log."""


class FrameReader:
    def __init__(self) -> None:
        self._held: list[bytes] = []
        self._missing = 0  # bytes, before it is worth joining what is held

    def feed(self, piece: bytes) -> list[tuple[int, bytes]]:
        """The letter and the data of each frame that this piece completes."""
        if self._held:
            self._held.append(piece)
            self._missing -= len(piece)
            if self._missing > 0:
                return []
            piece = b"".join(self._held)
        frames: list[tuple[int, bytes]] = []
        start, size, length_at = 0, len(piece), _NUMBER.unpack_from
        while (end := start + 4) <= size:
            [length] = length_at(piece, start)
            if not 0 < length <= FRAME_LIMIT:
                if frames:  # they count, however the input was cut; the next piece raises
                    break
                raise ProtocolError(f"this is not the milter protocol: {piece[start:][:20]!r}")
            if (end := end + length) > size:
                break
            frames.append((piece[start + 4], piece[start + 5 : end]))
            start = end
        self._held, self._missing = [piece[start:]] if start < size else [], end - size
        return frames


class Terms:
    """What is agreed when a connection opens: the least that we need of the MTA's offer."""

    def __init__(self, offer: bytes, *, changes: bool) -> None:
        """Without `changes`, the MTA lets us do nothing but add headers."""
        if len(offer) < _OFFER.size:
            raise ProtocolError("the MTA's offer is cut short")
        version, actions, options = _OFFER.unpack_from(offer)
        needed = _ADD_HEADERS | (_CHANGE_HEADERS | _REMOVE_RECIPIENTS if changes else 0)
        if version < 2 or needed & ~actions:
            raise ProtocolError("the MTA does not let a milter edit headers and recipients")
        actions &= needed | _CHOOSE_MACROS
        options &= sum(_NO_REPLY.values()) | _UNWANTED_STEPS | _LEADING_SPACE
        macros = _MACROS if actions & _CHOOSE_MACROS else b""
        self.answer = frame(b"O", _OFFER.pack(min(version, _VERSION), actions, options) + macros)
        self.awaited = frozenset(step for step, bit in _NO_REPLY.items() if not options & bit)
        # After a header's colon, this is either part of the value or the MTA's business.
        self.space = b"" if options & _LEADING_SPACE else b" "


def frame(message: bytes, data: bytes = b"") -> bytes:
    return _NUMBER.pack(len(data) + 1) + message + data


CONTINUE, DISCARD = frame(b"c"), frame(b"d")


def insert_header(name: bytes, value: bytes) -> bytes:
    """Above all others."""
    return frame(b"i", b"\0\0\0\0%s\0%s\0" % (name, value))


def change_header(name: bytes, number: int, value: bytes) -> bytes:
    """`number` counts the headers of that name from 1. An empty value removes it."""
    return frame(b"m", b"%s%s\0%s\0" % (_NUMBER.pack(number), name, value))


def remove_recipient(path: bytes) -> bytes:
    return frame(b"-", path + b"\0")


def answer_with(reply: Reply) -> bytes:
    return frame(b"y", bytes(reply).replace(b"%", b"%%") + b"\0")
