"""Anyone can prove a domain of their own. Is it the one that the message speaks for?"""

from spamd.mail.author import NAME_WORD, author_of, is_unproven, mentions
from spamd.mail.domains import domain_of, host_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.mail.links import Target


def check(excerpt: Excerpt, targets: list[Target]) -> list[str]:
    if not (facts := excerpt.facts) or not (author := author_of(excerpt)).domain:
        return []
    # Unchecked and unsigned, a From domain is a mere claim, and these add only noise.
    if facts.authorship is Authorship.UNKNOWN and not excerpt.header("dkim-signature"):
        return []
    host, brand = host_of(author.address), author.domain.partition(".")[0]
    hosts = {target.host for target in targets}
    if not hosts:
        links = "no-links"
    elif hosts <= {host, f"www.{host}"}:
        links = "links-to-host"
    else:
        links = "links-inside" if author.domain in map(domain_of, hosts) else "links-elsewhere"
    named = any(word in brand for word in NAME_WORD.findall(author.name))
    details = [
        "in-name" if named else "not-in-name",
        "in-text" if mentions(excerpt.text, brand) else "not-in-text",
        "bare" if host == author.domain else "subdomain",
        links,
    ]
    if hop := excerpt.client_hop():
        where = "inside" if domain_of(hop.helo) == author.domain else "outside"
        details.append(f"helo-{where}" + "-not-reverse" * (hop.helo != hop.name))
    # A forger can make all of these agree with a domain that is someone else's.
    code = "unproven-from-domain" if is_unproven(excerpt) else "from-domain"
    return [f"{code}:{detail}" for detail in details]
