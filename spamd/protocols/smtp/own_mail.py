"""Whether mail that an MTA relays to us is our own users'. SMTP has no word for that."""

import re

from spamd.delivery.commands import Forwarded
from spamd.mail.origin import is_own

_TOP_RECEIVED = re.compile(rb"^Received:(.*+(?:\n[ \t].*+)*+)", re.IGNORECASE | re.MULTILINE)
# With smtpd_sasl_authenticated_header. Postfix starts a line with it, as no client's words can.
_LOGIN = re.compile(rb"\n\t\(Authenticated sender: ([^\s()]++)\)")


def own_login(forwarded: Forwarded, headers: bytes) -> str | None:
    """None for outside mail. Otherwise the sender's login, or empty if the MTA does not name it.

    Anyone can write a Received header, so the first counts only if it is about the client or the
    queue entry that a trusted MTA has named in XFORWARD.
    """
    if not is_own(headers) or not (top := _TOP_RECEIVED.search(headers)):
        return None
    if forwarded.queue_id:
        mention = rb"\sid %s[\s;]" % re.escape(forwarded.queue_id.encode())
    elif forwarded.client:
        mention = rb"\[(?:IPv6:)?%s\]" % re.escape(forwarded.client.encode())
    else:
        return "" if forwarded.picked_up and top[1].startswith(b" by ") else None
    if not re.search(mention, top[1], re.IGNORECASE):
        return None
    login = _LOGIN.search(top[1])
    return login[1].decode(errors="replace") if login else ""
