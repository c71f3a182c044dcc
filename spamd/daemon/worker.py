"""A worker process: serves every listener from one event loop and one filter."""

import asyncio
import signal
import socket
from collections.abc import Callable
from functools import partial

import uvloop

from spamd.config import Settings
from spamd.config.endpoints import parse_address
from spamd.daemon.chores import do_chores, follow_categories
from spamd.daemon.log import log_message
from spamd.daemon.metrics import keep_heartbeat
from spamd.daemon.sockets import BACKLOG, Sockets
from spamd.pipeline import Pipeline
from spamd.protocols.admission import Admission
from spamd.protocols.milter import MilterConnection
from spamd.protocols.smtp.connection import SmtpConnection
from spamd.protocols.smtp.lmtp import LmtpConnection
from spamd.protocols.smtp.transaction import Relay
from spamd.protocols.spamc import SpamcConnection, moves_for


def run_worker(settings: Settings, sockets: Sockets, ready: Callable[[], None]) -> None:
    """Serve until SIGTERM, then take no new connection and finish the mail in flight."""
    with Pipeline(settings, daemon=True, log_line=log_message) as pipeline:
        pipeline.sender_checks.warm_up()
        uvloop.run(_serve(settings, sockets, pipeline, ready))


async def _serve(
    settings: Settings, sockets: Sockets, pipeline: Pipeline, ready: Callable[[], None]
) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    servers, admissions, relays = [], [], []
    for listener in settings.listeners:
        admissions.append(admission := Admission(listener))
        connection: Callable[[], asyncio.BaseProtocol]
        if listener.protocol == "spamc":
            moves_for(settings)  # takes up those that an earlier daemon left
            connection = partial(SpamcConnection, listener, pipeline, admission)
        elif listener.protocol == "milter":
            connection = partial(MilterConnection, listener, pipeline, admission)
        else:
            relays.append(Relay(listener, pipeline))
            speaker = LmtpConnection if listener.protocol == "lmtp" else SmtpConnection
            connection = partial(speaker, relays[-1], admission)
        servers.append(await _accept(sockets[parse_address(listener.address)], connection))
    keep_heartbeat()
    chores = list(
        map(asyncio.create_task, (do_chores(pipeline, stop), follow_categories(pipeline)))
    )
    ready()
    await stop.wait()
    for server, admission in zip(servers, admissions, strict=True):
        server.close()
        admission.wind_down()
    while True:
        await asyncio.sleep(0.05)  # first, so that a connection just accepted is counted
        if not any(admission.connections for admission in admissions):
            break
    for relay in relays:
        relay.hop.close()
    for chore in chores:
        chore.cancel()  # a round that has begun is finished on its thread


async def _accept(
    sock: socket.socket, connection: Callable[[], asyncio.BaseProtocol]
) -> asyncio.AbstractServer:
    loop = asyncio.get_running_loop()
    if sock.family == socket.AF_UNIX:
        # The socket's file is the supervisor's to remove; other workers still need it.
        return await loop.create_unix_server(
            connection, sock=sock, backlog=BACKLOG, cleanup_socket=False
        )
    return await loop.create_server(connection, sock=sock, backlog=BACKLOG)
