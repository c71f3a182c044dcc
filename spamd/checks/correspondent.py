"""Whether the recipient has written to the sender, or wrote what the message answers."""

from spamd.checks.context import Context
from spamd.mail.bounces import is_bounce
from spamd.mail.facts import Authorship

OWN_BOUNCE = "bounce-of-sent-mail"


def check(context: Context) -> list[str]:
    relationship, authorship = context.relationship, context.facts.authorship
    signals = []
    if relationship.answers:
        signals.append(OWN_BOUNCE if is_bounce(context.excerpt) else "answers-sent-mail")
    elif context.excerpt.bounced and context.knows_sent_mail(context.names):
        signals.append("bounce-of-unknown-mail")
    if relationship.written_to and authorship is not Authorship.UNPROVEN:
        signals.append(f"correspondent:{authorship}")
    return signals
