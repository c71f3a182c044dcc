"""How the mail that was proven to be this domain's has been labelled.

A linked domain's record gives no signal. Its own tokens say as much, and saying it twice cost more
good mail than it caught spam.
"""

from spamd.checks.context import Context
from spamd.mail.facts import Authorship


def check(context: Context) -> list[str]:
    authorship = context.facts.authorship
    if not context.arriving or authorship is Authorship.UNKNOWN:
        return []
    record = context.reputation.of_sender(context.author.domain)
    if authorship is Authorship.UNPROVEN:
        return ["authentication-lost"] if record.ham else []
    seen = record.spam or record.ham
    kind = "good" if record.good else "bad" if record.bad else "mixed" if seen else "none"
    return [f"domain-record:{kind}"]
