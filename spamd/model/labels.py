"""What a message is called, and by whom."""

from enum import StrEnum


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"


class Source(StrEnum):
    """Who or what says so. A label replaces only one from a source that is no stronger."""

    FILTER = "filter"  # we or another filter put it in Junk, and nobody has objected
    KEPT = "kept"  # answered, or left in the Inbox for days
    FOLDER = "folder"  # found where it lies, with no sign of who put it there
    COMMAND = "command"
    REPORT = "report"
    MOVE = "move"

    @property
    def by_person(self) -> bool:
        """Whether someone gave the label on purpose, as opposed to leaving mail where it was."""
        return self in (Source.COMMAND, Source.REPORT, Source.MOVE)

    @property
    def strength(self) -> int:
        return 2 if self.by_person else int(self is not Source.FILTER)
