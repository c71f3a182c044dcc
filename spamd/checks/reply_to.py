"""A Reply-To that leads to a stranger outside the sender's domain."""

from spamd.checks.context import Context
from spamd.mail.addresses import parse_addresses
from spamd.mail.domains import domain_of


def check(context: Context) -> list[str]:
    own, header = context.author.domain, context.excerpt.header("reply-to").lower()
    if not header or (header.count("@") == 1 and domain_of(header) == own):
        return []
    addresses = [address for _, address in parse_addresses(header) if "@" in address]
    reply = next((one for one in addresses if domain_of(one) != own), "")
    if not reply or context.writes_to(context.names, reply):
        return []
    familiar = context.familiar
    signals = ["familiar-reply-diverted" if own in familiar.domains else "reply-diverted"]
    if familiar.resembled_by(domain_of(reply)):
        signals += "look-alike", "look-alike-reply-to"
    return signals
