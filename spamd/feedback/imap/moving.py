"""Moving one delivered message into a user's Junk, or out of it."""

from collections.abc import Callable
from datetime import date
from functools import cached_property
from itertools import batched

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.errors import NoInputError
from spamd.feedback.imap.folders import classify
from spamd.feedback.imap.logins import Login, logins_of
from spamd.feedback.imap.reading import BODY
from spamd.feedback.imap.scan import text_of
from spamd.feedback.imap.session import Session
from spamd.mail.folder_names import GOOD_MAIL
from spamd.mail.identity import identify
from spamd.store.tables.imap_state import Role
from spamd.types import DAY, ParsedMessage

_MOST_COMPARED = 500  # in a folder, for a message that has no Message-ID to search by


class Mover:
    """Its methods raise PyspamdError."""

    def __init__(self, settings: Settings, users: Directory) -> None:
        self._settings, self._users = settings, users

    def reaches(self, user: str) -> bool:
        return self._login_of(user) is not None

    def to_junk(
        self, user: str, message: ParsedMessage, came: float, before: Callable[[str], object]
    ) -> str:
        """The folder that it was in, which `before` is told first. Empty if there is none."""
        with Session(login := self._insist_on_login(user)) as session:
            good, junk = _folders(session, login)
            for folder in good:
                if uids := _find(session, folder, message, came):
                    before(folder)
                    session.move(uids, junk[0])
                    return folder
        return ""

    def from_junk(self, user: str, message: ParsedMessage, came: float, to: str = "INBOX") -> bool:
        with Session(login := self._insist_on_login(user)) as session:
            good, junk = _folders(session, login)
            for folder in junk:
                if uids := _find(session, folder, message, came):
                    session.move(uids, to if to in good else "INBOX")
                    return True
        return False

    def to_folder(self, user: str, message: ParsedMessage, came: float, to: str) -> bool:
        """From the Inbox."""
        with Session(login := self._insist_on_login(user)) as session:
            good = _folders(session, login)[0][1:]
            if uids := to in good and _find(session, "INBOX", message, came):
                session.move(uids, to)
            return bool(uids)

    def _insist_on_login(self, user: str) -> Login:
        if not (login := self._login_of(user)):
            raise NoInputError("no account in imap.accounts opens this mailbox")
        return login

    def _login_of(self, user: str) -> Login | None:
        return next(filter(None, map(self._logins.get, self._users.names_of(user))), None)

    @cached_property
    def _logins(self) -> dict[str, Login]:
        return {
            self._users.user_of(account.user or login.name): login
            for account in self._settings.imap.accounts
            for login in logins_of(account, self._settings.folder, None)
        }


def _folders(session: Session, login: Login) -> tuple[list[str], list[str]]:
    """Those of good mail, the Inbox first, and those of spam."""
    kinds, roles = classify(session.folders(), login.account.spam_folders, ())
    if not (junk := [name for name, role in roles.items() if role is Role.JUNK]):
        raise NoInputError("the mailbox has no Junk folder")
    return sorted((name for name in kinds if kinds[name] in GOOD_MAIL), key="INBOX".__ne__), junk


def _find(session: Session, folder: str, message: ParsedMessage, came: float) -> list[int]:
    """Anyone can copy a Message-ID, so the whole identity has to agree."""
    session.examine(folder)
    criteria: list[str | date] = ["UNDELETED", "SINCE", date.fromtimestamp(came - 2 * DAY)]
    if (id := message.excerpt.header("message-id")).isascii() and id.isprintable() and id:
        criteria += "HEADER", "Message-ID", id
    return [
        uid
        for uids in batched(session.search(*criteria)[-_MOST_COMPARED:], 10, strict=False)
        for uid, fetched in session.fetch(uids, BODY)
        if identify(text_of(fetched)) == message.identity
    ]
