"""What a domain publishes about its mail: SPF (RFC 7208) and DMARC (RFC 7489)."""

import re
from functools import partial

from spamd.auth.networks import BorderHop
from spamd.auth.resolver import Resolver, wire_name
from spamd.auth.spf import spf_result
from spamd.mail.domains import domain_of, host_of
from spamd.mail.facts import AuthResult

UNANSWERED: dict[str, str] = {}  # in the place of a DMARC policy that could not be fetched

_REWRITTEN = re.compile(r"srs[01][=+-](?:[^=]*+=){2,5}?([^=]+\.[^=]+)=(.+)@[^@]+", re.IGNORECASE)
_DMARC_RECORD = re.compile(rb"v\s*=\s*DMARC1\s*(?:;|$)")
_TAG = re.compile(r";\s*(\w+)\s*=\s*(\w+)")
_MILDER = {"reject": "quarantine"}


def check_spf(border: BorderHop, sender: str, resolver: Resolver, deadline: float) -> AuthResult:
    # Our own relay may have put its domain in the place of the one that the true client gave.
    if border.depth > 0 and (original := _REWRITTEN.fullmatch(sender)):
        sender = f"{original[2]}@{original[1]}"
    domain = wire_name(host_of(sender if "@" in sender else border.helo))
    ask, mailbox = partial(resolver.ask, deadline=deadline), sender.rpartition("@")[0]
    return AuthResult("spf", spf_result(border.address, mailbox, domain, border.helo, ask), domain)


def dmarc_record(host: str, resolver: Resolver, deadline: float) -> dict[str, str] | None:
    """Its tags, with `p` as it holds for this host. None if there is no policy."""
    for domain in dict.fromkeys((host, domain_of(host))):
        texts = resolver.texts(f"_dmarc.{wire_name(domain)}", deadline)
        if records := [text for text in texts if _DMARC_RECORD.match(text)]:
            if len(records) > 1:
                return None
            tags = dict(_TAG.findall(records[0].decode("latin-1").lower()))
            return tags | {"p": tags["sp"]} if domain != host and "sp" in tags else tags
    return None


def check_dmarc(host: str, record: dict[str, str] | None, checks: list[AuthResult]) -> AuthResult:
    if record is None or record is UNANSWERED:
        return AuthResult("dmarc", "none" if record is None else "temperror", host)
    aligned = {
        check.result
        for check in checks
        if check.method != "arc"
        and domain_of(check.domain) == domain_of(host)
        and (record.get(f"a{check.method}") != "s" or host_of(check.domain) == host)
    }
    if result := next((one for one in ("pass", "temperror") if one in aligned), None):
        return AuthResult("dmarc", result, host)
    policy = record.get("p", "")
    if record.get("pct", "100") != "100" or record.get("t") == "y":  # it is still on trial
        policy = _MILDER.get(policy, "")
    return AuthResult("dmarc", "fail", host, policy * (policy in ("quarantine", "reject")))
