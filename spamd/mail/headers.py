"""Split a header block from its body, and leave out what was added after arrival."""

import re

from msgspec import Struct

from spamd.mail.excerpt import Relay
from spamd.mail.facts import AuthResultsHeader
from spamd.mail.lines import rejoin_long_lines, unify_lines, unquote_from
from spamd.mail.relays import inner_clients, is_border, parse_relay

Field = tuple[str, str]  # lower-case name, and the unfolded value's bytes as Latin-1

READ_LIMIT = 8 << 20
# Less than READ_LIMIT, so that line ends and added headers do not move the cut.
BODY_LIMIT = 7 << 20
MAX_HEADERS = 80
MAX_RELAYS = 12
HEADER_LIMIT = 1 << 20
_MAX_FIELDS = 500
_MAX_SPLIT = 1 << 17  # past either, a header block is only searched for the essential fields
_MAX_LOCAL_HOPS = 50
_MAX_AUTH_HEADERS, _MAX_AUTH_LENGTH = 12, 4000

ADDRESS_HEADERS = frozenset({"from", "sender", "reply-to", "to", "cc"})
# Kept wherever they stand, and however much junk precedes them.
ESSENTIAL_HEADERS = ADDRESS_HEADERS | {
    "content-disposition",
    "content-transfer-encoding",
    "content-type",
    "date",
    "in-reply-to",
    "list-id",
    "list-unsubscribe",
    "message-id",
    "mime-version",
    "subject",
}
_ADDED_NAMES = frozenset(
    """
    apparently-to authentication-results bcc content-length delivered-to delivery-date dkim-filter
    dmarc-filter envelope-to lines old-return-path original-recipient received-spf resent-bcc
    return-path status x-apparently-to x-authentication-results x-delivered-to x-envelope-from
    x-envelope-to x-folder x-gm-thrid x-gmail-labels x-imap x-imapbase x-keywords x-label
    x-mailbox-line x-original-to x-quarantine-id x-rcpt-to x-scanned-by x-sender-ip x-status
    x-uid x-uidl x-account-key x-getmail-retrieved-from-mailbox
    x-fetchmail-warning x-offlineimap x-tuid
    """.split()  # noqa: SIM905
)
_ADDED_PREFIXES = tuple(
    """
    x-amavis x-antispam x-anti-spam x-antivirus x-anti-virus x-assp x-barracuda x-bayes x-bogo
    x-clamav x-crm114 x-dcc x-dspam x-evolution x-foff x-forefront-antispam x-greylist x-junk
    x-mailscanner x-microsoft-antispam x-mimedefang x-mozilla- x-ms-exchange-organization-
    x-policyd x-postgrey x-proofpoint x-pyspamd x-pyzor x-razor x-rspam x-sieve x-spam x-spf
    x-text-classification x-virus
    """.split()  # noqa: SIM905
)

_NAME = rb"[!-9;-~]++[ \t]*+:"
_FIRST_FIELD = re.compile(_NAME)
# As in Postfix, the first line that is neither a field nor its continuation starts the body.
_END_OF_FIELDS = re.compile(rb"\n(?![ \t]|" + _NAME + rb")")
_FIELD_VALUE = re.compile(rb".*+(?:\n[ \t].*+){0,1000}+")
# What a file may hold ahead of the first field: a byte order mark, blank lines, an mbox "From "
# line, or stray output that was saved with a delivered message.
_PREAMBLE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:[ \t\n]*\n)?+(?:>?From (?![ \t]*+:)[^\n]*+\n(?=[!-9;-~]++:))?"
    rb"(?:(?!" + _NAME + rb")[^\n]++\n(?=Return-Path:|Received:|Delivered-To:))?"
)
# Postfix puts the time first to the second, and Sendmail to the minute. Exim puts an E.
_QUEUE_MESSAGE_ID = re.compile(r"<(?:\d{12,14}\.|E)?([0-9A-Za-z-]{6,24})@")


class Arrival(Struct):
    """A message as it stood when it reached this site."""

    fields: list[Field]
    relays: list[Relay]  # only the border hop
    received: list[str]  # the Received values below it
    body: bytes  # starts with the line feed that ends the headers
    flaws: list[str]
    auth_headers: list[AuthResultsHeader] = []
    inner: dict[int, Relay] = {}  # the hops above the border, by their place among the fields


def is_read(name: str) -> bool:
    """Whether a header of this lower-case name can be in an excerpt."""
    return name not in _ADDED_NAMES and name != "received" and not name.startswith(_ADDED_PREFIXES)


def skip_preamble(message: bytes) -> int:
    preamble = _PREAMBLE.match(message)
    return preamble.end() if preamble else 0


