"""One connection to one mailbox. If it drops, it is made again and the command is repeated.

Folders are opened read-only and bodies are fetched with PEEK. Only `move` and `remove` change
anything.
"""

import ipaddress
import math
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, Self

from imapclient import IMAPClient, SocketTimeout  # type: ignore[import-untyped]

from spamd.errors import ConfigError, PyspamdError, TryLaterError
from spamd.feedback.imap.folders import Listed
from spamd.feedback.imap.logins import Login
from spamd.types import DAY

_TIMEOUT = SocketTimeout(connect=15, read=120)
_TRIES = 3
_PAUSE_SECONDS = 1  # for a server that is restarting
_IDLE_SECONDS = 240  # under the time for which most routers remember a quiet connection
_POLL_SECONDS = 3
_THROTTLED = re.compile(
    r"throttl|\[(?:OVERQUOTA|LIMIT|UNAVAILABLE)\]|bandwidth"
    r"|too many (?:simultaneous|connections|requests)"
    r"|authenticated but not connected|server unavailable",  # the last two are Exchange's
    re.IGNORECASE,
)
_BACK_OFF = re.compile(r"Backoff Time: *(\d{1,9}) *milli", re.IGNORECASE)
_BACK_OFF_SECONDS = 900  # where the server names no time
_SHORT_SECONDS, _SHORT_WAITS = 10, 5  # a run sits out so many pauses of this length

Fetched = dict[bytes, Any]


class LoginRefusedError(PyspamdError):
    exit_status = os.EX_NOPERM


class UnsafeServerError(PyspamdError):
    """Nothing has been sent to it."""

    exit_status = os.EX_UNAVAILABLE


class CommandFailedError(TryLaterError):
    """The server is there, but will not do this."""


class CopyInterruptedError(TryLaterError):
    """Only a look at the target folder can tell whether the copy was made."""


class ThrottledError(TryLaterError):
    def __init__(self, cause: str, seconds: float) -> None:
        self.until = time.time() + seconds
        super().__init__(
            f"{cause}; a run after {time.strftime('%F %R', time.localtime(self.until))} will go on"
        )


