"""What the site's own users may send."""

from typing import Annotated

from msgspec import Meta, field

from spamd.config.section import Section

Limit = Annotated[int, Meta(ge=0, le=10_000_000)]  # 0 is none


class OwnLimits(Section, frozen=True):
    """One user's or domain's. What it leaves out is the site's."""

    stop_spam: bool | None = None
    messages_an_hour: Limit | None = None
    recipients_an_hour: Limit | None = None


class Outbound(Section, frozen=True):
    stop_spam: bool = True
    messages_an_hour: Limit = 0
    recipients_an_hour: Limit = 0
    users: dict[str, OwnLimits] = field(default_factory=dict)
    notify: str = "postmaster"
