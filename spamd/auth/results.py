"""Authentication-Results headers (RFC 8601): which of them to believe, and what they say."""

import re

from msgspec.structs import replace

from spamd.auth.networks import BorderHop, Relays
from spamd.config import Senders
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import AuthResult

_MOST_CHECKS = 16
# These write their results just below their own hop, on every message, so the first is theirs.
_WRITE_BELOW = frozenset({"mx.google.com"})
# Quoted strings and comments repeat the sender's words, which may hold "; dkim=pass".
_PIECE = re.compile(r'\\.?|[()"]|[^\\()"]++')
_PLAIN_ASIDE = re.compile(r'\([^\\()"]*+\)')
_INERT = str.maketrans(" ;=", "___")
_METHOD = re.compile(
    r"(spf|dkim|dmarc|arc)(?:/\d+)?="
    r"(pass|fail|softfail|neutral|none|policy|temperror|permerror)"
)
# As OpenDMARC, rspamd and others word it.
_POLICY = re.compile(r"dmarc=fail[^;]{0,200}?\b(?:p|policy|policy\.dmarc)=(quarantine|reject)")
_DOMAIN_PROPERTIES = {
    "spf": ("smtp.mailfrom", "smtp.mail", "smtp.helo"),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
    "arc": (),
}


def trusted_checks(
    excerpt: Excerpt, border: BorderHop, senders: Senders, relays: Relays
) -> list[AuthResult] | None:
    """None if no trusted host left its results."""
    if border.depth < 0:
        return None
    found, checks = False, dict[AuthResult, None]()
    for header in excerpt.auth_headers:
        by_provider = header.by in _WRITE_BELOW and not border.depth
        if header.depth > border.depth + (senders.forged_results_removed or by_provider):
            break
        if not (
            senders.forged_results_removed
            or by_provider
            or all(one in relays for one in header.via)
        ):
            break
        host, *clauses = _bare(value := header.value.lower()).split(";")
        if host.strip().partition(" ")[0].rstrip(".") not in senders.trusted_authserv_ids:
            continue
        found, stated = True, _POLICY.search(value)
        for check in filter(None, map(_read_clause, clauses)):
            # A host behind a relay judged the relay's address, and its DMARC may rest on that.
            if check.method in ("dkim", "arc") or header.depth >= _first_hand(border, senders):
                failed = (check.method, check.result) == ("dmarc", "fail")
                checks[replace(check, policy=stated[1]) if failed and stated else check] = None
    return list(checks)[:_MOST_CHECKS] if found else None


def _first_hand(border: BorderHop, senders: Senders) -> int:
    """The depth from which a header is about the true client."""
    return border.depth and border.depth + senders.forged_results_removed


def _bare(value: str) -> str:
    """Without comments, and with nothing in a quoted string that could end it."""
    if (
        '"' not in value
        and "\\" not in value
        and "(" not in (plain := _PLAIN_ASIDE.sub(" ", value))
    ):
        return plain
    kept, depth, quoted = [], 0, False
    for piece in _PIECE.findall(value):
        if piece == '"' and not depth:
            quoted = not quoted
        elif quoted or (piece[0] == "\\" and not depth):
            kept.append(piece.translate(_INERT))
        elif piece in "()":
            depth = max(0, depth + (1 if piece == "(" else -1))
            kept.append(" ")
        elif not depth:
            kept.append(piece)
    bare = "".join(kept)
    return bare.rpartition(";")[0] if quoted else bare


def _read_clause(clause: str) -> AuthResult | None:
    clause = " ".join(clause.split()).replace(" =", "=").replace("= ", "=")
    first, *words = clause.split(" ")
    if not (stated := _METHOD.fullmatch(first)):
        return None
    method, result = stated.groups()
    properties = dict(word.partition("=")[::2] for word in reversed(words))
    named = next(filter(None, map(properties.get, _DOMAIN_PROPERTIES[method])), "")
    return AuthResult(method, result, named.rpartition("@")[2].strip("<>.")[:253])
