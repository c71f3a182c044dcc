"""Tokens of what was found out about the sender. Each is only a fact: its worth is learned."""

import re
from functools import lru_cache
from typing import NamedTuple

from spamd.mail.addresses import parse_addresses
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship, Facts
from spamd.tokens.domains import domain_of, host_of
from spamd.tokens.links import Target
from spamd.tokens.strand import Cut, Family, Strand

NAME_WORD = re.compile(r"[a-z]{3,}")


class Author(NamedTuple):
    """Who a message says that it is from, in lower case."""

    name: str = ""
    address: str = ""
    domain: str = ""  # the registered one
    alone: bool = False  # the header names nobody else


def author_of(excerpt: Excerpt) -> Author:
    return _parse_author(excerpt.header("from"))


def is_unproven(excerpt: Excerpt) -> bool:
    return excerpt.facts is not None and excerpt.facts.authorship is Authorship.UNPROVEN


@lru_cache(maxsize=1)
def mentions(text: str, brand: str) -> bool:
    return brand in (text := text.lower()) or brand in text.replace(" ", "")


def sender_strands(excerpt: Excerpt, targets: list[Target]) -> list[Strand]:
    if not (facts := excerpt.facts):
        return []
    author = author_of(excerpt)
    lines = [*_authentication(facts, author), *facts.listings, *(facts.remarks or ())]
    # Unchecked and unsigned, a From domain is a mere claim, and these add only noise.
    answerable = facts.authorship is not Authorship.UNKNOWN or excerpt.header("dkim-signature")
    if author.domain and answerable:
        lines += _coherence(excerpt, facts, author, targets)
    return [Strand(Family.SENDER, "", "\n".join(lines).encode(), Cut.LINES)] if lines else []


@lru_cache(maxsize=1024)
def _parse_author(header: str) -> Author:
    mailboxes = parse_addresses(header.lower())
    if not mailboxes:
        return Author()
    name, address = mailboxes[0]
    alone = sum("@" in other for _, other in mailboxes) == address.count("@") == 1
    return Author(name, address, domain_of(address), alone)


def _coherence(excerpt: Excerpt, facts: Facts, author: Author, targets: list[Target]) -> list[str]:
    """Anyone can prove a domain of their own. Is it the one that the message speaks for?"""
    host, brand = host_of(author.address), author.domain.partition(".")[0]
    named = any(word in brand for word in NAME_WORD.findall(author.name))
    mentioned = mentions(excerpt.text, brand)
    hosts = {target.host for target in targets}
    if not hosts:
        links = "no links"
    elif hosts <= {host, f"www.{host}"}:
        links = "links to its one host alone"
    else:
        links = (
            "links into it" if author.domain in map(domain_of, hosts) else "links only elsewhere"
        )
    said = [
        "in the display name" if named else "not in the display name",
        "in the text" if mentioned else "not in the text",
        "bare" if host == author.domain else "with a subdomain",
        links,
    ]
    # A forger can make all of these agree with a domain that is someone else's.
    subject = "unproven From domain" if is_unproven(excerpt) else "From domain"
    lines = [f"{subject}: {words}" for words in said]
    for hop in excerpt.relays if facts.client else ():
        if hop.address == facts.client:
            where = "within" if domain_of(hop.helo) == author.domain else "outside"
            fits = "fits" if hop.helo == hop.name else "does not fit"
            return [*lines, f"{subject}: the HELO is {where} it, and {fits} reverse DNS"]
    return lines


def _authentication(facts: Facts, author: Author) -> list[str]:
    if facts.authorship is Authorship.UNKNOWN:
        return []
    lines = [f"the From address is {facts.authorship}"]
    if facts.authorship is Authorship.PROVEN:
        lines.append(f"authenticated as {author.domain}")
    for check in facts.checks:
        if check.result == "temperror":
            continue
        line, domain = f"{check.method.upper()} {check.result}", domain_of(check.domain)
        if domain and check.method in ("spf", "dkim"):
            line += " for the From domain" if domain == author.domain else " for another domain"
            if check.result == "pass" and domain != author.domain:
                lines.append(f"sent by way of {domain}")
        lines.append(line)
    return lines
