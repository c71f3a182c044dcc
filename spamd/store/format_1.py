"""Format 1 stored signals as sentences, and hosts of that release still do. They become codes."""

from spamd.mail.facts import Facts

_CODES = {
    "the authenticated domain has a good record": "domain-record:good",
    "the authenticated domain has a bad record": "domain-record:bad",
    "the authenticated domain has a mixed record": "domain-record:mixed",
    "the authenticated domain has no record": "domain-record:none",
    "the From domain has been authenticated before, and is not now": "authentication-lost",
    "it answers a message that they sent": "answers-sent-mail",
    "from someone they write to, authorship proven": "correspondent:proven",
    "from someone they write to, authorship unknown": "correspondent:unknown",
    "a known display name on a strange address": "known-name",
    "that name is a correspondent's": "correspondent-name",
    "the display name gives a familiar address that is not the sender's": (
        "familiar-address-in-name"
    ),
    "a look-alike of our domain or a correspondent's": "look-alike",
    "the From domain is a look-alike": "look-alike-from",
    "the Reply-To domain is a look-alike": "look-alike-reply-to",
    "its Reply-To leads to a stranger elsewhere": "reply-diverted",
    "a familiar sender's Reply-To leads to a stranger elsewhere": "familiar-reply-diverted",
    "a link names one site, and goes to another": "link-diverted",
    "a link names a familiar site, and goes to another": "familiar-link-diverted",
    "not written the way that this sender writes": "unusual-style",
    "in a language that is new to their good mail": "new-language",
    "in a language that is rare in their good mail": "rare-language",
}


def upgrade_facts(facts: Facts) -> Facts:
    facts.signals = facts.signals and [_CODES.get(signal, signal) for signal in facts.signals]
    facts.listings = [
        listing.replace("the client is listed in ", "client-listed:")
        .replace("a linked domain is listed in ", "link-listed:")
        .replace(" as ", "=")
        for listing in facts.listings
    ]
    return facts
