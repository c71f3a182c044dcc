"""The postmaster's rules. One pass over each part of a message tries all their patterns at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import re2

from spamd.auth.networks import parse_ip
from spamd.config.patterns import bits_of, expression_for, options
from spamd.config.rules import Rule
from spamd.config.users import Directory
from spamd.decision import Action, Reason
from spamd.mail.author import author_of, plain_address
from spamd.mail.domains import host_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.mail.links import targets_of
from spamd.mail.normalise import normalise
from spamd.policy.match import Match
from spamd.tokens.text import undisguise
from spamd.types import Envelope

type _Hits = defaultdict[int, set[str]]  # for each rule, by its place, the conditions that hold

_ENVELOPE_SENDER = "envelope"  # it counts as `from`, but never in a rule that allows


class Rules:
    def __init__(self, rules: Sequence[Rule], users: Directory) -> None:
        self._rules, self._users = rules, users
        self._conditions = [set(rule.conditions.by_key()) for rule in rules]
        self._sets: defaultdict[str, Any] = defaultdict(lambda: re2.Set.SearchSet(options()))
        self._owners: defaultdict[str, list[int]] = defaultdict(list)  # of each set's patterns
        for place, rule in enumerate(rules):
            for key, patterns in rule.conditions.by_key().items():
                parts = [key] + [_ENVELOPE_SENDER] * (key == "from" and rule.then != "allow")
                for part in parts:
                    for pattern in patterns:
                        self._sets[part].Add(expression_for(key, pattern))
                        self._owners[part].append(place)
        for patterns in self._sets.values():
            patterns.Compile()
        self._latest: tuple[Excerpt, Envelope, _Hits] | None = None  # shared by its recipients

    def match(
        self, excerpt: Excerpt, signals: list[str], envelope: Envelope, user: str
    ) -> tuple[Match | None, str]:
        """The first rule that holds, and an earlier one that would have allowed a proven sender."""
        proven = excerpt.facts is not None and excerpt.facts.authorship is Authorship.PROVEN
        unproven_allow = ""
        for place in self._holding(excerpt, signals, envelope, user):
            rule, conditions = self._rules[place], self._conditions[place]
            if rule.then != "allow":
                return Match(Action(rule.then), Reason.RULE, rule.name), unproven_allow
            if proven or "client" in conditions or conditions == {"to"}:
                return Match(Action.DELIVER, Reason.RULE, rule.name), ""
            unproven_allow = unproven_allow or f"rules: {rule.name}"
        return None, unproven_allow

    def _holding(
        self, excerpt: Excerpt, signals: list[str], envelope: Envelope, user: str
    ) -> Iterator[int]:
        if not (self._latest and self._latest[0] is excerpt and self._latest[1] is envelope):
            hits: _Hits = defaultdict(set)
            for part in self._sets.keys() - {"to"}:
                for place in self._search(part, _TEXTS[part](excerpt, signals, envelope)):
                    hits[place].add("from" if part == _ENVELOPE_SENDER else part)
            self._latest = excerpt, envelope, hits
        hits, theirs = self._latest[2], set()
        if "to" in self._sets:
            addresses = [one for one in envelope.recipients if self._users.user_of(one) == user]
            theirs = self._search("to", _lines(map(plain_address, [user, *addresses])))
        for place in sorted(hits.keys() | theirs):
            lacking = self._conditions[place] - hits.get(place, set())
            if lacking <= ({"to"} if place in theirs else set()) and not self._rules[place].expired:
                yield place

    def _search(self, part: str, text: bytes) -> set[int]:
        return {self._owners[part][number] for number in self._sets[part].Match(text) or ()}


def _lines(texts: Iterable[str]) -> bytes:
    return "\n".join([text.replace("\n", " ") for text in texts]).lower().encode(errors="replace")


def _prose(text: str) -> bytes:
    plain = normalise(text).replace(b"\n", b" ")
    bare = undisguise(plain)
    return plain if bare == plain else b"%s\n%s" % (plain, bare)


def _links(excerpt: Excerpt) -> Iterator[str]:
    for target in targets_of(excerpt):
        rest = target.link.target.lower().partition("//")[2].partition("/")[2]
        yield f"{host_of(target.host)}/{rest}"


def _files(excerpt: Excerpt) -> Iterator[str]:
    for part in excerpt.parts:
        yield from (part.filename, part.content_type)
    for file in excerpt.attachments:
        yield from (file.name.rpartition("/")[2], f".{file.kind}")


def _client(excerpt: Excerpt, envelope: Envelope) -> bytes:
    address = parse_ip((excerpt.facts and excerpt.facts.client) or envelope.client)
    return bits_of(address).encode() if address else b""


_TEXTS: dict[str, Callable[[Excerpt, list[str], Envelope], bytes]] = {
    "from": lambda excerpt, *_: _lines([plain_address(author_of(excerpt).address)]),
    _ENVELOPE_SENDER: lambda _, __, envelope: _lines([plain_address(envelope.sender)]),
    "subject": lambda excerpt, *_: _prose(excerpt.header("subject")),
    "text": lambda excerpt, *_: _prose(excerpt.text + excerpt.attached_text()),
    "header": lambda excerpt, *_: normalise("\n".join(map(": ".join, excerpt.headers))),
    "link": lambda excerpt, *_: _lines(_links(excerpt)),
    "attachment": lambda excerpt, *_: _lines(_files(excerpt)),
    "client": lambda excerpt, _, envelope: _client(excerpt, envelope),
    "signal": lambda _, signals, __: _lines(signals),
}
