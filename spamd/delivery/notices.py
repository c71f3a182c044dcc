"""Sending mail of our own to a user."""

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
    with closing(open_hop(server)) as hop, closing(hop.begin()) as delivery:
        try:
            async with asyncio.timeout(NOTICE_SECONDS):
                answer = await delivery.mail(sender, Forwarded())
                if answer.accepted:
                    answer = await delivery.rcpt(b"TO:<%s>" % path)
                if answer.accepted:
                    [answer] = await delivery.finish(marker.feed(notice, last=True))
        except TimeoutError:
            return replace(replies.LOCAL_TROUBLE, cause=f"{server} did not answer in time")
    return answer
