"""The seal in our result header, by which mail that comes round again is known.

It is a keyed digest of our headers and of all that the filter reads, the hop from outside
included. So it holds through a queue, an alias or another filter, and fails on other content, on
altered marks, and on a copy that has left the site and come back.
"""

import hmac
import re
import time

from msgspec import msgpack
from msgspec.structs import replace

from spamd.config import Settings
from spamd.filter import Filter, Judgement, Known
from spamd.mail.marks import Field, names_pattern
from spamd.model.verdict import Ruling
from spamd.servers.results import RESULT_HEADER, Marking, marking_for

_NOTICE_ID = "none"
NOTICE_RESULT = f"unscored; reason=notice; id={_NOTICE_ID}"
_DAYS = 6  # a day more than a queue keeps mail
_DAY_SECONDS = 86400
_DIGEST_BYTES = 10
_SEALED_RESULT = re.compile(
    rb"^%s:[^\n]{0,200}; id=([0-9a-z]++)(; seal=([0-9a-f]{4})([0-9a-f]{%d}))"
    % (RESULT_HEADER.encode(), 2 * _DIGEST_BYTES),
    re.MULTILINE,
)


class Sealer:
    def __init__(self, door: Filter, marking: Marking) -> None:
        self._door = door
        self._marks = re.compile(
            rb"(?<![^\r\n])(?:%s).*+(?:\n[ \t].*+)*+" % names_pattern(marking.names), re.IGNORECASE
        )

    def sealed(self, known: Known, fields: list[Field]) -> list[Field]:
        """Our headers, with the seal at the end of the last, if the site's key can be read."""
        day = int(time.time() // _DAY_SECONDS)
        marks = "".join([f"{name}:{value}" for name, value in fields]).encode()
        digest = self._digest(day, known, marks)
        *others, (name, result) = fields
        return [*others, (name, f"{result}; seal={day:04x}{digest}")] if digest else fields

    def earlier_id(self, known: Known, headers: bytes) -> str | None:
        """The ID that the message was given, if it bears a good seal."""
        if b"; seal=" not in headers or not (found := _SEALED_RESULT.search(headers)):
            return None
        day = int(found[3], 16)
        if abs(time.time() // _DAY_SECONDS - day) > _DAYS:
            return None
        marks = b"".join(self._marks.findall(headers)).replace(found[2], b"", 1)
        good = hmac.compare_digest(self._digest(day, known, marks).encode(), found[4])
        return found[1].decode() if good else None

    def _digest(self, day: int, known: Known, marks: bytes) -> str:
        known = replace(known, excerpt=replace(known.excerpt, stamps=[], facts=None, inner=[]))
        content = msgpack.encode(("seal", day, known, marks.translate(None, b" \t\r\n")))
        try:
            return self._door.sign(content)[:_DIGEST_BYTES].hex()
        except Exception:  # whatever ails the model, the filter reports it and mail goes on
            return ""


def left_alone(judgement: Judgement, id: str) -> Judgement:
    """In the place of the judgement on a message that bears a good seal."""
    return Judgement(id, (Ruling(unscored="sealed"),) * len(judgement.rulings))


def unless_notice(
    judgement: Judgement, headers: bytes, door: Filter, settings: Settings
) -> Judgement:
    """For clients that act on the score: sealed spam must get one again, but not our own mail."""
    if judgement.known and NOTICE_RESULT.encode() in headers:
        sealer = Sealer(door, marking_for(settings))
        if sealer.earlier_id(judgement.known, headers) == _NOTICE_ID:
            return left_alone(judgement, _NOTICE_ID)
    return judgement
