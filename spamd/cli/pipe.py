"""The work of `pyspamd filter`: the message comes out whole, or the exit status is 75.

This runs once for every message, so the way through the daemon imports no settings and no model.
"""

import os
import sys

from spamd.cli import socket_cache
from spamd.cli.terminal import warn
from spamd.mail.header_block import body_start
from spamd.protocols.spamc_client import SocketAddress, ask


def filter_message(config: str | None, user: str, pass_own: bool) -> int:
    """From standard input to standard output. Returns the exit status."""
    try:
        # Both now: if either was closed, a file opened later would take its number.
        with open(0, "rb", closefd=False) as source, open(1, "wb", closefd=False) as sink:
            if not (message := source.read()):
                warn("there is no message on standard input")
                return os.EX_TEMPFAIL
            start = body_start(message) or len(message)
            headers = message[:start]
            if not (pass_own and _is_own(headers)):
                headers = _marked_headers(config, user, message, headers)
            sink.write(headers)
            sink.write(memoryview(message)[start:])
    except OSError as error:
        warn(f"the message did not get through: {error.strerror}")
        return os.EX_TEMPFAIL
    return os.EX_OK


def _is_own(headers: bytes) -> bool:
    from spamd.mail.origin import is_own

    return is_own(headers)


def _marked_headers(config: str | None, user: str, message: bytes, headers: bytes) -> bytes:
    noted = socket_cache.recall(config)
    if marked := _ask_daemon(noted, user, message):
        return marked
    try:
        return _marked_by_settings(config, user, message, headers, noted)
    except Exception as error:  # whatever is wrong here, the message is not
        from spamd.decision import Decision, Reason
        from spamd.marking.headers import Marking

        _complain(f"the message is unscored: {error}")
        marking = Marking(("spamassassin",), "")
        return marking.marks(Decision(Reason.ERROR), "none").apply(headers)


def _marked_by_settings(
    config: str | None, user: str, message: bytes, headers: bytes, tried: list[SocketAddress]
) -> bytes:
    settings, addresses = socket_cache.look_up(config)
    if marked := _ask_daemon([each for each in addresses if each not in tried], user, message):
        return marked

    from spamd.pipeline import Pipeline
    from spamd.types import Envelope

    with Pipeline(settings) as pipeline:
        result = pipeline.decide(
            Envelope(recipients=(user,) if user else (), rescore=True), message
        )
        pipeline.record(result, "answered")
        return pipeline.marks(result).apply(headers)


def _ask_daemon(addresses: list[SocketAddress], user: str, message: bytes) -> bytes | None:
    for address in addresses:
        try:
            return ask(address, "HEADERS", message, user)
        except OSError:
            continue
    return None


def _complain(text: str) -> None:
    if sys.stderr:  # with none, print would write into the message
        warn(text)
