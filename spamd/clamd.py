"""Has ClamAV's daemon scan a message. Its trouble never holds mail back."""

import logging
from enum import StrEnum
from pathlib import Path
lazy import asyncio

from spamd.config import Settings
from spamd.config.endpoints import parse_server
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import READ_LIMIT

log = logging.getLogger(__name__)

_CHUNK = 1 << 18
_LONGEST_NAME = 100


class Scan(StrEnum):
    CLEAN = "clean"
    PARTIAL = "partial"  # as much as is read of a message was clean
    INFECTED = "infected"
    UNSCANNED = "unscanned"


async def scan(settings: Settings, message: bytes, excerpt: Excerpt) -> Scan:
    """Gives the excerpt the name of any virus."""
    try:
        async with asyncio.timeout(settings.attachments.scan_seconds):
            answer = await ask(settings.clamd, message[:READ_LIMIT])
    except (OSError, EOFError, asyncio.LimitOverrunError) as error:
        answer = str(error) or "no answer in time"
    if answer.endswith(" FOUND"):
        excerpt.virus = answer.removeprefix("stream: ").removesuffix(" FOUND")[:_LONGEST_NAME]
        return Scan.INFECTED
    if answer == "stream: OK":
        return Scan.CLEAN if len(message) < READ_LIMIT else Scan.PARTIAL
    log.warning("a message goes on unscanned: clamd at %s: %a", settings.clamd, answer[:200])
    return Scan.UNSCANNED


async def ask(server: str, message: bytes) -> str:
    if isinstance(address := parse_server(server), Path):
        reader, writer = await asyncio.open_unix_connection(str(address))
    else:
        reader, writer = await asyncio.open_connection(address.host, address.port)
    try:
        writer.write(b"zINSTREAM\0")
        for start in range(0, len(message), _CHUNK):
            chunk = message[start : start + _CHUNK]
            writer.write(len(chunk).to_bytes(4) + chunk)
            await writer.drain()
        writer.write(bytes(4))
        return (await reader.readuntil(b"\0"))[:-1].decode(errors="replace")
    finally:
        writer.transport.abort()
