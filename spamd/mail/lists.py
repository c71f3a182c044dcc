"""The headers by which a message says that a mailing list or a forwarder passed it on."""

import re

from spamd.mail.excerpt import Excerpt

LIST_HEADERS = ("list-id", "list-post", "mailing-list", "x-original-from")
FORWARDER_HEADERS = ("resent-from", "x-forwarded-to", "x-sieve-redirected-from")

_BRACKETED = re.compile(r"<([^<>]+)>")
_FOOTER = re.compile(r"(?m)^(?:_{20,}|--)\n(?:.*\n){0,3}?.*(?:[Mm]ailing list|[Uu]nsubscribe)")
_FOOTER_CHARACTERS = 500


def list_of(excerpt: Excerpt) -> str:
    """Its name, or nothing. Lists put their address under the writer's name, and add footers."""
    return _first_named(excerpt, LIST_HEADERS)


def forwarder_of(excerpt: Excerpt) -> str:
    return _first_named(excerpt, FORWARDER_HEADERS)


def without_footer(excerpt: Excerpt) -> str:
    """The text, less what a list has added at its end."""
    text, start = excerpt.text, max(len(excerpt.text) - _FOOTER_CHARACTERS, 0)
    footer = excerpt.header("list-id") and _FOOTER.search(text, start)
    return text[: footer.start()] if footer else text


def _first_named(excerpt: Excerpt, names: tuple[str, ...]) -> str:
    for name in names:
        if name in excerpt.first_headers:
            value = dict(excerpt.headers)[name]
            # The words outside the brackets may change.
            return f"{name} {(_BRACKETED.findall(value) or [value])[-1].lower()}"
    return ""
