"""Whether a domain lets a host send its mail: SPF, by RFC 7208. Explanations are not fetched."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any, NamedTuple
from urllib.parse import quote

from spamd.auth.resolver import NoAnswerError

Ask = Callable[[str, str], list[Any]]  # dnspython's records of a name and a type

_MOST_LOOKUPS, _MOST_VOID_LOOKUPS, _MOST_HOSTS = 10, 2, 10
_LONGEST_NAME = 253
_RESULTS = {"": "pass", "+": "pass", "-": "fail", "~": "softfail", "?": "neutral"}

_MACRO = re.compile(r"%\{([slodiphv])(0*[1-9]\d{0,8})?(r?)([-.+,/_=]*)\}|%([-%_])", re.I)
_MACRO_TEXT = re.compile(rf"(?:{_MACRO.pattern}|[!-$&-~])*+", re.I)
_TOP_LABEL = re.compile(r"(?!\d+$|-)[a-z0-9-]+(?<!-)", re.I)
_HOST = re.compile(r"(?:[^.]{1,63}\.)+[^.\]]{1,63}")
_MODIFIER = re.compile(r"([a-z][\w.-]*)=(.*)", re.I)
_LENGTHS = r"(?:/(?P<ip4>0|[1-9]\d?))?(?://(?P<ip6>0|[1-9]\d{0,2}))?"
_MECHANISM = re.compile(r"([-+~?]?)(all|include|a|mx|ptr|ip4|ip6|exists)([:/].*)?", re.I)
_ARGUMENT = re.compile(rf"(?::(?P<domain>.+?))?{_LENGTHS}")
_NETWORK = re.compile(r":[\da-f:.]+(?:/(?:0|[1-9]\d*))?", re.I)
_ESCAPES = {"%": "%", "_": " ", "-": "%20"}


class _Mechanism(NamedTuple):
    result: str  # if it matches
    name: str
    domain: str = ""  # with its macros
    network: IPv4Network | IPv6Network | None = None
    lengths: tuple[int, int] = (32, 128)  # of a host's network, for IPv4 and IPv6


def spf_result(client: str, mailbox: str, domain: str, helo: str, ask: Ask) -> str:
    """In the words of RFC 8601."""
    try:
        return _Check(client, mailbox or "postmaster", domain, helo, ask).result_for(domain)
    except NoAnswerError:
        return "temperror"
    except ValueError:  # a record is malformed, or passes a limit
        return "permerror"


def _parse(record: str) -> tuple[list[_Mechanism], str]:
    """The mechanisms, and where it redirects. A fault anywhere spoils all of it."""
    mechanisms, known = [], dict[str, str]()
    for term in filter(None, record.split(" ")[1:]):
        if not (modifier := _MODIFIER.fullmatch(term)):
            mechanisms.append(_mechanism(term))
        elif (name := modifier[1].lower()) in known or not _MACRO_TEXT.fullmatch(modifier[2]):
            raise ValueError(term)
        elif name in ("redirect", "exp"):
            known[name] = _checked_domain(modifier[2])
    return mechanisms, known.get("redirect", "")


def _mechanism(term: str) -> _Mechanism:
    if not (parts := _MECHANISM.fullmatch(term)):
        raise ValueError(term)
    result, name, rest = _RESULTS[parts[1]], parts[2].lower(), parts[3] or ""
    if name in ("ip4", "ip6") and _NETWORK.fullmatch(rest):
        kind = IPv4Network if name == "ip4" else IPv6Network
        return _Mechanism(result, name, network=kind(rest[1:], strict=False))
    if name in ("a", "mx") and (given := _ARGUMENT.fullmatch(rest)):
        lengths = int(given["ip4"] or 32), int(given["ip6"] or 128)
        if lengths[0] <= 32 and lengths[1] <= 128:
            domain = _checked_domain(given["domain"]) if given["domain"] else ""
            return _Mechanism(result, name, domain, lengths=lengths)
    if name in ("include", "exists", "ptr") and rest.startswith(":"):
        return _Mechanism(result, name, _checked_domain(rest[1:]))
    if name in ("all", "ptr") and not rest:
        return _Mechanism(result, name)
    raise ValueError(term)


def _checked_domain(text: str) -> str:
    """It ends in a macro, or in what could be a top-level domain."""
    ending = _MACRO.sub("%", text)
    _, dot, last = ending.removesuffix(".").rpartition(".")
    if _MACRO_TEXT.fullmatch(text) and (ending[-1:] == "%" or (dot and _TOP_LABEL.fullmatch(last))):
        return text
    raise ValueError(text)


def _is_within(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")


class _Check:
    def __init__(self, client: str, mailbox: str, domain: str, helo: str, ask: Ask) -> None:
        address = ip_address(client)
        self._client = address = getattr(address, "ipv4_mapped", None) or address
        self._is_ipv6 = address.version == 6
        self._ask = ask
        self._lookups = self._void_lookups = 0
        self._macros = {
            "s": f"{mailbox}@{domain}",
            "l": mailbox,
            "o": domain,
            "h": helo,
            "i": ".".join(address.packed.hex()) if self._is_ipv6 else str(address),
            "v": "ip6" if self._is_ipv6 else "in-addr",
        }

    def result_for(self, domain: str) -> str:
        if not (record := self._record_of(domain)):
            return "none"
        mechanisms, redirect = _parse(record)
        for mechanism in mechanisms:
            if self._matches(mechanism, domain):
                return mechanism.result
        return self._delegated(self._target(redirect, domain)) if redirect else "neutral"

    def _record_of(self, domain: str) -> str:
        answers = self._ask(domain, "TXT") if _HOST.fullmatch(domain) else []
        texts = [b"".join(answer.strings) for answer in answers]
        records = [text for text in texts if text.partition(b" ")[0].lower() == b"v=spf1"]
        if len(records) > 1:
            raise ValueError(domain)
        return records[0].decode("ascii") if records else ""

    def _delegated(self, domain: str) -> str:
        if (result := self.result_for(domain)) == "none":
            raise ValueError(domain)
        return result

    def _matches(self, mechanism: _Mechanism, domain: str) -> bool:
        if mechanism.network or mechanism.name == "all":
            return not mechanism.network or self._client in mechanism.network
        target = self._target(mechanism.domain, domain)
        length = mechanism.lengths[self._is_ipv6]
        match mechanism.name:
            case "include":
                return self._delegated(target) == "pass"
            case "exists":
                return bool(self._counted(self._ask(target, "A")))
            case "a":
                return self._is_among(self._counted(self._addresses(target)), length)
            case "mx":
                if len(servers := self._counted(self._ask(target, "MX"))) > _MOST_HOSTS:
                    raise ValueError(target)
                hosts = [server.exchange.to_text(True).lower() for server in servers]
                return any(self._is_among(self._addresses(host), length) for host in hosts)
        return any(_is_within(name, target) for name in self._client_names())

    def _target(self, text: str, domain: str) -> str:
        """The name that a term looks up."""
        self._lookups += 1
        if self._lookups > _MOST_LOOKUPS:
            raise ValueError(domain)
        name = _MACRO.sub(lambda macro: self._expand(macro, domain), text) if text else domain
        name = name.lower().removesuffix(".")
        return name if len(name) <= _LONGEST_NAME else name[-_LONGEST_NAME - 1 :].partition(".")[2]

    def _expand(self, macro: re.Match[str], domain: str) -> str:
        letter, count, reverse, separators, escape = macro.groups()
        if escape:
            return _ESCAPES[escape]
        value = self._macros.get(letter.lower(), domain)
        if letter in "pP":
            names = self._client_names() or ["unknown"]
            value = min(names, key=lambda name: (name != domain, not _is_within(name, domain)))
        parts = re.split(f"[{re.escape(separators or '.')}]", value)[:: -1 if reverse else 1]
        value = ".".join(parts[-int(count or 0) :])
        return quote(value, safe="", errors="replace") if letter.isupper() else value

    def _counted(self, answers: list[Any]) -> list[Any]:
        self._void_lookups += not answers
        if self._void_lookups > _MOST_VOID_LOOKUPS:
            raise ValueError("too many names that do not exist")
        return answers

    def _addresses(self, host: str) -> list[Any]:
        return self._ask(host, "AAAA" if self._is_ipv6 else "A") if "." in host[1:] else []

    def _is_among(self, answers: list[Any], length: int) -> bool:
        near = ip_network((self._client, length), strict=False)
        return any(ip_address(answer.address) in near for answer in answers)

    def _client_names(self) -> list[str]:
        """Those of its reverse DNS that lead back to it. Trouble only leaves a name out."""
        names = []
        with suppress(NoAnswerError):
            for answer in self._ask(self._client.reverse_pointer, "PTR")[:_MOST_HOSTS]:
                name = answer.target.to_text(True).lower()
                with suppress(NoAnswerError):
                    if self._is_among(self._addresses(name), self._client.max_prefixlen):
                        names.append(name)
        return names
