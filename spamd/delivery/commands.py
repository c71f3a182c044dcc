"""The arguments of MAIL, RCPT and XFORWARD.

They are relayed as the bytes that came. What is parsed here is a copy, for look-ups and logs.
"""

import re
from collections.abc import Container

# Quoted local parts may hold spaces and ">". Postfix also passes on paths without brackets.
# An escaped quote opens nothing, or each would start another search for a closing one.
_QUOTED = rb'"(?:[^"\\]|\\.)*+"|\\"'
_PATH = re.compile(
    rb"(?:FROM|TO):\s*(?:<((?:%b|[^>])*+)>|((?:%b|\S)*+))" % (_QUOTED, _QUOTED), re.I
)
_XTEXT_ESCAPE = re.compile(rb"\+([0-9A-Fa-f]{2})")
_XFORWARD_LINE_LIMIT = 510

XFORWARD_NAMES = (b"NAME", b"ADDR", b"PORT", b"PROTO", b"HELO", b"IDENT", b"SOURCE")

# Parameters, and the extension that a server must offer before it is sent them.
_EXTENSION_OF = {
    b"AUTH": b"AUTH",
    b"BODY": b"8BITMIME",
    b"ENVID": b"DSN",
    b"NOTIFY": b"DSN",
    b"ORCPT": b"DSN",
    b"REQUIRETLS": b"REQUIRETLS",
    b"RET": b"DSN",
    b"SIZE": b"SIZE",
    b"SMTPUTF8": b"SMTPUTF8",
}


def address_in(argument: bytes) -> str:
    """The address in b"FROM:<a@example.org> SIZE=1"; empty for the null sender."""
    path = _PATH.match(argument)
    address = (path[1] or path[2] or b"") if path else b""
    if address.startswith(b"@"):  # a source route (RFC 5321, appendix C)
        address = address.partition(b":")[2]
    return address.decode(errors="replace")


def without_unoffered(argument: bytes, offered: Container[bytes]) -> bytes:
    """The argument less the parameters that a server with these extensions would answer 555."""
    path = _PATH.match(argument)
    if not path:
        return argument
    parameters = argument[path.end() :].split()
    needs = (_EXTENSION_OF.get(each.partition(b"=")[0].upper()) for each in parameters)
    kept = [
        each for each, need in zip(parameters, needs, strict=True) if not need or need in offered
    ]
    return argument if kept == parameters else b" ".join((path[0], *kept))


class Forwarded:
    """What the MTA said about the true client, for one transaction (Postfix's XFORWARD_README)."""

    def __init__(self) -> None:
        self._values: dict[bytes, bytes] = {}

    def update(self, argument: bytes) -> bool:
        """Take the attributes of one command. False, and nothing taken, if it is malformed."""
        pairs = [each.partition(b"=") for each in argument.split()]
        if not pairs or any(name.upper() not in XFORWARD_NAMES or not eq for name, eq, _ in pairs):
            return False
        self._values.update((name.upper(), value) for name, _, value in pairs)
        return True

    @property
    def client(self) -> str:
        return self._text(b"ADDR").lower().removeprefix("ipv6:")

    @property
    def queue_id(self) -> str:
        """Only mail that is already in a queue has one."""
        return self._text(b"IDENT")

    @property
    def picked_up(self) -> bool:
        """Of mail from the sendmail command, Postfix says no more than that it is local."""
        return not self.client and self._text(b"SOURCE").upper() == "LOCAL"

    @property
    def helo(self) -> str:
        return self._text(b"HELO")

    def commands(self, offered: Container[bytes]) -> list[bytes]:
        """The commands that pass the offered attributes on."""
        lines: list[bytes] = []
        for name, value in self._values.items():
            if name in offered:
                pair = b" %s=%s" % (name, value)
                if not lines or len(lines[-1] + pair) > _XFORWARD_LINE_LIMIT:
                    lines.append(b"XFORWARD")
                lines[-1] += pair
        return lines

    def _text(self, name: bytes) -> str:
        if not (value := self._values.get(name)):
            return ""
        value = _XTEXT_ESCAPE.sub(lambda m: bytes([int(m[1], 16)]), value)
        return "" if value.upper() == b"[UNAVAILABLE]" else value.decode(errors="replace")
