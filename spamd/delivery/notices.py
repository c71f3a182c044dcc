"""Handing a server one copy of a message that no client is sending: a notice, or held mail."""

import asyncio
from contextlib import closing

from msgspec.structs import replace

from spamd.delivery import replies
from spamd.delivery.commands import Forwarded
from spamd.delivery.next_hops import open_hop
from spamd.delivery.replies import Reply
from spamd.marking.headers import RESULT_HEADER
from spamd.marking.signature import NOTICE_RESULT, HeaderSigner
from spamd.marking.splicing import Marker
from spamd.types import parsed

NOTICE_SECONDS = 20.0  # a reporter's mail program may be waiting


async def send_notice(server: str, signer: HeaderSigner, notice: bytes, recipient: str) -> Reply:
    """From the null sender, so that it can start no loop."""
    # It may well pass one of our listeners on its way, and must not end in Junk.
    result = [(RESULT_HEADER, NOTICE_RESULT)]
    marker = Marker(signer.signed(parsed(notice), result), "", ())
    path = recipient.encode(errors="replace").translate(None, b"\0\r\n")
    sender = b"FROM:<>" if path.isascii() else b"FROM:<> SMTPUTF8"
    try:
        async with asyncio.timeout(NOTICE_SECONDS):
            return await send_copy(
                server, sender, b"TO:<%s>" % path, marker.feed(notice, last=True)
            )
    except TimeoutError:
        return replace(replies.LOCAL_TROUBLE, cause=f"{server} did not answer in time")


async def send_copy(server: str, sender: bytes, recipient: bytes, message: bytes) -> Reply:
    """Given the arguments of MAIL and RCPT."""
    with closing(open_hop(server)) as hop, closing(hop.begin()) as delivery:
        answer = await delivery.mail(sender, Forwarded())
        if answer.accepted:
            answer = await delivery.rcpt(recipient)
        if answer.accepted:
            [answer] = await delivery.finish(message)
    return answer
