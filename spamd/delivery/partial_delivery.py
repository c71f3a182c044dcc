"""Who already has a message that an SMTP client was told to send again.

An SMTP client takes one answer for all recipients. When the next hop's answers differ, 250 would
lose mail and 5xx would bounce it, so the message is deferred, and two things are noted. Those who
took it get no second copy at the retry. Those who fared worse are put off once at RCPT, which
parts them from the others and so gets them an answer of their own.

The notes are empty files named by a digest, so that every worker sees them, after a restart too.
Without them mail is repeated, never lost.
"""

import logging
import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from spamd.delivery.replies import Reply
from spamd.mail.headers import split_message
from spamd.mail.identity import identify_arrival

log = logging.getLogger(__name__)

_KEEP_SECONDS = 7 * 86400  # senders give up after five days
_exists = os.path.exists  # Path.exists raises in a closed folder, which must not stop mail


class PartialDeliveries:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put_off(self, sender: str, recipient: str) -> bool:
        """True once for a recipient who fared worse."""
        return _exists(self._folder) and self._remove(self._note(sender, recipient))

    def served(self, sender: str, recipients: list[str], head: bytes) -> set[str]:
        """Those who have this message."""
        if not _exists(self._folder):
            return set()
        message = _fingerprint(head)
        return {each for each in recipients if _exists(self._note(sender, each, message))}

    def note(self, sender: str, answers: list[tuple[str, Reply]], head: bytes) -> None:
        """The answers, by recipient, differ."""
        best = min(answer.code // 100 for _, answer in answers)
        message = _fingerprint(head)
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            for recipient, answer in answers:
                if answer.accepted:
                    self._note(sender, recipient, message).touch()
                elif answer.code // 100 != best:
                    self._note(sender, recipient).touch()
            for path in self._folder.iterdir():
                with suppress(FileNotFoundError):  # another worker was first
                    if path.stat().st_mtime < time.time() - _KEEP_SECONDS:
                        path.unlink()
        except OSError as error:
            log.error("some recipients will get a message twice: %s", error)

    def settle(self, sender: str, recipients: set[str], head: bytes) -> None:
        """The client is about to hear 250, so a message like this one will be a new message."""
        message = _fingerprint(head)
        for recipient in recipients:
            self._remove(self._note(sender, recipient, message))
        with suppress(OSError):
            self._folder.rmdir()  # if it is empty: other mail then pays for no fingerprint

    def _note(self, sender: str, recipient: str, message: bytes = b"") -> Path:
        return self._folder / sha256(ascii((sender, recipient, message)).encode()).hexdigest()

    def _remove(self, note: Path) -> bool:
        try:
            note.unlink()
        except OSError:
            return False
        return True


def _fingerprint(head: bytes) -> bytes:
    """Stricter than the identity, but like it blind to the Received header of each attempt."""
    arrival = split_message(head)
    return sha256(
        identify_arrival(arrival) + ascii(arrival.fields).encode() + arrival.body
    ).digest()
