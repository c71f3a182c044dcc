"""Syncing mailboxes as they change.

A thread for each Inbox and Junk folder only listens. Every sync is made by the calling thread,
since the filter is for one thread.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NoReturn

from spamd.errors import PyspamdError
from spamd.feedback.imap.logins import Login
from spamd.feedback.imap.session import Session

_SETTLE_SECONDS = 0.5  # a move is often several commands
_ROUND_SECONDS = 300  # for the other folders, and for mail that has now been kept long enough
_FIRST_RETRY_SECONDS = 2
_LAST_RETRY_SECONDS = 900  # a provider locks an account that is tried too often


def watch(logins: Sequence[Login], sync: Callable[[Login], list[str] | None]) -> NoReturn:
    """`sync` gives the folders worth listening to, or None if it failed."""
    changed: SimpleQueue[int] = SimpleQueue()
    listeners: dict[tuple[int, str], threading.Thread] = {}
    due = dict.fromkeys(range(len(logins)), 0.0)
    retries = dict.fromkeys(due, 0)
    while True:
        index = min(due, key=due.__getitem__)
        with suppress(Empty):
            rang = changed.get(timeout=max(0, due[index] - time.monotonic()))
            if not retries[rang]:
                due[rang] = min(due[rang], time.monotonic() + _SETTLE_SECONDS)
            continue
        folders = sync(logins[index])
        if folders is None:
            retries[index] = min(retries[index] * 2 or _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)
        else:
            retries[index] = 0
        due[index] = time.monotonic() + (retries[index] or _ROUND_SECONDS)
        for folder in folders or ():
            if (index, folder) not in listeners or not listeners[index, folder].is_alive():
                arguments = logins[index], folder, changed, index
                listener = threading.Thread(target=_listen, args=arguments, daemon=True)
                listeners[index, folder] = listener
                listener.start()


def _listen(login: Login, folder: str, changed: SimpleQueue[int], index: int) -> None:
    """Ends at the first trouble. A sync reports that, and one that succeeds listens again."""
    opened = False
    with suppress(PyspamdError), Session(login) as session:
        session.examine(folder)
        opened = True
        changed.put(index)  # for whatever happened since the sync
        while True:
            if session.wait_for_change():
                changed.put(index)
    if opened:
        time.sleep(_FIRST_RETRY_SECONDS)
        changed.put(index)
