"""Tokens of where a message's links lead, and of the HTML around them."""

import cython
from cython import ssize_t
from msgspec import Struct

from spamd.mail.excerpt import Excerpt, Link
from spamd.tokens.domains import as_shown
from spamd.tokens.fold import fold
from spamd.tokens.shapes import outline
from spamd.tokens.strand import Cut, Family, Strand

_MARKUP_CHARACTERS = 2000


class Target(Struct, gc=False):
    link: Link
    scheme: str
    login: bool  # a name and an @ stand before the host
    host: str
    path: str


def targets_of(excerpt: Excerpt) -> list[Target]:
    return [_split(link, link.target) for link in excerpt.links]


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


def link_strands(excerpt: Excerpt, targets: list[Target]) -> list[Strand]:
    hosts = dict.fromkeys([f"{target.scheme} {target.host}" for target in targets])
    paths = "\n".join([target.path for target in targets])
    shown = " ".join([link.shown[:60] for link in excerpt.links])
    return [
        Strand(Family.HOSTS, "link", fold(" ".join(map(as_shown, hosts))), pairs=Family.HOSTS),
        Strand(Family.LINKS, "link path", fold(paths)),
        Strand(Family.LINKS, "link shape", outline(paths), Cut.LINES),
        Strand(Family.UNSEEN, "link text", fold(shown)),
        Strand(Family.MARKUP, "html", fold(excerpt.markup[:_MARKUP_CHARACTERS])),
    ]
