"""Has attached files opened in helper processes. One that fails costs only its file's evidence.

Each request is one file. The answer is a frame for each thing found, and then an empty one, so that
what came before a crash still counts.
"""

import logging
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from io import BufferedIOBase

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from spamd.mail.attachments.files import AttachedFile
from spamd.mail.attachments.kinds import CONTAINERS, IMAGES, Feature
from spamd.mail.excerpt import Attachment

log = logging.getLogger(__name__)

WAIT_SECONDS = 10.0  # for all of a message's files
MOST_FOUND = 5000  # in one of them

_MOST_OPENED, _MOST_IMAGES = 20, 4
_LARGEST_ANSWER = 1 << 16
_FILES_A_HELPER = 2000  # in case its libraries leak
_PATIENCE_SECONDS = 0.5  # for a busy helper: starting another costs as much as sixty files
_PROGRAM = "spamd.mail.attachments.helper_process"


def frame(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def read_frame(stream: BufferedIOBase, largest: int) -> bytes:
    size = int.from_bytes(start := stream.read(4))
    if len(start) < 4 or size > largest or len(data := stream.read(size)) < size:
        raise EOFError("its helper crashed, or ran out of time")
    return data


class _Helper:
    def __init__(self) -> None:
        self.files = 0
        self._socket, theirs = socket.socketpair()
        self._answers = self._socket.makefile("rb")
        # Our own environment may hold passwords.
        environment = {"LC_ALL": "C.UTF-8", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        environment |= {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & os.environ.keys()}
        # Or glibc hands each file's buffers back to the kernel, and faults them in again.
        environment |= {"MALLOC_MMAP_THRESHOLD_": "4194304", "MALLOC_TRIM_THRESHOLD_": "16777216"}
        silenced = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        with theirs:
            self._pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-P", "-m", _PROGRAM],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0), *silenced],
                setpgroup=0,  # so that Ctrl-C is ours alone
                setsigmask=(),
            )

    @property
    def alive(self) -> bool:
        return not os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def open(self, file: AttachedFile, deadline: float, found: _Found) -> None:
        self.files += 1
        self._wait_until(deadline)
        self._socket.sendall(frame(msgpack.encode(file)))
        for _ in range(MOST_FOUND + 2):
            self._wait_until(deadline)
            if not (answer := read_frame(self._answers, _LARGEST_ANSWER)):
                return
            one = msgpack.decode(answer, type=Attachment)
            found[one.name, one.digest] = one
        raise EOFError("its helper said too much")

    def stop(self) -> None:
        self.hang_up()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    def hang_up(self) -> None:
        self._answers.close()
        self._socket.close()

    def _wait_until(self, deadline: float) -> None:
        self._socket.settimeout(max(deadline - time.monotonic(), 1e-3))


type _Found = dict[tuple[str, bytes], Attachment]


class _Pool:
    def __init__(self) -> None:
        self.idle: list[_Helper] = []
        self._busy = 0
        self._changed = threading.Condition()

    def open(self, file: AttachedFile, deadline: float, found: _Found) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError("no time is left")
        with self._changed:
            self._changed.wait_for(lambda: self.idle or not self._busy, _PATIENCE_SECONDS)
            rested = self._take()
            self._busy += 1
        try:
            helper = rested or _Helper()
            try:
                helper.open(file, deadline, found)
            except BaseException:
                helper.stop()
                raise
            self.idle.append(helper)
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify()

    def _take(self) -> _Helper | None:
        while self.idle:
            if (helper := self.idle.pop()).alive and helper.files < _FILES_A_HELPER:
                return helper
            helper.stop()
        return None


_pool = _Pool()


def open_files(files: list[AttachedFile], deadline: float | None = None) -> list[Attachment]:
    """Each file, and those inside it. Any thread may call this, and it never raises."""
    deadline = deadline or time.monotonic() + WAIT_SECONDS
    found = {(one.attachment.name, one.attachment.digest): one.attachment for one in files}
    waiting = [one for one in files if one.opened]
    images = [one for one in waiting if one.attachment.kind in IMAGES]
    others = [one for one in waiting if one.attachment.kind not in IMAGES]
    others.sort(key=lambda one: one.attachment.kind not in CONTAINERS)
    for file in others[:_MOST_OPENED] + images[:_MOST_IMAGES]:
        try:
            _pool.open(file, deadline, found)
        except (OSError, EOFError, DecodeError) as error:
            log.warning("the attachment %a is not read: %s", file.attachment.name, error)
            key = file.attachment.name, file.attachment.digest
            found[key] = replace(found[key], features=[*found[key].features, Feature.UNREAD])
    return list(found.values())


def _disown() -> None:
    global _pool
    for helper in _pool.idle:
        helper.hang_up()
    _pool = _Pool()


os.register_at_fork(after_in_child=_disown)
