"""What the reader of one kind of file finds in it."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from spamd.mail.excerpt import Link

LARGEST_FILE = 8 << 20  # bytes that are unpacked of one


class Member(Struct):
    """A file inside another. It can be read only until the next is asked for."""

    name: str
    read: Callable[[int], bytes]  # so many bytes, from its start
    features: list[str] = []

    @classmethod
    def of(cls, name: str, data: bytes) -> Member:
        return cls(name, lambda size: data[:size])


class Contents(Struct):
    text: str = ""
    links: list[Link] = []  # besides those that the text spells out
    features: list[str] = []
    members: Iterable[Member] = ()
    kind: str = ""  # where opening it shows more than its first bytes did
