"""Our headers and subject tag, spliced into a message's raw bytes.

Parsing and writing out again would break DKIM signatures, so nothing here parses. The only bytes
that go are the sender's copies of our own headers.
"""

import re
from functools import cache

Field = tuple[str, str]

_LINE_LIMIT = 998  # RFC 5322, 2.1.1
_LOOKAHEAD = 2 * _LINE_LIMIT  # how far past a line break any pattern here needs to see

_FIELD_START = re.compile(rb"[!-9;-~]+[ \t]*:|\r?\n")
_MBOX_LINE = re.compile(rb"From (?![ \t]*:)[^\r\n]*\r?\n")
# Postfix turns a bare CR into a space, which makes a continuation of the line that it starts.
_FIELD_END = re.compile(rb"\n(?![ \t\f\v]|\r[^\n])|(?<!\n)\r(?![ \t\f\v\n])")
# A line that is neither a field nor its continuation starts the body for most readers, so the tag
# goes before it. Others read on to the blank line, so forgeries are removed that far.
_SUBJECT_OR_STRAY = (
    rb"|(?P<subject>subject[ \t]{0,998}:)|(?![ \t\f\v\r]|[!-9;-~]{1,998}+[ \t]{0,998}+:)"
)


def names_pattern(names: tuple[str, ...]) -> bytes:
    """Matches the start of a header with one of these names. One that ends in "-" is a prefix."""
    choices = "|".join(name if name.endswith("-") else rf"{name}[\s:\0]" for name in names)
    return choices.encode() or b"(?!)"


@cache
def _landmarks(forged: tuple[str, ...], tagging: bool) -> re.Pattern[bytes]:
    # Some readers take a bare CR for a line break, so a forgery may hide behind one.
    return re.compile(
        rb"[\r\n](?:(?P<forged>%s)|(?<=\n)(?:(?P<blank>\r?\n)%s))"
        % (names_pattern(forged), _SUBJECT_OR_STRAY if tagging else b""),
        re.IGNORECASE,
    )


def tag_before(subject: bytes, tag: bytes, newline: bytes) -> bytes:
    """What to put between the colon and the start of `subject`, which stays as it is."""
    if subject.lstrip().startswith(tag):
        return b""
    line = subject.partition(b"\n")[0].removesuffix(b"\r")
    fold = newline if len(b"Subject:  " + tag + line) > _LINE_LIMIT else b""
    # An encoded word is only decoded when white space comes before it (RFC 2047, 5).
    space = b"" if line[:1] in b" \t" else b" "
    return b" " + tag + fold + space


class Marker:
    """Marks one message that arrives in pieces, holding back at most a few kilobytes.

    How the message is cut makes no difference, unless its first two lines are overlong. Then the
    first piece must hold them.
    """

    def __init__(self, fields: list[Field], subject_tag: str, forged: tuple[str, ...]) -> None:
        """`forged` names the headers to remove, in lower case. One that ends in "-" is a prefix."""
        self._forged = forged
        self._fields = fields
        self._tag = b" ".join(subject_tag.encode("ascii").split())  # emptied once it is placed
        self._idle = not (fields or subject_tag or forged)
        self._start = self._newline = b""
        self._in_header = True
        self._dropping = False
        self._held = b"\n"  # one byte of context, then what is not yet decided
        self._written = b"\n"  # the last byte that was not dropped

    def feed(self, piece: bytes, *, last: bool = False) -> bytes:
        if self._idle:
            return piece
        if not self._newline:
            return self._begin(piece, last)
        return self._edit_header(piece, last) if self._in_header else piece

    def _begin(self, piece: bytes, last: bool) -> bytes:
        piece, self._start = self._start + piece, b""
        if not last and len(piece) < _LOOKAHEAD and piece.count(b"\n") < 2:
            self._start = piece  # an mbox line may come before the first of the message
            return b""
        first_line = piece[: piece.find(b"\n") + 1]
        self._newline = b"\r\n" if first_line[-2:] in (b"\r\n", b"") else b"\n"
        top = first_line if _MBOX_LINE.match(piece) else b""
        piece = piece[len(top) :]
        top += b"".join(
            f"{name}: {value}".encode("ascii") + self._newline for name, value in self._fields
        )
        if not piece or _FIELD_START.match(piece):
            return top + self._edit_header(piece, last)
        # Text or a continuation line comes first, so all of it is body and must stay so.
        self._in_header = False
        return top + self._missing_subject() + self._newline + piece

    def _edit_header(self, piece: bytes, last: bool) -> bytes:
        text = bytearray(self._held) + piece
        decidable = len(text) if last else len(text) - 2 * _LOOKAHEAD
        out: list[bytes | bytearray] = []
        done = 1  # text[:done] is written or dropped
        written = self._written
        while True:
            if self._dropping:
                end = _FIELD_END.search(text, done)
                if not end or end.start() >= decidable:
                    done = max(done, decidable)
                    break
                self._dropping, done = False, end.end()
                if written == b"\r" and end[0] == b"\n":
                    out.append(written := b"\n")  # the field before must still end its line
                text[done - 1 : done] = written  # what follows is judged by where it now stands
            found = _landmarks(self._forged, bool(self._tag)).search(text, done - 1)
            if not found or found.start() >= decidable:
                if decidable > done:
                    out.append(text[done:decidable])
                    done, written = decidable, bytes(text[decidable - 1 : decidable])
                break
            start = found.start() + 1
            out.append(text[done:start])
            done, written = start, bytes(found[0][:1])
            if found["blank"]:
                self._in_header, self._held = False, b""
                return b"".join((*out, self._missing_subject(), text[start:]))
            if found["forged"]:
                self._dropping = True
            elif not found["subject"]:
                out.append(self._missing_subject())
            else:
                done, written = found.end(), b":"
                out += found["subject"], self._place_tag(bytes(text[done : done + _LINE_LIMIT]))
        self._held, self._written = bytes(text[done - 1 :]), written
        if last and self._tag:
            out += b"" if written == b"\n" else self._newline, self._missing_subject()
        return b"".join(out)

    def _missing_subject(self) -> bytes:
        return b"Subject:" + self._place_tag(b"") + self._newline if self._tag else b""

    def _place_tag(self, subject: bytes) -> bytes:
        tag, self._tag = self._tag, b""
        return tag_before(subject, tag, self._newline)
