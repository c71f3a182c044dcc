"""Who is looking, and what they may see."""

from collections.abc import Callable

from msgspec import Struct

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.config.web import EVERYONE


class Viewer(Struct, frozen=True):
    user: str  # empty for an administrator who has no mailbox here
    admin: bool = False

    @property
    def only(self) -> str | None:
        """The one user whose mail is shown. None for everyone's."""
        return None if self.admin else self.user

    def owns(self, user: str) -> bool:
        return bool(self.user) and user == self.user

    def sees(self, user: str) -> bool:
        """Whether this user's envelopes and verdicts are shown."""
        return self.admin or self.owns(user)

    def labeller_for(self, user: str) -> str:
        """On someone else's mail, an administrator speaks for the site and not for them."""
        return self.user if self.owns(user) else ""


def open_to_admin(settings: Settings) -> Callable[[str], bool]:
    """The test of whether the administrator may read a user's subjects and text."""
    names = settings.web.admin_reads
    if EVERYONE in map(str.lower, names):
        return lambda user: True
    return Directory(settings).among(names)
