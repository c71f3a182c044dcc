"""Signs that a message passes itself off as someone else's. Each is a remark for the learner."""

import re
from urllib.parse import unquote

import numpy as np

from spamd.mail.addresses import parse_addresses
from spamd.mail.excerpt import Excerpt
from spamd.model.reputation import Reputation, plain_name
from spamd.model.scorer import Floats
from spamd.store.correspondents import Ties
from spamd.tokens.domains import domain_of
from spamd.tokens.links import Target, targets_of
from spamd.tokens.senders import Author
from spamd.tokens.traits import named_domain

KNOWN_NAME = "a known display name on a strange address"
STRANGE_STYLE = "not written the way that this sender writes"

_LIST_HEADERS = frozenset({"list-id", "list-post", "mailing-list", "x-original-from"})
_USUAL_NAME_MESSAGES = 2
_SHOWN_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+")
_HABIT_WEIGHTS = np.array([0.45, 0.25, 0.05, 0.1, 0.15])  # docs/senders.md has what they catch
_LEAST_FIT = 0.44


def came_by_list(excerpt: Excerpt) -> bool:
    """Lists put their own address under the writer's name, set Reply-To, and add footers."""
    return not _LIST_HEADERS.isdisjoint(dict(excerpt.headers))


def name_remarks(author: Author, names: list[str], ties: Ties, reputation: Reputation) -> list[str]:
    if ties.written_to or not (name := plain_name(author.name)):
        return []
    known = reputation.name_count(names, name) >= _USUAL_NAME_MESSAGES
    if not (known or ties.namesake) or reputation.name_count(names, name, author.address):
        return []
    # A firm writes from many addresses in its domain; a person's provider has other customers.
    if not ties.namesake and reputation.name_count(names, name, author.domain):
        return []
    return [KNOWN_NAME, *["that name is a correspondent's"] * ties.namesake]


def shown_address(author: Author) -> str:
    """An address that stands in the display name, and is not the true one."""
    shown = _SHOWN_ADDRESS.search(author.name) if "@" in author.name else None
    return shown[0] if shown and domain_of(shown[0]) != author.domain else ""


def diverted_reply(excerpt: Excerpt, author: Author) -> str:
    """The first address outside the sender's domain that an answer would go to."""
    header = excerpt.header("reply-to").lower()
    if header.count("@") == 1 and domain_of(header) == author.domain:
        return ""
    addresses = [address for _, address in parse_addresses(header) if "@" in address]
    return next((one for one in addresses if domain_of(one) != author.domain), "")


def false_links(excerpt: Excerpt) -> list[tuple[str, str]]:
    """Each site that a link names, with the other domain that it leads to.

    A gateway that rewrites links is no deceit: it carries the named site in its address.
    """
    links = [link for link in excerpt.links if "." in link.shown and not link.image]
    return [
        (named, domain)
        for target in (targets_of(Excerpt(links=links)) if links else ())
        if (named := named_domain(target.link.shown.lower()))
        and (domain := domain_of(target.host)) != named
        and "." in domain
        and not _carries(target, named)
    ]


def style_fit(familiarity: Floats) -> float:
    return float(familiarity @ _HABIT_WEIGHTS)


def style_remarks(familiarity: Floats | None) -> list[str]:
    return (
        [STRANGE_STYLE] if familiarity is not None and style_fit(familiarity) < _LEAST_FIT else []
    )


def _carries(target: Target, named: str) -> bool:
    inner = unquote(target.link.target.lower()).partition(target.host)[2]
    return any(domain_of(host) == named for host in re.findall(r"https?:/+([\w.-]+)", inner))
