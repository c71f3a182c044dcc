"""The process in which hostile files are opened. It serves its standard input until that closes."""

import encodings
import os
import pkgutil
import resource
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from itertools import islice

from msgspec import msgpack

from spamd.mail.attachments.files import AttachedFile
from spamd.mail.attachments.helpers import MOST_FOUND, frame, read_frame
from spamd.mail.headers import READ_LIMIT

CPU_SECONDS = 2.0  # for each attached file
MEMORY = 512 << 20
_NOBODY = 65534


def confine() -> None:
    """With no new descriptor, it can open no socket and no file. So all is imported before."""
    for module in pkgutil.iter_modules(encodings.__path__, "encodings."):
        with suppress(ImportError):  # those of Windows
            import_module(module.name)
    for limit in resource.RLIMIT_NOFILE, resource.RLIMIT_CORE, resource.RLIMIT_FSIZE:
        resource.setrlimit(limit, (0, 0))
    with suppress(ValueError):  # it is lower already
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    if not os.getuid():  # root could raise the limits again
        with suppress(OSError):  # some containers have no other user
            os.setgroups([])
            os.setgid(_NOBODY)
            os.setuid(_NOBODY)
    resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))


def serve() -> None:
    parent = socket.socket(fileno=0)
    requests = parent.makefile("rb")
    sys.set_lazy_imports_filter(lambda *_: False)  # later, nothing can be imported
    from spamd.mail.attachments.opener import Opener

    confine()
    with suppress(EOFError, ConnectionError):
        while True:
            file = msgpack.decode(read_frame(requests, 2 * READ_LIMIT), type=AttachedFile)
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # which ends even native code
            for found in islice(Opener().open_attached(file), MOST_FOUND):
                parent.sendall(frame(msgpack.encode(found)))
            parent.sendall(frame(b""))


if __name__ == "__main__":
    serve()
