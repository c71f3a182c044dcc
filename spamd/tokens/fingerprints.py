"""Keys that stand for a whole message, for its sender, and for the campaign it belongs to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from spamd.mail.author import author_of, is_unproven
from spamd.mail.domains import domain_of, signers_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.headers import ADDRESS_HEADERS
from spamd.mail.links import PHONE, targets_of
from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import FAMILIES, Keys, Tokens, key_of, sum_of_keys

_SKETCH_KEYS = 32
NEAR_DUPLICATE = 0.6  # of a sketch, that another message of its campaign shares
_FEWEST_KEYS = 8  # so few words are shared by chance
_DOMAINS = 16
PHONE_CHARACTERS = 3000
_BY_THE_FACTS = [Family.SENDER, Family.ADDRESSES]
_IN_THE_WHOLE = sum(1 << family for family in Family if family not in _BY_THE_FACTS)


class Provenance(NamedTuple):
    origin: tuple[object, ...]  # what its sender's next message shares, and a forgery hardly does
    bait: tuple[object, ...]  # where it leads its reader: a phishing copy has to change this
    domains: list[str]  # the sender's, and those of its links and images
    home: str  # the sender's domain, if every link and any reply leads there


def whole_of(excerpt: Excerpt, tokens: Tokens) -> int:
    """The same for every copy, whatever was found out about its sender."""
    addresses = [header for header in excerpt.headers if header[0] in ADDRESS_HEADERS]
    return sum_of_keys(tokens, _IN_THE_WHOLE) + key_of(0, addresses)


def sketch_of(tokens: Tokens) -> Keys:
    """The lowest keys of the text's word pairs, most of which a near-duplicate has too."""
    keys: Keys = np.sort(tokens.keys[tokens.places % FAMILIES == Family.PAIRS])[:_SKETCH_KEYS]
    return keys if len(keys) >= _FEWEST_KEYS else np.empty(0, np.int64)


def campaigns_of(sketches: Sequence[Keys]) -> Iterator[list[int]]:
    """The places of each campaign's messages: its first, then the others from the most like it.

    Every member is like the first. A chain of resemblances could lead from spam to good mail.
    """
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for place, sketch in enumerate(sketches):
        for key in sketch.tolist():
            holders[key].append(place)
    free = set(range(len(sketches)))
    for first, sketch in enumerate(sketches):
        if first in free:
            free.remove(first)
            shared = Counter(chain.from_iterable(map(holders.__getitem__, sketch.tolist())))
            members = [
                place
                for place, count in shared.most_common()
                if place in free and count > NEAR_DUPLICATE * len(sketches[place])
            ]
            free.difference_update(members)
            yield [first, *members]


def provenance_of(excerpt: Excerpt) -> Provenance:
    (_, address, own, _), targets = author_of(excerpt), targets_of(excerpt)
    named = {domain_of(target.host) for target in targets}
    followed = {domain_of(target.host) for target in targets if not target.link.image}
    reply = domain_of(excerpt.header("reply-to")) or own
    files = sorted({part.content_type for part in excerpt.parts if part.filename})
    phones = len(set(PHONE.findall(excerpt.text[:PHONE_CHARACTERS])))
    origin = (
        address,
        is_unproven(excerpt),
        excerpt.header("list-id").lower(),
        sorted(set(signers_of(excerpt))),
        [domain_of(relay.name) for relay in excerpt.relays[:1]],
        sorted({name for name, _ in excerpt.headers}),
        own in named,
    )
    return Provenance(
        origin=origin if address else (),
        bait=(sorted(followed), reply * (reply != own), files, phones),
        domains=sorted({own, *named})[:_DOMAINS],
        home=own if followed == {own} == {reply} else "",
    )
