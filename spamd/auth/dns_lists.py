"""DNS lists (RFC 5782) of client addresses and of link domains."""

from typing import Any, NamedTuple

from spamd.auth.networks import parse_ip
from spamd.auth.resolver import wire_name
from spamd.config import Senders
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import link_domains

_LONGEST_PUBLIC_LABEL = 19  # a longer one is a subscriber's key, which `explain` must not show


class Question(NamedTuple):
    name: str
    signal: str  # that a listing gives
    zone: str

    def listings(self, records: list[Any]) -> list[str]:
        """Each code is evidence of its own: lists of good senders answer in the same way."""
        codes = sorted(record.address for record in records)
        if not codes or not all(map(_is_listing, codes)):
            return []
        listed = f"{self.signal}:{public_name(self.zone)}"
        return [listed, *[f"{listed}={code}" for code in codes[:4]]]


def public_name(zone: str) -> str:
    return ".".join([label for label in zone.split(".") if len(label) <= _LONGEST_PUBLIC_LABEL])


def refusal_in(records: list[Any]) -> str:
    """The answer by which a list says that it will not serve this resolver, if that is one."""
    return next((str(one.address) for one in records if not _is_listing(one.address)), "")


def probes(senders: Senders) -> list[Question]:
    """What every list has to list, by RFC 5782, section 5."""
    clients = [
        Question(f"2.0.0.127.{zone}", "client-listed", zone) for zone in senders.client_lists
    ]
    return clients + [Question(f"test.{zone}", "link-listed", zone) for zone in senders.link_lists]


def questions_about(excerpt: Excerpt, client: str, senders: Senders) -> list[Question]:
    questions = []
    if senders.client_lists and (address := parse_ip(client)):
        backwards = address.reverse_pointer.rsplit(".", 2)[0]
        for zone in senders.client_lists:
            questions.append(Question(f"{backwards}.{zone}", "client-listed", zone))
    for domain in link_domains(excerpt) if senders.link_lists else ():
        if domain and not domain[-1].isdigit():  # lists of domains refuse an address
            for zone in senders.link_lists:
                questions.append(Question(f"{wire_name(domain)}.{zone}", "link-listed", zone))
    return questions


def _is_listing(code: str) -> bool:
    """Lists refuse a resolver with 127.0.0.1, 127.x.x.255 or 127.255.x.x. An address outside
    127/8 is a lapsed zone's wildcard, or a provider's search page."""
    refusal = code == "127.0.0.1" or code.startswith("127.255.") or code.endswith(".255")
    return code.startswith("127.") and not refusal
