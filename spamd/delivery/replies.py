"""SMTP replies: the next hop's, and every one that we make up for a message ourselves.

Our own trouble is always a 4xx, so that the sender keeps the mail. `refusal` is the only 5xx.
"""

from msgspec import Struct

_LINE_LIMIT = 506  # RFC 5321, 4.5.3.1.5, less the code and the line end
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord("?") for byte in range(256))


class Reply(Struct, frozen=True, gc=False):
    code: int
    lines: tuple[bytes, ...]
    cause: str = ""  # for the log alone; the client need not know our hosts and paths

    @property
    def accepted(self) -> bool:
        return self.code // 100 == 2

    @property
    def temporary(self) -> bool:
        return self.code // 100 == 4

    def __bytes__(self) -> bytes:
        """The reply as it is sent, without the last line end."""
        *earlier, last = [line[:_LINE_LIMIT].translate(_PRINTABLE) for line in self.lines]
        continued = b"".join([b"%d-%s\r\n" % (self.code, line) for line in earlier])
        return b"%s%d %s" % (continued, self.code, last)

    def __str__(self) -> str:
        return f"{self.code} {b' '.join(self.lines).decode('ascii', 'replace')}"


def reply(code: int, text: str, cause: str = "") -> Reply:
    return Reply(code, (text.encode("ascii"),), cause)


OK = reply(250, "2.0.0 Ok")
ALREADY_DELIVERED = reply(250, "2.0.0 Delivered at an earlier attempt")
PARTLY_DELIVERED = reply(451, "4.3.0 Not every recipient took the message, try again later")
CLIENT_LEFT = reply(451, "the client's connection ended first")
LOCAL_TROUBLE = reply(451, "4.3.0 Trouble in the mail filter, try again later")
COMMAND_TOO_LONG = reply(451, "4.5.2 Command line too long")
CONTROL_CHARACTER = reply(451, "4.5.2 Control character in command")
TOO_MANY_RECIPIENTS = reply(452, "4.5.3 Too many recipients, send the rest separately")
TOO_MANY_FORGERIES = reply(451, "4.6.0 Too many headers that pose as the spam filter's")
SEND_SEPARATELY = reply(452, "4.5.3 Send to this recipient separately")
CLIENT_NOT_ALLOWED = reply(421, "4.7.0 This client is not in allowed_clients")
TOO_MANY_CONNECTIONS = reply(421, "4.3.2 Too many connections, try again later")
IDLE_TOO_LONG = reply(421, "4.4.2 Idle for too long, closing")
RESTARTING = reply(421, "4.3.2 Restarting, connect again")


def hop_trouble(cause: str) -> Reply:
    return reply(451, "4.4.1 The next hop is not available, try again later", cause)


def is_hop_trouble(answer: Reply) -> bool:
    return answer.lines == hop_trouble("").lines


def report_taken(learned: int, problems: str) -> Reply:
    return reply(250, f"2.0.0 Report taken, messages learned: {learned}", problems)


def refusal(id: str) -> Reply:
    return reply(550, f"5.7.1 Refused as spam. If that is wrong, give postmaster this ID: {id}")


def held(id: str) -> Reply:
    return reply(250, f"2.0.0 Ok: kept as {id}")


def own_mail_deferred(why: str) -> Reply:
    if why == "stopped":
        return reply(451, "4.7.1 This account has sent spam, and is stopped. Ask postmaster", why)
    return reply(451, "4.7.1 This account is over its hourly limit, try again later", why)
