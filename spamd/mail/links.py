"""Where a message's links lead."""

import re

import cython
from cython import ssize_t
from msgspec import Struct

from spamd.mail.domains import domain_of
from spamd.mail.excerpt import Excerpt, Link

# An international number, or one as North America writes it. A leading set is quick to seek.
PHONE = re.compile(r"[+\d](?:(?<=\+)\d[\d ().-]{7,16}\d|(?<=\b\d)\d\d\W{1,4}\d{3}\W{1,4}\d{4}\b)")

_LINK_DOMAINS = 6


class Target(Struct, gc=False):
    link: Link
    scheme: str
    login: bool  # a name and an @ stand before the host
    host: str
    path: str


def targets_of(excerpt: Excerpt) -> list[Target]:
    return [_split(link, link.target) for link in excerpt.links]


def target_of(link: Link) -> Target:
    return _split(link, link.target)


@cython.cfunc
def _split(link: Link, url: str) -> Target:
    """As browsers do, which take a backslash for a slash."""
    size = len(url)
    end: ssize_t = 0
    while end < min(size, 10) and ("a" <= url[end] <= "z" or "A" <= url[end] <= "Z"):
        end += 1
    scheme = url[:end] if end < size and url[end] == ":" else ""
    start = len(scheme) + 1 if scheme else 0
    while start < size and url[start] in "/\\":
        start += 1
    end = start
    while end < size and url[end] not in "/\\?#@":
        end += 1
    if login := end < size and url[end] == "@":
        start = end + 1
    end = start
    while end < min(size, start + 120) and url[end] not in "/\\?#:":
        end += 1
    return Target(link, scheme, login, url[start:end].lower(), url[end : end + 50])


def link_domains(excerpt: Excerpt) -> list[str]:
    """Those that a click leads to."""
    hosts = dict.fromkeys([one.host for one in targets_of(excerpt) if not one.link.image])
    return list(dict.fromkeys([domain_of(host) for host in hosts if "." in host]))[:_LINK_DOMAINS]
