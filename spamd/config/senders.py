"""Whose word to take about a sender, what to ask the DNS, and who is allowed or denied."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from spamd.config.endpoints import parse_networks
from spamd.config.section import Section
from spamd.mail.attachments.kinds import DANGEROUS, OPENED
from spamd.mail.domains import is_top_level

_NAME = re.compile(r"[\w-]{1,63}(?:\.[\w-]{1,63})*")
_MAILBOX = re.compile(r"[^\s@<>*,;]+")
_NUMERIC = re.compile(r"[\d.]+$|[^@]*[:/]")
_FILE_TYPES = DANGEROUS | OPENED | {"doc", "docm", "docx", "htm", "xls", "xlsm", "xlsx"}
_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?")


class OwnLists(Section, frozen=True):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Senders(Section, frozen=True):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    allow_files: tuple[Path, ...] = ()  # loading adds their entries to the lists
    deny_files: tuple[Path, ...] = ()
    users: dict[str, OwnLists] = field(default_factory=dict)
    relays: tuple[str, ...] = ()  # networks that forward to us; their mail is never refused
    trusted_authserv_ids: tuple[str, ...] = ()
    forged_results_removed: bool = False  # so those just below the host's Received are its own
    verify: bool = False
    client_lists: tuple[str, ...] = ()
    link_lists: tuple[str, ...] = ()
    nameservers: tuple[str, ...] = ()
    dns_seconds: Annotated[float, Meta(ge=0.05, le=20)] = 3
    correspondents: bool = True
    enforce_dmarc: bool = False
    own_domains: tuple[str, ...] = ()

    @property
    def uses_dns(self) -> bool:
        return self.verify or bool(self.client_lists or self.link_lists)

    @property
    def authenticates(self) -> bool:
        return self.verify or bool(self.trusted_authserv_ids)


def parse_entry(text: str) -> str | IPv4Network | IPv6Network:
    """An entry of a list as a network, an address, or a domain with an @ in front."""
    entry = text.strip().lower().removeprefix("<").removesuffix(">")
    if _NUMERIC.match(entry):
        return parse_networks([entry])[0]
    mailbox, _, host = entry.rpartition("@")
    mailbox, host = mailbox if mailbox != "*" else "", host.removeprefix("*.").strip(".")
    if not _NAME.fullmatch(host) or (mailbox and not _MAILBOX.fullmatch(mailbox)):
        raise ValueError(
            f"{text!r} is not an address, a domain or a network; write anna@example.net, "
            "example.net (which takes in its subdomains) or 192.0.2.0/24"
        )
    ending = host.rpartition(".")[2]
    if (ending in _FILE_TYPES or ("@" not in entry and host == ending)) and not is_top_level(
        ending
    ):
        condition = f'attachment: "{text.strip()}"' if ending in _FILE_TYPES else f"text: {host}"
        raise ValueError(
            f"{text!r} names no sender. For a file or a word, write a rule: "
            f"rules: [{{name: my-rule, if: {{{condition}}}, then: tag}}]"
        )
    return f"{mailbox}@{host}"


def parse_nameserver(text: str) -> tuple[str, int]:
    parts = _PORT.fullmatch(text.strip())
    host, port = (parts[1] or parts[2], int(parts[3] or 53)) if parts else (text.strip(), 53)
    with suppress(ValueError):
        if 0 < port < 65536:
            return str(ip_address(host)), port
    raise ValueError(f"{text!r} is not an IP address; write 127.0.0.1, ::1 or [::1]:5353")


def tidied(senders: Senders) -> Senders:
    """With names in the form in which they are compared."""
    names = {
        key: tuple(dict.fromkeys(name.strip().strip(".").lower() for name in getattr(senders, key)))
        for key in ("trusted_authserv_ids", "client_lists", "link_lists", "own_domains")
    }
    return replace(senders, **names)


def sender_faults(senders: Senders) -> Iterator[tuple[str, str]]:
    """Each key that could not work, with the reason."""
    parsed = [("senders.nameservers", senders.nameservers, parse_nameserver)]
    owners: dict[str, Senders | OwnLists] = {"senders": senders}
    owners |= {f"senders.users.{name}": lists for name, lists in senders.users.items()}
    listed = [
        (f"{owner}.{kind}", getattr(lists, kind), parse_entry)
        for owner, lists in owners.items()
        for kind in ("allow", "deny")
    ]
    for key, texts, parse in (*parsed, *listed):
        for index, text in enumerate(texts):
            try:
                parse(text)
            except ValueError as error:
                yield f"{key}[{index}]", str(error)
    for key in ("client_lists", "link_lists"):
        for zone in getattr(senders, key):
            if not (zone.isascii() and "." in zone and _NAME.fullmatch(zone)):
                yield f"senders.{key}", f"{zone!r} is not a DNS zone; write it like bl.example.org"
    for key in ("enforce_dmarc", "own_domains"):
        if getattr(senders, key) and not senders.authenticates:
            yield f"senders.{key}", "this needs `verify: true` or trusted_authserv_ids"
    for domain in senders.own_domains:
        if not _NAME.fullmatch(domain):
            yield "senders.own_domains", f"{domain!r} is not a domain; write it like example.org"
    for name in senders.trusted_authserv_ids:
        if not name or re.search(r"[\s;*]", name):
            yield (
                "senders.trusted_authserv_ids",
                f"{name!r} is not one name; give the first word of your own server's "
                "Authentication-Results headers, such as mx.example.org",
            )
