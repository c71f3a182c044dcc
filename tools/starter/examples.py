"""Labelled mail as the starter sees it, with how much each message counts."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.language import language_of
from spamd.checks.signals import signals_of
from spamd.mail.author import author_of
from spamd.mail.excerpt import Excerpt
from spamd.model.starter.words import WordKeys, word_keys
from tools.starter.corpora import Corpus

_FULL_WEIGHT_UP_TO = 100  # distinct messages of one label in one set


class Example(NamedTuple):
    source: str
    sender: str  # all mail that names none counts as one sender's
    is_spam: bool
    weight: float
    signals: list[str]
    keys: WordKeys


def examples_of(corpus: Corpus, mail: Iterable[tuple[bool, Excerpt]]) -> list[Example]:
    """A campaign, a busy sender and a large set each count for less than their numbers."""
    read = [(is_spam, _sender(one), _gist(one), one) for is_spam, one in mail]
    senders = Counter(sender for _, sender, _, _ in read if sender)
    gists = Counter(gist for _, _, gist, _ in read)
    weights = [1 / max(gists[gist], senders[sender] ** 0.5) for _, sender, gist, _ in read]
    totals = Counter[bool]()
    for (is_spam, *_), weight in zip(read, weights, strict=True):
        totals[is_spam] += weight
    return [
        Example(
            corpus.source,
            sender,
            is_spam,
            weight * corpus.weight * min(_FULL_WEIGHT_UP_TO / totals[is_spam], 1) ** 0.5,
            signals_of(excerpt),
            word_keys(excerpt)[: None if _is_english(excerpt) else 0].copy(),
        )
        for (is_spam, sender, _, excerpt), weight in zip(read, weights, strict=True)
    ]


def _sender(excerpt: Excerpt) -> str:
    _, address, domain, _ = author_of(excerpt)
    if "@" not in address:
        return ""
    return address if host_kind(domain) is HostKind.FREE_MAIL else domain


def _gist(excerpt: Excerpt) -> str:
    return "".join(filter(str.isalpha, excerpt.text[:300])) or excerpt.header("subject")


def _is_english(excerpt: Excerpt) -> bool:
    """Other languages come mostly as spam in the corpora, so their words would all mean spam."""
    return language_of(f"{excerpt.header('subject')} {excerpt.text}") in ("en", "")
