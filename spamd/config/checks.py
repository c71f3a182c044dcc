"""What the types of the settings cannot say."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from spamd.config import endpoints, places
from spamd.config.alias_maps import read_alias_map
from spamd.config.attachments import attachment_faults
from spamd.config.document import Document
from spamd.config.endpoints import Maildir
from spamd.config.list_files import read_list_file
from spamd.config.listeners import Listener
from spamd.config.reports import report_faults
from spamd.config.rules import rule_faults
from spamd.config.senders import sender_faults, tidied
from spamd.config.settings import Costs, Quarantine, Settings, Users
from spamd.config.web import web_faults
from spamd.mail.subjects import is_subject_tag


def check_settings(settings: Settings, document: Document) -> Settings:
    """The settings with every path made absolute. Raises ConfigError at the first fault."""
    _check_costs(settings.costs, document)
    if os.path.isdir(settings.database):  # noqa: PTH112 (is_dir raises in a closed folder)
        example = settings.database / "pyspamd.db"
        key = "local_copy" if settings.server else "database"
        document.refuse(key, f"this is a folder. Name a file, such as {example}")
    try:
        relays = tuple(map(str, endpoints.parse_networks(settings.senders.relays)))
    except ValueError as error:
        document.refuse("senders.relays", str(error))
    tag = settings.subject_tag.strip(" ")
    # A tag that is not stripped again would teach the filter its own mark.
    if tag and not (tag.isascii() and tag.isprintable() and is_subject_tag(tag)):
        document.refuse(
            "subject_tag",
            f"{tag[:60]!r} would not be recognised as a tag when the message is learned. Use ASCII "
            'with "spam" or "junk" in brackets or stars, such as "[SPAM]" or "***Junk***", or ""',
        )
    listeners = _checked_listeners(settings.listeners, document)
    for key, problem in report_faults(settings.reports, listeners):
        document.refuse(key, problem)
    for key, problem in web_faults(settings.web, listeners):
        document.refuse(key, problem)
    if ca_file := settings.web.imap_ca_file:
        web = replace(settings.web, imap_ca_file=places.absolute(ca_file, document.path.parent))
        settings = replace(settings, web=web)
    senders = replace(tidied(settings.senders), relays=relays)
    for key, problem in sender_faults(senders):
        document.refuse(key, problem)
    for kind in "allow", "deny":
        files = _read_files(
            f"senders.{kind}_files", getattr(senders, f"{kind}_files"), read_list_file, document
        )
        senders = replace(senders, **{kind: (*getattr(senders, kind), *chain(*files))})
    for key, problem in chain(
        attachment_faults(settings.attachments),
        rule_faults(settings.rules),
        _quarantine_faults(settings.quarantine),
    ):
        document.refuse(key, problem)
    if settings.clamd:
        try:
            settings = replace(
                settings, clamd=endpoints.anchored(settings.clamd, document.path.parent)
            )
            endpoints.parse_server(settings.clamd)
        except ValueError as error:
            document.refuse("clamd", str(error))
    users = _checked_users(settings.users, document)
    return replace(settings, subject_tag=tag, listeners=listeners, senders=senders, users=users)


def _checked_users(users: Users, document: Document) -> Users:
    aliases: dict[str, str] = {}
    for found in _read_files("users.alias_maps", users.alias_maps, read_alias_map, document):
        aliases = found | aliases  # as in Postfix, the first map wins
    for name, costs in users.costs.items():
        if (costs.rejected_ham or math.inf) < (costs.tagged_ham or 0):
            document.refuse(f"users.costs.{name}", "rejected_ham cannot be less than tagged_ham")
    domain = users.domain.strip("@ ").lower()
    return replace(users, domain=domain, aliases=aliases | users.aliases)


def _read_files[Found](
    key: str, paths: Iterable[Path], read: Callable[[Path], Found], document: Document
) -> Iterator[Found]:
    for index, path in enumerate(paths):
        path = places.absolute(path, document.path.parent)
        try:
            yield read(path)
        except OSError as error:
            document.refuse(f"{key}[{index}]", f"cannot read {path}: {error.strerror}")
        except ValueError as error:
            document.refuse(f"{key}[{index}]", f"{path}: {error}")


def _quarantine_faults(quarantine: Quarantine) -> Iterator[tuple[str, str]]:
    try:
        if quarantine.server and isinstance(endpoints.parse_next_hop(quarantine.server), Maildir):
            yield "quarantine.server", "name a mail server, as in smtp://127.0.0.1:10026"
    except ValueError as error:
        yield "quarantine.server", str(error)


def _check_costs(costs: Costs, document: Document) -> None:
    if (costs.held_ham or math.inf) < costs.tagged_ham:
        document.refuse("costs.held_ham", "holding good mail cannot cost less than tagging it")
    if costs.rejected_ham < costs.tagged_ham:
        document.refuse(
            "costs.rejected_ham" if document.sets("costs.rejected_ham") else "costs.tagged_ham",
            f"refusing a good message ({costs.rejected_ham:g}) cannot cost less than tagging it "
            f"({costs.tagged_ham:g}). Raise rejected_ham or lower tagged_ham",
        )


def _checked_listeners(listeners: tuple[Listener, ...], document: Document) -> tuple[Listener, ...]:
    listeners = tuple(endpoints.anchor_paths(one, document.path.parent) for one in listeners)
    try:
        endpoints.check_listeners(listeners)
    except endpoints.ListenerError as error:
        document.refuse(f"listeners[{error.index}].{error.key}", error.problem)
    return listeners
