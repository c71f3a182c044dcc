"""What careful senders do: sign their mail, offer a way out, and say what is automatic."""

import re

from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.summary import Summary
from spamd.mail.bounces import is_bounce
from spamd.mail.domains import domain_of

_HOST = re.compile(r"(?://|@)([\w.-]+)")
# By the parts themselves: spam borrows the types of their containers.
_BY_TYPE = {
    "message/delivery-status": "delivery-report",
    "message/global-delivery-status": "delivery-report",
    "message/disposition-notification": "delivery-report",
    "message/feedback-report": "delivery-report",
    "application/pgp-encrypted": "signed-by-writer",
    "application/pgp-signature": "signed-by-writer",
    "application/pkcs7-signature": "signed-by-writer",
    "application/x-pkcs7-signature": "signed-by-writer",
    "text/calendar": "calendar",
}


def check(summary: Summary) -> list[str]:
    headers, author = summary.headers, summary.author
    types = [part.content_type for part in summary.excerpt.parts]
    signals = sorted({_BY_TYPE[one] for one in types if one in _BY_TYPE})
    # Spammers sign too, but for a domain that has nothing to do with what they say that they are.
    if summary.signed and summary.named:
        signals.append("signature-aligned")
    if not summary.discussion and (ways := headers.get("list-unsubscribe")):
        hosts = _HOST.findall(ways.lower())
        if HostKind.MAILING_SERVICE in map(host_kind, hosts):
            signals.append("unsubscribe:mailing-service")
        elif summary.named and author.domain in map(domain_of, hosts):
            signals.append("unsubscribe:own")
    if is_bounce(summary.excerpt):
        signals += ["from-mail-system"] * (not any(one.link.shown for one in summary.links))
    if headers.get("auto-submitted", "").startswith("auto"):
        signals.append("says-automatic")
    if "feedback-id" in headers or "x-feedback-id" in headers:
        signals.append("feedback-loop")
    return signals
