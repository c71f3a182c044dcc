"""Walk a MIME tree without recursion, decoding nothing but enclosed messages.

Parts are spans of one buffer. Each level of nesting searches its span once, and all levels draw
on one allowance, so the time is bounded whatever the depth.
"""

import re
from collections.abc import Iterator
from heapq import nlargest

from msgspec import Struct

from spamd.mail.excerpt import Part
from spamd.mail.headers import BODY_LIMIT, Field, skip_preamble, split_fields
from spamd.mail.lines import find, unify_lines
from spamd.mail.mime.encoded_words import decode_header
from spamd.mail.mime.parameters import parse_parameters
from spamd.mail.mime.transfer import decode_body

MAX_PARTS = 500
_LAST_PARTS = 3
_SEARCH_ALLOWANCE = 4 * BODY_LIMIT
_HEADER_ALLOWANCE = 1 << 18
_MAX_PREAMBLE = 1 << 16
_MAX_DELIMITERS = 20_000
_MAX_ENCODED_MESSAGE = 1 << 18

_TYPE = re.compile(r""" *"?([\w.+-]{1,30}) ?/ ?([\w.+-]{1,80})""", re.A)
_TOKEN = re.compile(r"[\w.:-]{1,40}", re.A)
_LIKELY_DELIMITER = re.compile(rb"\n--([!-~][ -~]{0,200})\n[Cc]ontent-")
_DELIMITER_END = re.compile(rb"(--)|[ \t]*+(?:\n|\Z)")
_NOT_BLANK = re.compile(rb"\S")
_MESSAGE_TYPES = ("message/rfc822", "message/global", "message/news")


class Node(Struct, gc=False):
    part: Part
    data: bytes
    start: int
    end: int
    attached: bool  # the sender asked that it be offered rather than shown
    choice: tuple[int, int] | None  # which multipart/alternative it is in, and in which branch
    container: bool = False


class _Entity(Struct, gc=False):
    data: bytes
    start: int
    end: int
    choice: tuple[int, int] | None = None
    default_type: str = "text/plain"