class Session:
    def __init__(self, login: Login) -> None:
        self.downloaded = 0  # bytes
        self.allowance = math.inf
        self._login = login
        self._plain_refused, self._waits = False, 0
        self._flags: set[bytes] = set()  # that the open folder has
        self._client: Any = None
        self._folder: tuple[str, int] | None = None  # and its UIDVALIDITY

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._client and not kind:
            with suppress(OSError, IMAPClient.Error):
                self._client.logout()
        self._hang_up()

    def offers(self, capability: str) -> bool:
        return bool(self._ask(lambda client: client.has_capability(capability)))

    def folders(self) -> list[Listed]:
        shared: tuple[str, ...] = ()
        if self.offers("NAMESPACE"):
            spaces = self._ask(lambda client: client.namespace())
            shared = tuple(name for name, _ in (*(spaces.other or ()), *(spaces.shared or ())))
        return [
            Listed(
                "INBOX" if name.upper() == "INBOX" else name,
                (separator or b"").decode(),
                frozenset(flag.decode().lower() for flag in flags),
                any(prefix and name.startswith(prefix) for prefix in shared),
            )
            for flags, separator, name in self._ask(lambda client: client.list_folders())
        ]

    def stamp(self, folder: str) -> tuple[int, ...]:
        """UIDVALIDITY, UIDNEXT, the number of messages and, if it is kept, a count of changes."""
        items = ["UIDVALIDITY", "UIDNEXT", "MESSAGES"]
        items += ["HIGHESTMODSEQ"] * self.offers("CONDSTORE")
        if self._folder and self._folder[0] == folder:  # its STATUS may be stale (RFC 3501, 6.3.10)
            self._ask(lambda client: client.close_folder())  # read-only, so nothing is expunged
            self._folder = None
        status = self._ask(lambda client: client.folder_status(folder, items))
        return tuple(int(status.get(item.encode(), 0)) for item in items)

    def examine(self, folder: str, validity: int | None = None) -> int:
        """Open a folder, which must still have this UIDVALIDITY. Returns its number of messages."""
        self._folder = None
        opened = self._ask(lambda client: client.select_folder(folder, readonly=True))
        _insist_on_validity(opened, folder, validity)
        self._folder = folder, opened.get(b"UIDVALIDITY", 0)
        self._flags = {flag.lower() for flag in opened.get(b"FLAGS", ())}
        return int(opened.get(b"EXISTS", 0))

    def search(self, *criteria: str | date) -> list[int]:
        return list(self._ask(lambda client: client.search(list(criteria))))

    def with_keyword(self, keyword: str) -> list[int]:
        """Exchange refuses this search, and hangs up on a client that keeps trying."""
        if keyword.lower().encode() in self._flags:
            with suppress(CommandFailedError):
                return self.search("KEYWORD", keyword)
        return []

    def fetch(self, uids: Sequence[int], *items: str) -> Iterator[tuple[int, Fetched | None]]:
        """None for a message that the server cannot give. One that has gone is left out."""
        if self.downloaded >= self.allowance:
            raise ThrottledError("it has read as much as the provider allows in a day", DAY)
        try:
            fetched = self._ask(lambda client: client.fetch(uids, items))
        except CommandFailedError:
            if len(uids) == 1:
                yield uids[0], None
            else:
                yield from self.fetch(uids[: len(uids) // 2], *items)
                yield from self.fetch(uids[len(uids) // 2 :], *items)
            return
        texts = (one for parts in fetched.values() for one in parts.values())
        self.downloaded += sum(len(text) for text in texts if isinstance(text, bytes))
        yield from fetched.items()

    def move(self, uids: Sequence[int], target: str) -> None:
        """From the open folder. No other message is touched, not even one marked as deleted."""
        if self.offers("MOVE"):
            self._change(lambda client: client.move(uids, target))
            return

        def copy(client: Any) -> None:
            try:
                client.copy(uids, target)
            except (OSError, IMAPClient.AbortError) as error:  # a second try might copy twice
                raise CopyInterruptedError(f"the server hung up while copying: {error}") from None

        self._change(copy)
        self.remove(uids)

    def add_keyword(self, uids: Sequence[int], keyword: str) -> None:
        with suppress(CommandFailedError):  # not every server keeps keywords
            self._change(lambda client: client.add_flags(uids, [keyword], silent=True))

    def remove(self, uids: Sequence[int]) -> None:
        """The originals of messages that have been copied."""

        def remove(client: Any) -> None:
            client.delete_messages(uids, silent=True)
            if client.has_capability("UIDPLUS"):
                client.uid_expunge(uids)

        self._change(remove)

    def _change(self, command: Callable[[Any], object]) -> None:
        assert self._folder
        folder, validity = self._folder

        def change(client: Any) -> None:
            _insist_on_validity(client.select_folder(folder), folder, validity)
            command(client)

        try:
            self._ask(change)
        except BaseException:
            self._hang_up()  # so that the folder is never closed while it can be written
            raise
        self.examine(folder, validity)

    def wait_for_change(self) -> bool:
        """In the open folder. False if a while went by without one."""

        before = self._client

        def wait(client: Any) -> bool:
            if client is not before:  # anything may have happened while we were cut off
                return True
            if not client.has_capability("IDLE"):
                time.sleep(_POLL_SECONDS)
                return any(map(_is_change, client.noop()[1]))
            # News that came while we were not idling is sent first, and may already be buffered.
            if any(map(_is_change, client.noop()[1])):
                return True
            client.idle()
            news = client.idle_check(_IDLE_SECONDS)
            return any(map(_is_change, news + client.idle_done()[1]))

        return self._ask(wait)

    def _ask[Answer](self, command: Callable[[Any], Answer]) -> Answer:
        tries = 0
        while True:
            tries += 1
            reached = False
            try:
                self._client = self._client or self._connect()
                reached = True
                return command(self._client)
            except (OSError, IMAPClient.AbortError) as error:
                self._hang_up()
                self._back_off(str(error))
                if tries == _TRIES or isinstance(error, TimeoutError):
                    raise self._lost(error, reached) from None
                if tries > 1 and not reached:
                    time.sleep(_PAUSE_SECONDS)
            except (IMAPClient.Error, ValueError) as error:  # the second is a reply not understood
                if self._back_off(str(error)):
                    continue
                failure = CommandFailedError if reached else TryLaterError
                raise failure(str(error)[:300]) from None

    def _back_off(self, reply: str) -> bool:
        """If the server asks for a pause, sits it out or raises. Returns whether it did ask."""
        if not _THROTTLED.search(reply):
            return False
        named = _BACK_OFF.search(reply)
        seconds = min(int(named[1]) / 1000, DAY) if named else _BACK_OFF_SECONDS
        self._waits += 1
        if seconds > _SHORT_SECONDS or self._waits > _SHORT_WAITS:
            raise ThrottledError(f"the server asks for a pause ({reply[:200]})", seconds)
        time.sleep(seconds)
        return True

    def _lost(self, error: Exception, reached: bool) -> TryLaterError:
        cause = getattr(error, "strerror", None) or str(error)
        if not isinstance(error, TimeoutError):
            if reached:
                return CommandFailedError(f"the server hung up: {cause}")
        elif not (reached or self._login.implicit_tls):
            cause += ". If that port starts with TLS, write imaps://"
        return TryLaterError(f"cannot reach port {self._login.port}: {cause}")

    def _connect(self) -> Any:
        login = self._login
        secret = login.secret()  # first, as a command may take longer than the server waits
        client = None
        try:
            context = self._tls() if login.implicit_tls else None
            client = IMAPClient(
                login.host, login.port, ssl=bool(context), ssl_context=context, timeout=_TIMEOUT
            )
            client._imap.debug = 0  # else each line, secrets and mail too, is handed to logging
            client.normalise_times = False
            if not context:
                self._start_tls(client)
            self._log_in(client, secret)
            if self._folder:
                folder, validity = self._folder
                _insist_on_validity(client.select_folder(folder, readonly=True), folder, validity)
        except BaseException as error:
            _shut(client)
            if isinstance(error, ssl.SSLCertVerificationError):
                raise UnsafeServerError(
                    f"its certificate is not trusted ({error.verify_message}). "
                    "Check the host's name, or give the certificate's issuer as the CA file"
                ) from None
            if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
                raise UnsafeServerError(
                    f"port {login.port} does not start with TLS; write imap:// for STARTTLS"
                ) from None
            raise
        return client

    def _start_tls(self, client: Any) -> None:
        wanted = self._login.account.ca_file or client.has_capability("LOGINDISABLED")
        if not wanted and is_loopback(client.socket().getpeername()[0]):
            return
        if not client.has_capability("STARTTLS"):
            raise UnsafeServerError(
                "it does not offer STARTTLS, and the password is not sent in the clear; "
                "try imaps://"
            )
        client.starttls(self._tls())

    def _tls(self) -> ssl.SSLContext:
        ca_file = self._login.account.ca_file
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            cause = "no certificate in PEM form" if isinstance(error, ssl.SSLError) else None
            raise ConfigError(f"{ca_file}: {cause or error.strerror}") from None
        if ca_file:  # a private CA often lacks extensions that public ones must have
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def _log_in(self, client: Any, secret: str) -> None:
        login = self._login
        plain = client.has_capability("AUTH=PLAIN") and not self._plain_refused
        can_login = (login.name + secret).isascii() and not client.has_capability("LOGINDISABLED")
        try:
            if login.account.token_command:
                if client.has_capability("AUTH=XOAUTH2"):
                    client.oauth2_login(login.name, secret.strip())
                else:
                    client.oauthbearer_login(login.name, secret.strip())
            elif login.master:
                client.plain_login(login.master, secret, login.name)
            elif not can_login:
                client.plain_login(login.name, secret)
            elif not plain or not self._try_plain(client, secret):
                client.login(login.name, secret)
        except IMAPClient.Error as error:
            farewell = client._imap.untagged_responses.get("BYE", "")  # which the error may lack
            reply = f"{error} {farewell}".replace(secret, "...").rstrip()[:300]
            if not _is_refusal(error):
                raise ConnectionResetError(reply) from None
            raise LoginRefusedError(f"the login was refused: {reply}") from None

    def _try_plain(self, client: Any, secret: str) -> bool:
        """iCloud and Microsoft offer it, and may yet take only LOGIN."""
        try:
            client.plain_login(self._login.name, secret)
        except IMAPClient.Error as error:
            if not _is_refusal(error):
                raise
            self._plain_refused = True
        return not self._plain_refused

    def _hang_up(self) -> None:
        _shut(self._client)
        self._client = None


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _is_refusal(error: Exception) -> bool:
    """As opposed to a server that hangs up, or is busy."""
    cut_off = isinstance(error.__context__ or error, IMAPClient.AbortError)
    return not cut_off and not _THROTTLED.search(str(error))


def _insist_on_validity(opened: Fetched, folder: str, validity: int | None) -> None:
    if validity is not None and opened.get(b"UIDVALIDITY", 0) != validity:
        raise TryLaterError(f"{folder} was renumbered just now; the next run will read it afresh")


def _is_change(response: tuple[Any, ...]) -> bool:
    return len(response) > 1 and response[1] in (b"EXISTS", b"EXPUNGE", b"FETCH")


def _shut(client: Any) -> None:
    if client:
        with suppress(OSError):
            client.shutdown()
