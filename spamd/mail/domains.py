"""Domains in the form in which two can be compared."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from zlib import crc32

from publicsuffixlist import PSLFILE, PublicSuffixList

from spamd.mail.excerpt import Excerpt

_SUFFIXES = Path(PSLFILE).read_bytes()
SUFFIXES_VERSION = f"{crc32(_SUFFIXES):08x}"  # tokens change with the list

_PRIVATE_ENDINGS = frozenset(
    {
        "corp",
        "example",
        "home",
        "internal",
        "invalid",
        "lan",
        "local",
        "localdomain",
        "localhost",
        "test",
    }
)
_SIGNER = re.compile(r"\bd=\s*([^;\s]+)")
_NAMED_HOST = re.compile(r"(?:https?://|www\.|\S+@)([a-z0-9.-]+)|([a-z0-9.-]+\.[a-z]{2,})(?:/|$)")
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]{1,59})")


def domain_of(address: str) -> str:
    """The registered domain of an address or a host, by the public suffix list."""
    return _registered(address.rpartition("@")[2] if "@" in address else address)


@lru_cache(maxsize=8192)
def _registered(host: str) -> str:
    host = host_of(host)
    if host[-1:].isdigit():
        return host
    return _suffix_list().privatesuffix(host) or host


def is_top_level(label: str) -> bool:
    """Of a public domain, or one that a site may use inside."""
    return (
        label in _PRIVATE_ENDINGS
        or _suffix_list().publicsuffix(f"a.{label}", accept_unknown=False) is not None
    )


def host_of(address: str) -> str:
    return as_shown(address.rpartition("@")[2].strip("<>. ").lower())


def as_shown(host: str) -> str:
    """Punycode as the letters that a browser shows."""
    return _PUNYCODE.sub(_decode_label, host) if "xn--" in host else host


def named_domain(text: str) -> str:
    """The one that a link's text or a display name begins with, if any."""
    named = _NAMED_HOST.match(text)
    return domain_of(named[1] or named[2]) if named else ""


def signers_of(excerpt: Excerpt) -> list[str]:
    """The domains that claim to have signed the message."""
    if "dkim-signature" not in excerpt.first_headers:
        return []
    return [
        domain_of(signer[1])
        for header, value in excerpt.headers
        if header == "dkim-signature" and (signer := _SIGNER.search(value))
    ]


def _decode_label(label: re.Match[str]) -> str:
    """Only true encodings: `xn--example-` is another name than the `example` that it spells."""
    with suppress(UnicodeError, OverflowError):
        letters = label[1].encode().decode("punycode").encode().decode()
        if not letters.isascii() and letters == letters.lower():
            return letters
    return label[0]


@cache
def _suffix_list() -> PublicSuffixList:
    return PublicSuffixList(_SUFFIXES.decode(), accept_encoded_idn=False)
