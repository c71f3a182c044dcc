"""Allow and deny lists: the site's, a domain's and a user's."""

from collections.abc import Iterable
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from spamd.auth.networks import parse_ip
from spamd.config import Senders
from spamd.config.senders import OwnLists, parse_entry
from spamd.config.users import Directory
from spamd.mail.author import author_of, plain_address
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.model.labels import SITE
from spamd.store.queries.list_entries import StoredEntries, StoredEntry
from spamd.types import Envelope

_LABELS = 10
_ADDRESS_RANK, _DOMAIN_RANK = 1000, 200  # both above any network's, which is its prefix length


class ListMatch(NamedTuple):
    rank: int  # how exact the entry is
    denies: bool  # which wins a tie
    entry: str  # as the configuration has it, with its key


type _Pairs = dict[str, tuple[_List, _List]]  # an allow and a deny list, by whose they are


class Lists:
    """Those of the configuration, and those that commands and the page have stored."""

    def __init__(self, senders: Senders, users: Directory, stored: StoredEntries) -> None:
        self._senders, self._users, self._stored = senders, users, stored
        self._entries: list[StoredEntry] = []
        self._from_database: _Pairs = {}

    def __bool__(self) -> bool:
        return bool(self._configured or self._stored.current())

    @cached_property
    def _configured(self) -> _Pairs:
        senders = self._senders
        pairs = {
            self._users.entry(name): _pair(f"senders.users.{name}.", lists)
            for name, lists in senders.users.items()
        }
        return (
            pairs | {SITE: _pair("senders.", senders)} if senders.allow or senders.deny else pairs
        )

    def _of(self, owner: str) -> list[tuple[_List, _List]]:
        if (entries := self._stored.current()) is not self._entries:
            self._entries, self._from_database = entries, {}
            for user, theirs in groupby(entries, attrgetter("user")):
                texts: tuple[list[str], list[str]] = [], []
                for one in theirs:
                    texts[one.denies].append(one.entry)
                prefix = f"{user}'s " if user else ""
                self._from_database[user] = _pair(prefix, OwnLists(*map(tuple, texts)))
        return [pairs[owner] for pairs in (self._configured, self._from_database) if owner in pairs]

    def match(
        self, names: list[str], excerpt: Excerpt, envelope: Envelope
    ) -> tuple[ListMatch | None, str]:
        """The nearest lists that name the sender settle it.

        With that comes the allow entry that would have, if the sender had been authenticated.
        """
        if not self or not (facts := excerpt.facts):
            return None, ""
        author, client = author_of(excerpt).address, parse_ip(facts.client or envelope.client)
        proven, unproven_allow = facts.authorship is Authorship.PROVEN, ""
        owners = self._users.entries_of(names[0]) if names else []
        for pairs in filter(None, map(self._of, (*owners, SITE))):
            found, by_name = list[ListMatch](), list[ListMatch]()
            for allow, deny in pairs:
                found += *allow.by_client(client), *deny.by_client(client)
                found += *deny.by_address(author), *deny.by_address(envelope.sender)
                by_name += allow.by_address(author)
            if proven:
                found += by_name
            elif by_name and not unproven_allow and max([*found, *by_name]) in by_name:
                unproven_allow = by_name[0].entry
            if found:
                return max(found), unproven_allow * max(found).denies
        return None, unproven_allow


class _List:
    def __init__(self, key: str, texts: Iterable[str], denies: bool) -> None:
        self._key, self._denies = key, denies
        self._names: dict[str, str] = {}
        self._networks: dict[tuple[int, int], dict[int, str]] = {}  # by IP version and length
        for text in texts:
            if isinstance(entry := parse_entry(text), str):
                self._names[plain_address(entry)] = text
            else:
                alike = self._networks.setdefault((entry.version, entry.prefixlen), {})
                alike[int(entry.network_address) >> entry.max_prefixlen - entry.prefixlen] = text

    def by_client(self, client: IPv4Address | IPv6Address | None) -> list[ListMatch]:
        return [
            self._match(1 + length, text)
            for (version, length), prefixes in self._networks.items()
            if client and version == client.version
            if (text := prefixes.get(int(client) >> client.max_prefixlen - length))
        ]

    def by_address(self, address: str) -> list[ListMatch]:
        """The most exact entry, if there is one."""
        if not self._names or "@" not in address:
            return []
        mailbox, _, host = plain_address(address).rpartition("@")
        for name in (mailbox, mailbox.partition("+")[0] or mailbox):
            if name and (text := self._names.get(f"{name}@{host}")):
                return [self._match(_ADDRESS_RANK, text)]
        labels = host.split(".")[-_LABELS:]
        for start in range(len(labels)):
            if text := self._names.get("@" + ".".join(labels[start:])):
                return [self._match(_DOMAIN_RANK + len(labels) - start, text)]
        return []

    def _match(self, rank: int, text: str) -> ListMatch:
        return ListMatch(rank, self._denies, f"{self._key}: {text.strip()}")


def _pair(prefix: str, lists: Senders | OwnLists) -> tuple[_List, _List]:
    return _List(f"{prefix}allow", lists.allow, False), _List(f"{prefix}deny", lists.deny, True)
