"""From SPF, DKIM and DMARC results to the one thing that matters: is the From address theirs?"""

from spamd.mail.author import author_of
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship, AuthResult


def authorship_by(checks: list[AuthResult], excerpt: Excerpt) -> Authorship:
    """DMARC's word where there is one, and otherwise its test of relaxed alignment.

    Only the From domain's own results count, so a forger gains nothing by adding a signature
    whose key cannot be fetched. ARC proves nothing, as anyone can seal a chain.
    """
    author = author_of(excerpt)
    # With two authors, a check may be about one while the reader is shown the other.
    if not author.alone or [name for name, _ in excerpt.headers].count("from") > 1:
        return Authorship.UNPROVEN
    own = {
        (check.method, check.result)
        for check in checks
        if check.method != "arc"
        and (domain_of(check.domain) == author.domain if check.domain else check.method == "dmarc")
    }
    results = {result for _, result in own}
    if "pass" in results and ("dmarc", "fail") not in own:
        return Authorship.PROVEN
    return Authorship.UNKNOWN if "temperror" in results else Authorship.UNPROVEN
