"""What a message is called, and by whom."""

from enum import IntEnum, StrEnum

from msgspec import Struct

SITE = ""  # in the place of a user


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"


class Basis(IntEnum):
    """What a message's class rests on, from the weakest to the firmest."""

    PRESUMED = -1  # no label at all: our verdict was clear, and nobody has corrected it
    ECHO = 0  # the message was found where our own verdict put it
    HEARSAY = 1  # where another filter put it
    FOUND = 2  # where a person keeps it
    TOLD = 3  # a person named it in a command
    ACTED = 4  # a person moved or reported it

    @property
    def by_person(self) -> bool:
        """Whether someone gave the label on purpose, as opposed to leaving mail where it was."""
        return self >= Basis.TOLD


class Source(StrEnum):
    """Who or what says so. A label replaces only one from a source that is no stronger."""

    FILTER = "filter"  # we or another filter put it in Junk, and nobody has objected
    KEPT = "kept"  # answered, or left in the Inbox for days
    FOLDER = "folder"  # found where it lies, with no sign of who put it there
    COMMAND = "command"
    REPORT = "report"
    MOVE = "move"

    @property
    def basis(self) -> Basis:
        return _BASES[self]

    @property
    def by_person(self) -> bool:
        return self.basis.by_person

    @property
    def strength(self) -> int:
        return min(self.basis, Basis.TOLD)


_BASES = {
    Source.FILTER: Basis.HEARSAY,
    Source.KEPT: Basis.FOUND,
    Source.FOLDER: Basis.FOUND,
    Source.COMMAND: Basis.TOLD,
    Source.REPORT: Basis.ACTED,
    Source.MOVE: Basis.ACTED,
}


class UserLabel(Struct, frozen=True, gc=False):
    user: str
    is_spam: bool
    basis: Basis
    corrected: float = 0  # when it was given, if it is a correction
