"""From a rule's words, glob or address to an expression for RE2, which takes linear time.

Each is matched against lines of plain lower-case text, which policy/rules.py makes.
"""

import re
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address
from typing import Any

import re2

from spamd.checks.descriptions import is_signal
from spamd.config.endpoints import parse_networks
from spamd.config.senders import parse_entry
from spamd.mail.author import plain_address
from spamd.mail.domains import host_of
from spamd.mail.headers import is_read
from spamd.mail.normalise import normalise

_DIGITS = {"a": "4", "e": "3", "i": "1", "l": "1", "o": "0", "s": "5"}  # that pass for letters
_WILDCARDS = {"*": ".*", "?": "."}
_LINK = re.compile(r"(?:[a-z]+://)?(?:\*\.)?([^\s/:@]+)(?::\d+)?(/\S*)?")


def options() -> Any:
    chosen = re2.Options()
    chosen.log_errors, chosen.never_capture, chosen.max_mem = False, True, 64 << 20
    return chosen


def expression_for(key: str, pattern: str) -> str:
    """Raises ValueError, which says what to write."""
    pattern = pattern.strip()
    if not pattern.strip("*/ "):
        raise ValueError("that would match everything")
    if len(pattern) > 2 and pattern[0] == pattern[-1] == "/" and key != "client":
        try:
            re2.compile(pattern[1:-1], options())
        except re2.error as error:
            raise ValueError(f"RE2 cannot read it ({error.args[0].decode()})") from None
        return f"(?im:{pattern[1:-1]})"
    return f"(?m:{_TRANSLATORS[key](pattern)})"


def bits_of(address: IPv4Address | IPv6Address) -> str:
    """A network is then the start of its addresses."""
    return f"{address.version}:{address:b}"


def _glob(text: str) -> str:
    return "".join(_WILDCARDS.get(letter) or re2.escape(letter) for letter in text.lower())


def _words(text: str) -> str:
    words = normalise(text).decode().split()
    if not words:
        raise ValueError("it has no letter that a reader would see")
    letters = [
        "".join(f"[{one}{_DIGITS[one]}]" if one in _DIGITS else _glob(one) for one in word)
        for word in words
    ]
    start, end = (r"\b" * (one.isascii() and one.isalnum()) for one in (words[0][0], words[-1][-1]))
    return start + r"\s+".join(letters).replace(".*", ".{0,40}") + end


def _address(text: str) -> str:
    if "*" in text.removeprefix("*@").removeprefix("*.") or "?" in text:
        return f"^{_glob(text)}$"
    if not isinstance(entry := parse_entry(text), str):
        raise ValueError("that is a network; write it under client")
    mailbox, _, host = map(re2.escape, plain_address(entry).rpartition("@"))
    return rf"^{mailbox}(?:\+.*)?@{host}$" if mailbox else f"[@.]{host}$"


def _header(text: str) -> str:
    name, _, value = text.partition(":")
    if not re.fullmatch(r"[!-~]+", name := name.strip()):
        raise ValueError('write a header as "Name: words", or its name alone')
    if not is_read(name.lower()):
        raise ValueError("servers and filters add that header, so rules do not see it")
    return f"^{_glob(name)}:" + (f".*{_words(value)}" if value.strip() else "")


def _link(text: str) -> str:
    if not (parts := _LINK.fullmatch(text.lower())):
        raise ValueError("write a host, such as pay.example, or a host and the start of a path")
    host = _glob(parts[1] if "*" in parts[1] else host_of(parts[1])).replace(".*", "[^/\n]*")
    return rf"^(?:[^/\n]*\.)?{host}{_glob(parts[2] or '/')}"


def _attachment(text: str) -> str:
    bare = text.removeprefix(".")
    return rf"\.{_glob(bare)}$" if bare.isalnum() else f"^{_glob(text)}$"


def _client(text: str) -> str:
    [network] = parse_networks([text])
    return "^" + bits_of(network.network_address)[: 2 + network.prefixlen]


def _signal(text: str) -> str:
    if not is_signal(text.lower()):
        raise ValueError("there is no such signal; `pyspamd explain` gives a message's codes")
    return f"^{_glob(text)}(?::|$)"


_TRANSLATORS: dict[str, Callable[[str], str]] = {
    "from": _address,
    "to": _address,
    "subject": _words,
    "text": _words,
    "header": _header,
    "link": _link,
    "attachment": _attachment,
    "client": _client,
    "signal": _signal,
}
