"""Whether the recipient has written to the sender, or wrote what the message answers."""

from spamd.checks.context import Context
from spamd.mail.facts import Authorship


def check(context: Context) -> list[str]:
    relationship, authorship = context.relationship, context.facts.authorship
    signals = ["answers-sent-mail"] if relationship.answers else []
    if relationship.written_to and authorship is not Authorship.UNPROVEN:
        signals.append(f"correspondent:{authorship}")
    return signals
