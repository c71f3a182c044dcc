"""The seal in our result header, by which mail that comes round again is known.

It is a keyed digest of our headers and of all that the filter reads, the hop from outside
included. So it holds through a queue, an alias or another filter, and fails on other content, on
altered marks, and on a copy that has left the site and come back.
"""

import hmac
import re
import time
from collections.abc import Callable

from msgspec import msgpack
from msgspec.structs import replace

from spamd.marking.headers import RESULT_HEADER
from spamd.marking.splicing import Field, names_pattern
from spamd.types import ParsedMessage

NOTICE_ID = "none"
NOTICE_RESULT = f"unscored; reason=notice; id={NOTICE_ID}"
_DAYS = 6  # a day more than a queue keeps mail
_DAY_SECONDS = 86400
_DIGEST_BYTES = 10
_SEALED_RESULT = re.compile(
    rb"^%s:[^\n]{0,200}; id=([0-9a-z]++)(; seal=([0-9a-f]{4})([0-9a-f]{%d}))"
    % (RESULT_HEADER.encode(), 2 * _DIGEST_BYTES),
    re.MULTILINE,
)


class HeaderSigner:
    def __init__(self, sign: Callable[[bytes], bytes], names: tuple[str, ...]) -> None:
        """`names` are those of our headers."""
        self._sign = sign
        self._marks = re.compile(
            rb"(?<![^\r\n])(?:%s).*+(?:\n[ \t].*+)*+" % names_pattern(names), re.IGNORECASE
        )

    def signed(self, message: ParsedMessage, fields: list[Field]) -> list[Field]:
        """Our headers, with the seal at the end of the last, if the site's key can be read."""
        day = int(time.time() // _DAY_SECONDS)
        marks = "".join([f"{name}:{value}" for name, value in fields]).encode()
        digest = self._digest(day, message, marks)
        *others, (name, result) = fields
        return [*others, (name, f"{result}; seal={day:04x}{digest}")] if digest else fields

    def earlier_id(self, message: ParsedMessage, headers: bytes) -> str | None:
        """The ID that the message was given, if it bears a good seal."""
        if b"; seal=" not in headers or not (found := _SEALED_RESULT.search(headers)):
            return None
        day = int(found[3], 16)
        if abs(time.time() // _DAY_SECONDS - day) > _DAYS:
            return None
        marks = b"".join(self._marks.findall(headers)).replace(found[2], b"", 1)
        good = hmac.compare_digest(self._digest(day, message, marks).encode(), found[4])
        return found[1].decode() if good else None

    def _digest(self, day: int, message: ParsedMessage, marks: bytes) -> str:
        message = replace(
            message, excerpt=replace(message.excerpt, auth_headers=[], facts=None, inner=[])
        )
        content = msgpack.encode(("seal", day, message, marks.translate(None, b" \t\r\n")))
        try:
            return self._sign(content)[:_DIGEST_BYTES].hex()
        except Exception:  # whatever ails the model, the filter reports it and mail goes on
            return ""
