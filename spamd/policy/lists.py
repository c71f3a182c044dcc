"""Allow and deny lists: the site's, a domain's and a user's."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from spamd.auth.networks import parse_ip
from spamd.config import Senders
from spamd.config.senders import OwnLists, parse_entry
from spamd.config.users import Directory
from spamd.mail.author import author_of, plain_address
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import Authorship
from spamd.types import Envelope

_LABELS = 10
_ADDRESS_RANK, _DOMAIN_RANK = 1000, 200  # both above any network's, which is its prefix length


class ListMatch(NamedTuple):
    rank: int  # how exact the entry is
    denies: bool  # which wins a tie
    entry: str  # as the configuration has it, with its key


class Lists:
    def __init__(self, senders: Senders, users: Directory) -> None:
        self._users = users
        self._site = _pair("senders", senders) if senders.allow or senders.deny else None
        self._own = {
            users.entry(name): _pair(f"senders.users.{name}", lists)
            for name, lists in senders.users.items()
        }

    def __bool__(self) -> bool:
        return bool(self._site or self._own)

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
        for allow, deny in filter(None, (*map(self._own.get, owners), self._site)):
            found = [*allow.by_client(client), *deny.by_client(client)]
            found += *deny.by_address(author), *deny.by_address(envelope.sender)
            by_name = allow.by_address(author)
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


def _pair(owner: str, lists: Senders | OwnLists) -> tuple[_List, _List]:
    return _List(f"{owner}.allow", lists.allow, False), _List(f"{owner}.deny", lists.deny, True)
