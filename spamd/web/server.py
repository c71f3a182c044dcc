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
from spamd.daemon.log import log
from spamd.daemon.metrics import SharedCounters
from spamd.errors import PyspamdError
from spamd.web.app import LARGEST_REQUEST, create_app
from spamd.web.context import Context
from spamd.web.digest import Digests
from spamd.web.review_queue import ReviewQueue

TIDY_SECONDS = 5
_NICENESS = 10
_THREADS = 6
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
        asyncore_use_poll=True,
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    threading.Thread(target=_keep_tidy, args=(context, review_queue, stop), daemon=True).start()
    if settings.web.digest.users:
        threading.Thread(target=Digests(settings).keep_sending, args=(stop,)).start()
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # waitress finishes what it has begun
        ready()
        server.run()
    finally:
        stop.set()
        review_queue.close()


def _keep_tidy(context: Context, review_queue: ReviewQueue, stop: threading.Event) -> None:
    trouble = ""
    while not stop.is_set():
        try:
            review_queue.forget_stale()
            context.tidy()
            trouble = ""
        except Exception as error:
            if trouble != (trouble := str(error)):
                log.error("review page: %s", error, exc_info=not isinstance(error, PyspamdError))
        stop.wait(TIDY_SECONDS)
