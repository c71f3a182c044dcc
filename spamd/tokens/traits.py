"""Tokens of how a message is built, and of whether its parts agree about who sent it.

These hold for mail from senders never seen before, so they count most on a new site. Each is only
a fact: what it is worth is learned.
"""

from spamd.mail.author import NAME_WORD, author_of, mentions
from spamd.mail.domains import domain_of, named_domain, signers_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import Target
from spamd.mail.normalise import normalise
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.shapes import about

_PARTS = 12


def trait_features(excerpt: Excerpt, targets: list[Target]) -> list[FeatureText]:
    name, address, own, _ = author_of(excerpt)
    traits = [
        *excerpt.flaws,
        f"text length {about(len(excerpt.text))}+",
        f"subject length {about(len(excerpt.header('subject')))}+",
    ]
    if len(excerpt.headers) > 1 or len(excerpt.parts) > 1:
        traits += _build(excerpt)
        traits += _sender(excerpt, name, address)
        traits += _links(targets, own)
    files = " ".join([part.filename[:100] for part in excerpt.parts[:_PARTS]])
    return [
        FeatureText(Family.TRAITS, "trait", "\n".join(traits).encode(), Cut.LINES),
        FeatureText(Family.TRAITS, "file name", normalise(files)),
    ]


def _build(excerpt: Excerpt) -> list[str]:
    parts = excerpt.parts[:_PARTS]
    recipients = excerpt.header("to").count("@") + excerpt.header("cc").count("@")
    traits = [
        " ".join(["parts", *[part.content_type for part in parts]]),
        f"hidden length {about(len(excerpt.hidden))}+",
        f"headers {len(excerpt.headers) // 4 * 4}+",
        f"relays {len(excerpt.relays)}",
        f"recipients {about(recipients)}+",
    ]
    if excerpt.alternative:
        sixteenths = 16 * len(excerpt.alternative) // (len(excerpt.text[:2000]) + 1)
        traits.append(f"plain part {about(sixteenths)}/16 of HTML")
    for part in parts:
        kind = part.content_type
        traits += kind, f"{kind} in {part.charset}", f"{kind} as {part.encoding}"
        traits.append(f"{kind} size {about(part.size)}+")
        if part.filename:
            traits.append(f"{kind} named .{part.filename.rpartition('.')[2][:10].lower()}")
    return traits


def _sender(excerpt: Excerpt, name: str, address: str) -> list[str]:
    own = domain_of(address)
    brand, _, suffix = own.partition(".")
    signers = signers_of(excerpt)
    name_words = NAME_WORD.findall(name)
    names = [domain_of(relay.name) for relay in excerpt.relays]
    helos = [domain_of(relay.helo) for relay in excerpt.relays]
    traits = [
        f"sender under .{suffix}",
        f"{len(signers)} signatures, sender's {_yes(own in signers)}",
        f"sender's domain in the text {_yes(mentions(excerpt.text, brand))}",
        f"sender's domain relayed it {_yes(own in names)}",
        f"sender's domain in a HELO {_yes(own in helos)}",
        f"display name in the domain {_yes(any(word in own for word in name_words))},"
        f" in the mailbox {_yes(any(word in address.partition('@')[0] for word in name_words))}"
        if name_words
        else "no display name",
    ]
    if named := named_domain(name):
        traits.append(f"display name gives the sender's domain {_yes(named == own)}")
    for header in ("message-id", "reply-to", "to", "sender"):
        value = excerpt.header(header)
        traits.append(
            f"{header} in sender's domain {_yes(domain_of(value) == own)}"
            if value
            else f"no {header}"
        )
    for relay, helo, reverse in zip(excerpt.relays, helos, names, strict=True):
        if relay.address:
            agrees = _yes(helo == reverse)
            traits.append(f"HELO fits reverse DNS {agrees}" if relay.name else "no reverse DNS")
    return traits


def _links(targets: list[Target], own: str) -> list[str]:
    traits, domains = {f"links {about(len(targets))}+"}, set()
    for target in targets:
        link = target.link
        if "." in link.shown and (named := named_domain(link.shown.lower())):
            traits.add(f"link goes where it says {_yes(named == domain_of(target.host))}")
        if target.login and "/" in link.target:
            traits.add("link with a login")
    for host, image in {(target.host, target.link.image) for target in targets}:
        domains.add(domain := domain_of(host))
        traits.add(f"{'image' if image else 'link'} in sender's domain {_yes(domain == own)}")
        if "xn--" in host:
            traits.add("link in punycode")
        if host[-1:].isdigit():
            traits.add("link to a bare address")
    traits.add(f"link domains {about(len(domains))}+")
    if domains:
        traits.add(f"all links in sender's domain {_yes(domains == {own})}")
    return sorted(traits)


def _yes(holds: bool) -> str:
    return "(yes)" if holds else "(no)"
