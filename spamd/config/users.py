"""Which person an address stands for, and what that person has chosen."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import asdict, replace

from spamd.config.settings import Costs, Settings
from spamd.mail.addresses import storable

_LONGEST_CHAIN = 20  # of aliases; a longer one is a loop


class Directory:
    def __init__(self, settings: Settings) -> None:
        users = settings.users
        self._domain, self._delimiters = users.domain, users.delimiters
        self._aliases = {
            self._qualified(alias): self._qualified(target.strip().lower())
            for alias, target in users.aliases.items()
        }
        # A catch-all is not followed: nothing tells its addresses from other people's mailboxes.
        self._catch_alls = {
            alias
            for alias, target in self._aliases.items()
            if alias[:1] == "@" and target[:1] != "@"
        }
        self._readers = set(self._aliases.values())
        self._aliases = {k: v for k, v in self._aliases.items() if k not in self._catch_alls}
        self.user_of = lru_cache(1024)(self._user_of)
        self._site_costs = settings.costs
        self._costs = {self.entry(name): costs for name, costs in users.costs.items()}
        self._opted_out = {self.entry(name) for name in users.opt_out}

    def _user_of(self, address: str) -> str:
        """The one name behind an address, an alias or a login."""
        user = self._qualified(storable(address).strip().lower())
        for _ in range(_LONGEST_CHAIN):
            if user == (user := self._followed(user)):
                break
        return user

    def mailbox_of(self, address: str) -> str:
        """Its name if it were no alias, as it may not have been when its mail was stored."""
        address = self._qualified(storable(address).strip().lower())
        local, domain = _split(address)
        return address if address in self._aliases else self._untagged(local) + domain

    def may_be_made_up(self, user: str) -> bool:
        """Whether it is in a domain with a catch-all, and no alias leads to it."""
        return _split(user)[1] in self._catch_alls and user not in self._readers

    def owner_of(self, recipient: str, user: str) -> str:
        """Of a stored delivery. The first release gave a catch-all everyone's mail."""
        return self.user_of(recipient) if self._catch_alls and recipient else user

    def names_of(self, user: str) -> list[str]:
        """A login with no domain is taken for the owner of the mailbox of that name."""
        local, domain = _split(user)
        at_home = domain[1:] == self._domain if self._domain else domain
        return [user, local] if local and at_home else [user]

    def costs_of(self, user: str) -> Costs:
        costs = self._site_costs
        if self._costs:
            costs = self.overlaid(costs, self._costs, user)
        return costs

    def overlaid[Site: Struct](self, site: Site, own: Mapping[str, Struct], user: str) -> Site:
        """The user's settings over their domain's, and those over the site's."""
        for name in reversed(self.entries_of(user)):
            if name in own:
                site = replace(
                    site, **{k: v for k, v in asdict(own[name]).items() if v is not None}
                )
        return site

    def opted_out(self, user: str) -> bool:
        return bool(self._opted_out) and not self._opted_out.isdisjoint(self.entries_of(user))

    def among(self, names: Iterable[str]) -> Callable[[str], bool]:
        """The test of whether a user is one of these addresses, or in one of these @domains."""
        entries = {self.entry(name) for name in names}
        return lambda user: bool(user) and not entries.isdisjoint(self.entries_of(user))

    def entries_of(self, user: str) -> list[str]:
        return [*self.names_of(user), _split(user)[1]]

    def entry(self, name: str) -> str:
        name = name.strip().lower()
        return name if name.startswith("@") else self.user_of(name)

    def _qualified(self, name: str) -> str:
        return f"{name}@{self._domain}" if name and self._domain and "@" not in name else name

    def _untagged(self, local: str) -> str:
        for delimiter in self._delimiters:
            local = local.partition(delimiter)[0] or local
        return local

    def _followed(self, address: str) -> str:
        """One step along the aliases, which are tried in Postfix's order."""
        local, domain = _split(address)
        mailbox = self._untagged(local)
        for name in (address, mailbox + domain, local, mailbox, domain):
            if target := self._aliases.get(name):
                if target == name:
                    return mailbox + domain
                return mailbox + target if target.startswith("@") else target
        return mailbox + domain


def is_same_person(one: str, other: str) -> bool:
    """Whether two users are one, or are a login and a mailbox of that name."""
    login, address = sorted((one, other), key=len)
    return one == other or (login != "" and _split(address)[0] == login)


def _split(address: str) -> tuple[str, str]:
    """The local part, and the domain with its @."""
    local, at, domain = address.rpartition("@")
    return (local, at + domain) if at else (address, "")
