"""Every check, gathered. A signal is a code, and some have a detail after a colon.

A check of the message alone runs whenever that is tokenised, so a better one also applies to stored
mail. One that compares it with the site's mail runs once, on arrival, and its signals are stored.
"""

from spamd.checks import (
    attached_files,
    attached_link,
    authentication,
    brand,
    build,
    client,
    content,
    correspondent,
    disguise,
    display_name,
    domain_policy,
    domain_record,
    filler,
    from_domain,
    good_practice,
    known_name,
    language,
    link_hosts,
    link_tricks,
    look_alike,
    misleading_link,
    offers,
    recipient,
    reply,
    reply_to,
    requests,
    sender_address,
    shown_address,
    style,
)
from spamd.checks.context import Context
from spamd.checks.summary import summarise
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import targets_of
from spamd.mail.lists import list_of

_OF_THE_MESSAGE = authentication.check, from_domain.check
_OF_THE_SUMMARY = (
    attached_files.check,
    brand.check,
    build.check,
    client.check,
    content.check,
    disguise.check,
    display_name.check,
    domain_policy.check,
    filler.check,
    good_practice.check,
    link_hosts.check,
    link_tricks.check,
    offers.check,
    recipient.check,
    reply.check,
    requests.check,
    sender_address.check,
)
_OF_ALL_MAIL = (
    *(domain_record.check, correspondent.check, language.check, look_alike.check),
    attached_link.check,
)
# A list rewrites what these look at.
_OF_DIRECT_MAIL = (
    *_OF_ALL_MAIL,
    *(known_name.check, shown_address.check, reply_to.check, misleading_link.check, style.check),
)


def signals_of(excerpt: Excerpt) -> list[str]:
    targets = targets_of(excerpt)
    signals = [signal for check in _OF_THE_MESSAGE for signal in check(excerpt, targets)]
    summary = summarise(excerpt, targets)
    for check in _OF_THE_SUMMARY:
        signals += check(summary)
    if facts := excerpt.facts:
        signals += *facts.listings, *(facts.signals or ())
    return list(dict.fromkeys(signals))


def arrival_signals(context: Context) -> list[str]:
    checks = _OF_ALL_MAIL if list_of(context.excerpt) else _OF_DIRECT_MAIL
    return [signal for check in checks for signal in check(context)]
