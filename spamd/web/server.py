"""The page's process. It runs at a low priority, and mail never waits for it."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress.server import create_server

from spamd.config import Settings
from spamd.daemon.metrics import SharedCounters
from spamd.web.app import LARGEST_REQUEST, create_app
from spamd.web.context import Context
from spamd.web.digest import Digests
from spamd.web.review_queue import ReviewQueue

_NICENESS = 10
_THREADS = 6
_MOST_CONNECTIONS = 4000  # idle ones must not shut out /health
_IDLE_SECONDS = 30


def run_web(
    settings: Settings, sock: socket.socket, counters: SharedCounters, ready: Callable[[], None]
) -> None:
    """Serve until SIGTERM."""
    os.nice(_NICENESS)
    context, stop = Context(settings), threading.Event()
    review_queue = ReviewQueue(context)
    app = create_app(context, review_queue, counters)

    def answer(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        with context.hurry():
            return app(environ, respond)

    server = create_server(
        answer,
        sockets=[sock],
        threads=_THREADS,
        ident="pyspamd",
        url_prefix=urlsplit(settings.web.base).path,
        max_request_body_size=LARGEST_REQUEST,
        max_request_header_size=LARGEST_REQUEST // 4,
        channel_timeout=_IDLE_SECONDS,
        cleanup_interval=_IDLE_SECONDS // 3,
        connection_limit=_MOST_CONNECTIONS,
        asyncore_use_poll=True,
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    if settings.web.digest.users:
        threading.Thread(target=Digests(settings).keep_sending, args=(stop,)).start()
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # waitress finishes what it has begun
        ready()
        server.run()
    finally:
        stop.set()
        review_queue.close()