class Tree:
    def __init__(self, flaws: list[str]) -> None:
        self._flaws = flaws
        self._pending: list[_Entity] = []
        self._bytes_left = _SEARCH_ALLOWANCE
        self._header_bytes_left = _HEADER_ALLOWANCE
        self._delimiters_left = _MAX_DELIMITERS

    def walk(self, fields: list[Field], body: bytes) -> Iterator[Node]:
        """Every node, in reading order. `body` starts with a line feed."""
        entity = _Entity(body, 0, len(body))
        for number in range(MAX_PARTS):
            yield self._open(entity, fields, number)
            if not self._pending:
                return
            if self._header_bytes_left < 0:
                break
            entity = self._pending.pop()
            fields = self._take_fields(entity)
        # Padding comes in small parts, so the message is likely among the largest that are left.
        self._flaws.append("too-many-parts")
        self._bytes_left = -1
        largest = nlargest(_LAST_PARTS, self._pending, lambda entity: entity.end - entity.start)
        for entity in sorted(largest, key=lambda entity: entity.start):
            yield self._open(entity, self._take_fields(entity), MAX_PARTS)

    def _take_fields(self, entity: _Entity) -> list[Field]:
        fields, stop = split_fields(entity.data, entity.start, entity.end)
        self._header_bytes_left -= stop - entity.start + 20 * len(fields)
        # Keep a line feed in front, so that a delimiter on the first line is found.
        entity.start = stop - 1 if stop and entity.data[stop : stop + 1] != b"\n" else stop
        return fields

    def _open(self, entity: _Entity, fields: list[Field], number: int) -> Node:
        part, boundary, attached = _describe(dict(reversed(fields)), entity.default_type)
        node = Node(part, entity.data, entity.start, entity.end, attached, entity.choice)
        if part.content_type.startswith("multipart/"):
            spans = self._find_parts(entity, boundary)
            if spans is None:
                self._flaws.append("no-boundary" if self._bytes_left >= 0 else "too-deep")
            else:
                node.container = True
                self._queue_parts(entity, part.content_type, spans, number)
        elif part.content_type in _MESSAGE_TYPES and self._bytes_left >= 0:
            node.container = True
            self._queue_message(entity, part.encoding)
        if not node.container:
            size = max(entity.end - entity.start - 1, 0)
            part.size = size * 57 // 77 if part.encoding == "base64" else size
        return node

    def _queue_parts(
        self, entity: _Entity, content_type: str, spans: list[tuple[int, int]], number: int
    ) -> None:
        default = "message/rfc822" if content_type == "multipart/digest" else "text/plain"
        chooses = content_type == "multipart/alternative"
        for start, end in reversed(spans):
            choice = (number, start) if chooses else entity.choice
            self._pending.append(_Entity(entity.data, start, end, choice, default))

    def _queue_message(self, entity: _Entity, encoding: str) -> None:
        data, start, end = entity.data, min(entity.start + 1, entity.end), entity.end
        if encoding in ("base64", "quoted-printable"):
            end = min(end, start + _MAX_ENCODED_MESSAGE)
            self._bytes_left -= 20 * (end - start)
            data = unify_lines(decode_body(data[start:end], encoding, self._flaws))
            start, end = 0, len(data)
        start += skip_preamble(data[start : min(end, start + 1000)])
        self._pending.append(_Entity(data, start, end, entity.choice))

    def _find_parts(self, entity: _Entity, boundary: bytes) -> list[tuple[int, int]] | None:
        if self._bytes_left < 0:
            return None
        self._bytes_left -= entity.end - entity.start
        spans = self._split(entity, boundary) if boundary else None
        if spans is None:
            self._bytes_left -= 4 * (entity.end - entity.start)
            near = min(entity.end, entity.start + _MAX_PREAMBLE)
            if likely := _LIKELY_DELIMITER.search(entity.data, entity.start, near):
                self._flaws.append("wrong-boundary")
                return self._split(entity, likely[1].rstrip())
        return spans

    def _split(self, entity: _Entity, boundary: bytes) -> list[tuple[int, int]] | None:
        """The spans between delimiters that are not blank, or None if no delimiter opens one."""
        data, position, end = entity.data, entity.start, entity.end
        delimiter = b"\n--" + boundary
        spans = []
        start = None
        while self._delimiters_left and (found := find(data, delimiter, b"-", position, end)) >= 0:
            self._delimiters_left -= 1
            position = found + len(delimiter)
            ending = _DELIMITER_END.match(data, position, end)
            if ending is None:  # a longer boundary that starts with this one
                continue
            if start is not None and _NOT_BLANK.search(data, start, found):
                spans.append((start, found))
            if ending[1] and start is not None:
                if not spans:  # no part to show, so whatever text there is stands outside them
                    return None
                return spans
            start = ending.end()
        if start is None:
            return None
        self._flaws.append("unclosed-multipart")
        return [*spans, (start, end)]


def _describe(values: dict[str, str], default_type: str) -> tuple[Part, bytes, bool]:
    """The part, its boundary and whether it is an attachment."""
    declared = values.get("content-type", "")
    kind = _TYPE.match(declared)
    parameters = parse_parameters(declared)
    part = Part(f"{kind[1]}/{kind[2]}".lower() if kind else default_type)
    part.charset = _first_token(parameters.get("charset"))
    part.encoding = _first_token(values.get("content-transfer-encoding"))
    disposition = values.get("content-disposition", "")
    if filename := parse_parameters(disposition).get("filename") or parameters.get("name"):
        filename = " ".join(decode_header(filename[:2000], part.charset).split())
        # The extension is what tells.
        part.filename = filename if len(filename) <= 200 else filename[:150] + filename[-50:]
    boundary = parameters.get("boundary", "").encode("latin-1").rstrip()
    return part, boundary, disposition[:10].lower() == "attachment"


def _first_token(value: str | None) -> str:
    token = _TOKEN.search(value) if value else None
    return token[0].lower() if token else ""
