"""Mail that fails the test which its From domain has published for it."""

from spamd.checks.summary import Summary
from spamd.mail.lists import forwarder_of, list_of


def check(summary: Summary) -> list[str]:
    excerpt = summary.excerpt
    if not excerpt.facts or not excerpt.facts.checks or summary.signed:
        return []
    results = {(one.method, one.result) for one in excerpt.facts.checks}
    if ("dmarc", "fail") not in results and ("spf", "fail") not in results:
        return []
    # Honest mail fails too, once a list or a forwarder has passed it on.
    if list_of(excerpt) or forwarder_of(excerpt) or ("arc", "pass") in results:
        return []
    return ["policy-failed:dmarc" if ("dmarc", "fail") in results else "policy-failed:spf"]