def split_fields(data: bytes, start: int, end: int) -> tuple[list[Field], int]:
    """The fields at `start` in data with LF line ends, and where they stop."""
    if not _FIRST_FIELD.match(data, start, end):
        return [], start
    last = _END_OF_FIELDS.search(data, start, min(end, start + _MAX_SPLIT))
    stop = last.start() if last else end
    if stop - start < _MAX_SPLIT - 1000:
        lines = _unfold(data[start:stop]).split("\n", _MAX_FIELDS)
    else:
        stop = data.find(b"\n\n", start, end)
        stop = end if stop < 0 else stop
        lines = _unfold(data[start : start + _MAX_SPLIT // 2]).split("\n", _MAX_FIELDS)[:-1]
    fields = []
    for line in lines[:_MAX_FIELDS]:
        name, _, value = line.partition(":")
        fields.append((name.rstrip().lower(), value.strip(" ")))
    if len(lines) > _MAX_FIELDS or stop - start >= _MAX_SPLIT - 1000:
        fields += _find_essentials(data[start : min(stop, start + HEADER_LIMIT)], dict(fields))
    return fields, min(stop + 1, end)


def _unfold(block: bytes) -> str:
    return rejoin_long_lines(block).replace(b"\t", b" ").replace(b"\n ", b" ").decode("latin-1")


def _find_essentials(block: bytes, known: dict[str, str]) -> list[Field]:
    folded = b"\n" + block.lower()
    places = [(folded.find(f"\n{name}:".encode()), name) for name in ESSENTIAL_HEADERS - set(known)]
    return [
        (name, _unfold(value[0]).strip(" "))
        for place, name in sorted(places)
        if place >= 0 and (value := _FIELD_VALUE.match(block, place + len(name) + 1))
    ]


def split_message(message: bytes) -> Arrival:
    data = unify_lines(message[:READ_LIMIT])
    fields, stop = split_fields(data, skip_preamble(data), len(data))
    # Without its last line end, so that trimming seldom has to make another copy.
    body = data[stop : min(stop + BODY_LIMIT, len(data) - data.endswith(b"\n"))]
    if not body.startswith(b"\n"):
        body = b"\n" + body
    arrival = Arrival([], [], [], unquote_from(rejoin_long_lines(body)).rstrip(), [])
    border, local_hops = _find_border(fields, arrival)
    kept = arrival.fields
    for index, field in enumerate(fields):
        name = field[0]
        if name in ESSENTIAL_HEADERS:
            if len(kept) < MAX_HEADERS or name not in dict(kept):
                kept.append(field)
        elif name == "received":
            if index > border:
                arrival.received.append(field[1])
        elif name == "authentication-results":
            _keep_auth_header(arrival, fields, index, border)
        elif (
            index > border  # whatever stands above the border hop was put there by this site
            and name not in _ADDED_NAMES
            and not (
                name[0] == "x" and (name.startswith(_ADDED_PREFIXES) or "-mailscanner" in name)
            )
            and len(kept) < MAX_HEADERS
        ):
            kept.append(field)
    _drop_supplied_fields(kept, local_hops)
    return arrival


def _keep_auth_header(arrival: Arrival, fields: list[Field], index: int, border: int) -> None:
    value = fields[index][1]
    if len(arrival.auth_headers) < _MAX_AUTH_HEADERS:
        if len(value) > _MAX_AUTH_LENGTH:  # a domain that is cut short may be someone else's
            value = value[:_MAX_AUTH_LENGTH].rpartition(";")[0]
        via = inner_clients([hop for place, hop in arrival.inner.items() if place < index])
        header = AuthResultsHeader(0 if index < border else 1 + len(arrival.received), value, via)
        if header.depth == 1 and border >= 0 and not any(one.depth for one in arrival.auth_headers):
            header.by = parse_relay(fields[border][1]).by.partition(" ")[0]
        arrival.auth_headers.append(header)


def _find_border(fields: list[Field], arrival: Arrival) -> tuple[int, str]:
    """The index of the last hop that this site wrote, or -1, and the text of all that it wrote."""
    hops = []
    last = -1
    for index, (name, value) in enumerate(fields):
        if name == "received":
            last = index
            hops.append(value[:1000])
            relay = parse_relay(value)
            if is_border(relay):
                relay.by = ""
                arrival.relays.append(relay)
                break
            arrival.inner[index] = relay
            if len(hops) == _MAX_LOCAL_HOPS:
                break
    return last, "\n".join(hops)


def was_supplied(message_id: str, hops: str) -> bool:
    """Whether an MTA among these hops made this Message-ID, from its own queue ID."""
    queue_id = _QUEUE_MESSAGE_ID.match(message_id)
    return queue_id is not None and f" id {queue_id[1]}" in hops


def _drop_supplied_fields(fields: list[Field], local_hops: str) -> None:
    """Our own MTA may supply a missing Message-ID, and a missing Date after it."""
    for index, (name, value) in enumerate(fields):
        if name == "message-id":
            if was_supplied(value, local_hops):
                fields[index:] = [
                    (name, value)
                    for name, value in fields[index + 1 :]
                    if name != "date" or value not in local_hops
                ]
            return
