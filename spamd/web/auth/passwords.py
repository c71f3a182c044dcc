"""Asking the IMAP server whether a password is right. It is used once, and not kept."""

import threading
import time
from collections import Counter
from urllib.parse import urlsplit

from msgspec.structs import replace

from spamd.config import Settings
from spamd.config.imap import Account
from spamd.config.settings import Users
from spamd.config.users import Directory
from spamd.daemon.log import log
from spamd.errors import PyspamdError
from spamd.feedback.imap.logins import Login
from spamd.feedback.imap.session import LoginRefusedError, Session

TRIES = 5  # for one name, in each pause
PAUSE_SECONDS = 600
_AT_ONCE = 2  # so that a slow server leaves threads for the other pages
_LONGEST = 320


class NotSignedInError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Passwords:
    def __init__(self, settings: Settings) -> None:
        self._web = settings.web
        self._users = Directory(settings)
        # An alias says where mail goes. It does not hand one account the mail of another.
        self._logins = Directory(replace(settings, users=Users(settings.users.domain, "")))
        self._lines = threading.Semaphore(_AT_ONCE)
        self._failures: Counter[int] = Counter()
        self._pardon = 0.0

    def user_of(self, name: str, password: str) -> str:
        """Raises NotSignedInError."""
        name = name.strip()
        wrong = NotSignedInError(403, "The name or the password is wrong.")
        if not all(0 < len(text) <= _LONGEST and text.isprintable() for text in (name, password)):
            raise wrong
        user = self._logins.user_of(name)
        if time.monotonic() > self._pardon:
            self._failures, self._pardon = Counter(), time.monotonic() + PAUSE_SECONDS
        if self._failures[hash(user)] >= TRIES:
            raise NotSignedInError(429, "Too many wrong passwords. Try again in ten minutes.")
        if not self._lines.acquire(blocking=False):
            raise NotSignedInError(503, "Others are signing in. Try again in a moment.")
        try:
            self._log_in(name, password)
        except LoginRefusedError:
            self._failures[hash(user)] += 1
            log.warning("review page: wrong password for %a", name)
            raise wrong from None
        except PyspamdError as error:
            log.error("review page: %s cannot check passwords: %a", self._web.imap, str(error))
            raise NotSignedInError(503, "The mail server cannot be asked just now.") from None
        finally:
            self._lines.release()
        if self._users.user_of(user) != user:
            raise NotSignedInError(
                403, "That name is an alias here. Sign in as the mailbox that it leads to."
            )
        return user

    def _log_in(self, name: str, password: str) -> None:
        url = urlsplit(self._web.imap)
        tls = url.scheme == "imaps"
        account = Account(self._web.imap, ca_file=self._web.imap_ca_file)
        port = url.port or (993 if tls else 143)
        login = Login(account, url.hostname or "", port, tls, name, "", lambda: password)
        with Session(login) as session:
            session.offers("IMAP4REV1")  # the first question logs in
