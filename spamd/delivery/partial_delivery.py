"""Who already has a message that an SMTP client was told to send again.

An SMTP client takes one answer for all recipients. When the next hop's answers differ, 250 would
lose mail and 5xx would bounce it, so the message is deferred, and two things are noted. Those who
took it get no second copy at the retry. Those who fared worse are put off once at RCPT, which
parts them from the others and so gets them an answer of their own.

The notes are empty files named by a digest, so that every worker sees them, after a restart too.
Where a file cannot be made, the note is kept in memory that the workers share. Without notes mail
is repeated, never lost.
"""

import logging
import mmap
import os
import struct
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


class _NotesInMemory:
    """Made before the workers are forked. A note has one slot, and pushes out what was there."""

    _SLOT = struct.Struct("32sd")  # a digest, and when it expires
    _SLOTS = 1 << 16

    def __init__(self) -> None:
        self._table = mmap.mmap(-1, self._SLOTS * self._SLOT.size + 1)

    @property
    def used(self) -> bool:
        return bool(self._table[-1])

    def has(self, note: Path) -> bool:
        digest, expires = self._SLOT.unpack_from(self._table, self._offset(note))
        return bool(digest.hex() == note.name and expires > time.time())

    def keep(self, note: Path, seconds: float) -> None:
        digest, self._table[-1] = bytes.fromhex(note.name), 1
        self._SLOT.pack_into(self._table, self._offset(note), digest, time.time() + seconds)

    def _offset(self, note: Path) -> int:
        return int(note.name, 16) % self._SLOTS * self._SLOT.size


_memory = _NotesInMemory()


class PartialDeliveries:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put_off(self, sender: str, recipient: str) -> bool:
        """True once for a recipient who fared worse."""
        return self._any() and self._remove(self._note(sender, recipient))

    def served(self, sender: str, recipients: list[str], head: bytes) -> set[str]:
        """Those who have this message."""
        if not self._any():
            return set()
        message = _fingerprint(head)
        notes = {each: self._note(sender, each, message) for each in recipients}
        return {each for each, note in notes.items() if _exists(note) or _memory.has(note)}

    def note(self, sender: str, answers: list[tuple[str, Reply]], head: bytes) -> None:
        """The answers, by recipient, differ."""
        best = min(answer.code // 100 for _, answer in answers)
        message = _fingerprint(head)
        for recipient, answer in answers:
            if answer.accepted:
                self._keep(self._note(sender, recipient, message))
            elif answer.code // 100 != best:
                self._keep(self._note(sender, recipient))
        with suppress(OSError):  # such as that another worker was first
            for path in self._folder.iterdir():
                if path.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    path.unlink()

    def settle(self, sender: str, recipients: set[str], head: bytes) -> None:
        """The client is about to hear 250, so a message like this one will be a new message."""
        message = _fingerprint(head)
        for recipient in recipients:
            self._remove(self._note(sender, recipient, message))
        with suppress(OSError):
            self._folder.rmdir()  # if it is empty: other mail then pays for no fingerprint

    def _any(self) -> bool:
        return _memory.used or _exists(self._folder)

    def _keep(self, note: Path) -> None:
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            note.touch()
        except OSError as error:
            _memory.keep(note, _KEEP_SECONDS)
            log.error("after a restart, some recipients may get a message twice: %s", error)

    def _note(self, sender: str, recipient: str, message: bytes = b"") -> Path:
        return self._folder / sha256(ascii((sender, recipient, message)).encode()).hexdigest()

    def _remove(self, note: Path) -> bool:
        if _memory.has(note):
            _memory.keep(note, -1)
            return True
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
