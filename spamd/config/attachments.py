"""What is done about dangerous files and viruses."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from spamd.config.section import Section
from spamd.mail.attachments.kinds import DANGEROUS

ActionName = Literal["deliver", "tag", "hold", "reject"]

_TYPE = re.compile(r"[\w-]{1,30}")


class Attachments(Section, frozen=True):
    action: ActionName = "tag"
    also_dangerous: tuple[str, ...] = ()
    not_dangerous: tuple[str, ...] = ()
    virus_action: ActionName = "tag"
    scan_seconds: Annotated[float, Meta(ge=0.1, le=120)] = 15

    @property
    def dangerous(self) -> frozenset[str]:
        added, removed = (set(map(_bare, one)) for one in (self.also_dangerous, self.not_dangerous))
        return DANGEROUS.union(added) - removed


def attachment_faults(attachments: Attachments) -> Iterator[tuple[str, str]]:
    for key in "also_dangerous", "not_dangerous":
        for index, text in enumerate(getattr(attachments, key)):
            if not _TYPE.fullmatch(_bare(text)):
                yield f"attachments.{key}[{index}]", f"{text!r} is not one extension, such as docm"


def _bare(extension: str) -> str:
    return extension.strip().lstrip("*.").lower()
