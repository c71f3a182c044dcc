"""A From domain that a reader could take for their own or a correspondent's."""

from spamd.checks.context import Context
from spamd.mail.facts import Authorship


def check(context: Context) -> list[str]:
    domain = context.author.domain
    if not context.familiar.resembled_by(domain):
        return []
    proven = context.facts.authorship is Authorship.PROVEN
    earned = proven and context.reputation.of_sender(domain).good
    return [] if earned else ["look-alike", "look-alike-from"]
