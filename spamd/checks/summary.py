"""What several checks need to know of a message, worked out once."""

from enum import StrEnum

from msgspec import Struct

from spamd.checks.known.brands import owners_of
from spamd.checks.known.hosts import UNREMARKABLE, HostKind, host_kind
from spamd.checks.known.topics import TOPICS
from spamd.checks.known.words import words_of
from spamd.mail.author import NAME_WORD, Author, author_of
from spamd.mail.domains import domain_of, host_of, signers_of
from spamd.mail.excerpt import Excerpt, Relay
from spamd.mail.facts import Authorship, Facts
from spamd.mail.links import Target
from spamd.mail.lists import without_footer
from spamd.mail.relays import is_border

_OPENING_CHARACTERS, _ENDS_CHARACTERS = 1000, 500
_PREFIX_CHARACTERS = 12  # "Re:", "Fwd:" and their like in any language
_WEB = frozenset({"http", "https", "HTTP", "HTTPS", "Http", "Https"})
# Having an address there costs nothing, so it says nothing for the sender.
_ANYONES = frozenset({HostKind.FREE_MAIL, HostKind.FREE_HOSTING, HostKind.CHEAP_SUFFIX})
_COMMON_WORDS = frozenset({"and", "com", "info", "mail", "net", "online", "service", "the", "your"})


class Destination(StrEnum):
    """Where the links lead, taken together."""

    NONE = "none"
    OWN = "own"
    UNNAMED_OWN = "unnamed-own"  # into the From domain, which the sender does not go by
    MAILING_SERVICE = "mailing-service"
    WRITTEN_OUT = "written-out"  # elsewhere, as the reader can see
    ELSEWHERE = "elsewhere"


class Summary(Struct, gc=False):
    excerpt: Excerpt
    headers: dict[str, str]  # the first value of each
    author: Author
    author_kind: HostKind
    brands: frozenset[str]  # whose domain the From address is in
    signed: bool  # proven or, where that cannot be told, with a signature in the From domain
    named: bool  # the sender goes by the name of the From domain
    discussion: bool  # it came through a list that its readers can post to
    undisclosed: bool  # its To header says that it names nobody
    threaded: bool  # it names a message that it follows
    client: Relay | None  # the host that handed it to this site, or to the list
    links: list[Target]  # those that a reader can follow to the web, but for a list's own
    own_links: bool  # one of them stays with the sender
    foreign_hosts: dict[str, HostKind]  # of the others
    destination: Destination
    own_text: str  # without a list's footer
    opening: str  # the subject and the start of the text
    words: bytes  # of the opening
    topics: set[str]


def summarise(excerpt: Excerpt, targets: list[Target]) -> Summary:
    headers, author = excerpt.first_headers, author_of(excerpt)
    kind, brands = host_kind(host_of(author.address)), owners_of(author.domain)
    post = headers.get("list-post") or headers.get("x-beenthere", "")
    list_domain = domain_of(post.partition(">")[0].partition("?")[0]) if "@" in post else ""
    client = _client(excerpt, list_domain)

    facts = excerpt.facts or Facts()
    signed = facts.authorship is Authorship.PROVEN
    # A signature that nothing has checked is taken at its word, as is one that a list has broken.
    if list_domain or not any(one.method in ("dkim", "dmarc") for one in facts.checks):
        signed = signed or author.domain in signers_of(excerpt)
    name = "" if kind in _ANYONES else author.domain.partition(".")[0]
    if brands:
        named = signed or not client
    else:
        named = bool(name) and _goes_by(name, author.name, excerpt.text)

    links = [one for one in targets if one.scheme in _WEB and not one.link.image]
    if list_domain:
        links = [one for one in links if domain_of(one.host) != list_domain]
    hosts = dict.fromkeys([one.host for one in links])
    foreign = {
        host: host_kind(host) for host in hosts if not _is_own(domain_of(host), name, brands)
    }
    own_links = len(foreign) < len(hosts)

    own_text = without_footer(excerpt)
    start = excerpt.with_attached_text(own_text, _OPENING_CHARACTERS)
    opening = f"{headers.get('subject', '')[:200]}\n{start}"
    words, to = words_of(opening), headers.get("to", "")[:200].lower()
    return Summary(
        excerpt=excerpt,
        headers=headers,
        author=author,
        author_kind=kind,
        brands=brands,
        signed=signed,
        named=named,
        discussion=bool(list_domain),
        undisclosed="undisclosed" in to or to.lstrip('"').startswith("recipients"),
        threaded=_follows_a_message(headers, bool(list_domain)),
        client=client,
        links=links,
        own_links=own_links,
        foreign_hosts=foreign,
        destination=_destination(links, foreign, own_links, named)
        if author.domain
        else Destination.NONE,
        own_text=own_text,
        opening=opening,
        words=words,
        topics=TOPICS.found_in(opening, words),
    )


def _follows_a_message(headers: dict[str, str], discussion: bool) -> bool:
    """Some bulk mailers write References on everything, so the subject has to agree."""
    named = "in-reply-to" in headers or "references" in headers
    return named and (discussion or ":" in headers.get("subject", "")[:_PREFIX_CHARACTERS])


def _client(excerpt: Excerpt, list_domain: str) -> Relay | None:
    for hop in excerpt.relays:
        if is_border(hop) and not (list_domain and domain_of(hop.name or hop.helo) == list_domain):
            return hop
    return None


def _goes_by(name: str, display_name: str, text: str) -> bool:
    words = NAME_WORD.findall(display_name)
    for word in words:
        if word in name and word not in _COMMON_WORDS:
            return True
    if len(words) > 2 and name.startswith("".join([word[0] for word in words[:3]])):
        return True
    # Before a dot it is part of an address or a link, and stands in any sender's text.
    text = f"{text[:_ENDS_CHARACTERS]} {text[_ENDS_CHARACTERS:][-_ENDS_CHARACTERS:]}".lower()
    return len(name) > 2 and text.replace(" ", "").count(name) > text.count(f"{name}.")


def _is_own(domain: str, name: str, brands: frozenset[str]) -> bool:
    """Firms send from example-mail.com, and link to example.com or example.de."""
    other = domain.partition(".")[0]
    if name and (other == name or (len(other) > 4 and name.startswith(other))):
        return host_kind(domain) not in _ANYONES
    return bool(brands and brands & owners_of(domain))


def _destination(
    links: list[Target], foreign: dict[str, HostKind], own_links: bool, named: bool
) -> Destination:
    if own_links:
        return Destination.OWN if named else Destination.UNNAMED_OWN
    if HostKind.MAILING_SERVICE in foreign.values():
        return Destination.MAILING_SERVICE
    if UNREMARKABLE.issuperset(foreign.values()):
        return Destination.NONE
    masked = any(one.link.shown and one.host not in one.link.shown for one in links)
    return Destination.ELSEWHERE if masked else Destination.WRITTEN_OUT
