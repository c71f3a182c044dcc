"""Every check, gathered. A signal is a code, and some have a detail after a colon.

A check of the message alone runs whenever that is tokenised, so a better one also applies to stored
mail. One that compares it with the site's mail runs once, on arrival, and its signals are stored.
"""

from spamd.checks import (
    authentication,
    correspondent,
    domain_record,
    from_domain,
    known_name,
    language,
    look_alike,
    misleading_link,
    reply_to,
    shown_address,
    style,
)
from spamd.checks.context import Context
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import Target, targets_of
from spamd.mail.lists import list_of

_OF_THE_MESSAGE = authentication.check, from_domain.check
_OF_ALL_MAIL = domain_record.check, correspondent.check, language.check, look_alike.check
# A list rewrites what these look at.
_OF_DIRECT_MAIL = (
    *_OF_ALL_MAIL,
    *(known_name.check, shown_address.check, reply_to.check, misleading_link.check, style.check),
)


def signals_of(excerpt: Excerpt, targets: list[Target] | None = None) -> list[str]:
    targets = targets_of(excerpt) if targets is None else targets
    signals = [signal for check in _OF_THE_MESSAGE for signal in check(excerpt, targets)]
    if facts := excerpt.facts:
        signals += *facts.listings, *(facts.signals or ())
    return signals


def arrival_signals(context: Context) -> list[str]:
    checks = _OF_ALL_MAIL if list_of(context.excerpt) else _OF_DIRECT_MAIL
    return [signal for check in checks for signal in check(context)]
