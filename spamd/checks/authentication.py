"""What SPF, DKIM, DMARC and ARC said, each beside the From domain. Unknown is never evidence."""

from spamd.mail.author import author_of
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.mail.links import Target


def check(excerpt: Excerpt, _: list[Target]) -> list[str]:
    if not (facts := excerpt.facts) or facts.authorship is Authorship.UNKNOWN:
        return []
    own, signals = author_of(excerpt).domain, [f"from-{facts.authorship}"]
    if facts.authorship is Authorship.PROVEN:
        signals.append(f"authenticated-as:{own}")
    for one in facts.checks:
        if one.result == "temperror":
            continue
        code, domain = one.method, domain_of(one.domain)
        if domain and one.method in ("spf", "dkim"):
            code += "-aligned" if domain == own else "-unaligned"
            if one.result == "pass" and domain != own:
                signals.append(f"sent-via:{domain}")
        signals.append(f"{code}:{one.result}")
    return signals
