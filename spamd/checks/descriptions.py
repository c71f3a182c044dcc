"""Each signal in words for people. Only the codes are stored and learned, so reword freely."""

_SENTENCES = {
    "from-proven": "the From address is proven",
    "from-unproven": "the From address is unproven",
    "authenticated-as": "authenticated as {}",
    "sent-via": "sent by way of {}",
    "spf": "SPF {}",
    "spf-aligned": "SPF {} for the From domain",
    "spf-unaligned": "SPF {} for another domain",
    "dkim": "DKIM {}",
    "dkim-aligned": "DKIM {} for the From domain",
    "dkim-unaligned": "DKIM {} for another domain",
    "dmarc": "DMARC {}",
    "arc": "ARC {}",
    "from-domain": "the From domain {}",
    "unproven-from-domain": "the unproven From domain {}",
    "client-listed": "the client is listed in {}",
    "link-listed": "a linked domain is listed in {}",
    "domain-record": "the authenticated domain has {} record",
    "authentication-lost": "the From domain has been authenticated before, and is not now",
    "answers-sent-mail": "it answers a message that they sent",
    "correspondent": "from someone they write to, authorship {}",
    "known-name": "a known display name on a strange address",
    "correspondent-name": "that name is a correspondent's",
    "familiar-address-in-name": "the display name shows a familiar address, and not the sender's",
    "look-alike": "a look-alike of our domain or a correspondent's",
    "look-alike-from": "the From domain is a look-alike",
    "look-alike-reply-to": "the Reply-To domain is a look-alike",
    "reply-diverted": "its Reply-To leads to a stranger elsewhere",
    "familiar-reply-diverted": "a familiar sender's Reply-To leads to a stranger elsewhere",
    "link-diverted": "a link names one site, and goes to another",
    "familiar-link-diverted": "a link names a familiar site, and goes to another",
    "unusual-style": "not written the way that this sender writes",
    "new-language": "in a language that is new to their good mail",
    "rare-language": "in a language that is rare in their good mail",
}
_FROM_DOMAIN = {
    "in-name": "is in the display name",
    "not-in-name": "is not in the display name",
    "in-text": "is in the text",
    "not-in-text": "is not in the text",
    "bare": "has no subdomain",
    "subdomain": "has a subdomain",
    "no-links": "sends no links",
    "links-to-host": "links to its one host alone",
    "links-inside": "links into itself",
    "links-elsewhere": "links only elsewhere",
    "helo-inside": "holds the HELO, which fits reverse DNS",
    "helo-inside-not-reverse": "holds the HELO, which does not fit reverse DNS",
    "helo-outside": "does not hold the HELO, which fits reverse DNS",
    "helo-outside-not-reverse": "does not hold the HELO, which does not fit reverse DNS",
}
_DETAILS = {
    "from-domain": _FROM_DOMAIN,
    "unproven-from-domain": _FROM_DOMAIN,
    "domain-record": {"good": "a good", "bad": "a bad", "mixed": "a mixed", "none": "no"},
}


def describe(signal: str) -> str:
    """One that a later release stored is shown as its code."""
    code, _, detail = signal.partition(":")
    if code not in _SENTENCES:
        return signal
    return _SENTENCES[code].format(_DETAILS.get(code, {}).get(detail, detail.replace("=", " as ")))
