"""The bounded part of a message that the filter reads, and that the ledger keeps.

Text stands here as the sender wrote it, before any folding of case or look-alike letters, so that
a better tokeniser can learn again from stored excerpts. Stored excerpts outlive releases: add
fields at the end with a default, and never reorder them. No string holds a lone surrogate.
"""

from functools import cached_property

from msgspec import Struct

from spamd.mail.facts import AuthResultsHeader, Facts

QR_CODE = "QR code"  # what a link shows, if it was found in one


class Link(Struct, array_like=True, gc=False):
    target: str
    shown: str = ""  # the anchor's visible text, or an image's alt text
    image: bool = False  # fetched for display rather than followed by a click


class Part(Struct, array_like=True, gc=False):
    """One node of the MIME tree, containers included."""

    content_type: str
    charset: str = ""
    encoding: str = ""
    filename: str = ""
    size: int = 0  # about the decoded size, whatever the line ends; 0 for a container


class Attachment(Struct, array_like=True, gc=False):
    """An attached file, or a file inside one."""

    name: str  # after those of the files that hold it, as in "scans.zip/invoice.pdf"
    kind: str = ""  # by its first bytes, as the usual extension of such a file
    digest: bytes = b""  # of its start
    features: list[str] = []  # such as "macros"; attachments/kinds.py has them all
    text: str = ""
    links: list[Link] = []  # the excerpt's links have them too


class Relay(Struct, array_like=True, gc=False):
    """One Received header, without its date, queue ID or recipient."""

    helo: str = ""
    name: str = ""  # from reverse DNS
    address: str = ""
    by: str = ""  # the receiving host, its software and protocol; empty for our own border


class Excerpt(Struct, array_like=True, dict=True):
    # Lower-case name and decoded, unfolded value, in order. Nothing added after arrival is here.
    headers: list[tuple[str, str]] = []
    relays: list[Relay] = []  # from the hop that brought it to this site back to the origin
    text: str = ""  # what a reader sees
    hidden: str = ""  # text in the HTML that a reader does not see
    alternative: str = ""  # the plain-text twin that a reader of the HTML never opens
    markup: str = ""  # the first HTML tags, with their attributes
    links: list[Link] = []
    parts: list[Part] = []
    flaws: list[str] = []  # short names for breaches of the standards, such as "no-boundary"
    # These depend on the way that a copy has come, and are no part of the message itself.
    auth_headers: list[AuthResultsHeader] = []  # from the top; dropped once the facts are settled
    facts: Facts | None = None
    inner: list[str] = []  # private addresses that it has come from since the border; dropped too
    bounced: str = ""  # in a bounce, the Message-ID of what it returns
    attachments: list[Attachment] = []
    virus: str = ""  # as the scanner names it

    def attached_text(self) -> str:
        return "".join([f"\n{one.text}" for one in self.attachments if one.text])

    def with_attached_text(self, body: str, characters: int) -> str:
        """So many characters, of which a long body leaves a third for what is attached."""
        attached = self.attached_text() if self.attachments else ""
        return (body[: characters - min(len(attached), characters // 3)] + attached)[:characters]

    def client_hop(self) -> Relay | None:
        """The hop from the true client, once the facts name one."""
        client = self.facts and self.facts.client
        return next((hop for hop in self.relays if hop.address == client), None) if client else None

    def header(self, name: str) -> str:
        """The first value under this lower-case name, or an empty string."""
        return self.first_headers.get(name, "")

    @cached_property
    def first_headers(self) -> dict[str, str]:
        """The first value under each name. For other headers, make a copy with `replace`."""
        return dict(reversed(self.headers))
