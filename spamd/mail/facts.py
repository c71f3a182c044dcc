"""What was found out about a message's sender when it arrived. It is stored with the excerpt.

As there, add fields at the end with a default, and never reorder them.
"""

from enum import StrEnum

from msgspec import Struct


class AuthResultsHeader(Struct, array_like=True, gc=False):
    """An Authentication-Results header, which anyone may have written."""

    depth: int  # how many of the excerpt's relays stand above it
    value: str
    via: list[str] = []  # the private addresses that it has come from since, above the border
    by: str = ""  # the host that wrote the border hop, if this is the first header below that


class Authorship(StrEnum):
    """Whether the From address is the sender's to use."""

    PROVEN = "proven"
    UNPROVEN = "unproven"
    UNKNOWN = "unknown"  # nothing checked it, or the check that mattered could not be made


class AuthResult(Struct, frozen=True, array_like=True, gc=False):
    method: str  # "spf", "dkim", "dmarc" or "arc"
    result: str  # in the words of RFC 8601
    domain: str = ""
    policy: str = ""  # of DMARC that failed: "quarantine" or "reject", if the domain asks for that


class Facts(Struct, array_like=True):
    client: str = ""  # the true one, behind this site's relays
    authorship: Authorship = Authorship.UNKNOWN
    checks: list[AuthResult] = []
    listings: list[str] = []  # in DNS lists
    language: str = ""
    correspondent: bool = False  # a recipient has written to the From address
    # How it compares with the site's other mail; None until that has been looked at.
    signals: list[str] | None = None
