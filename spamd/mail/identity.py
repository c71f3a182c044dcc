"""What makes two copies one message.

The ledger is keyed by this digest, so a change here makes every learned message a stranger. It
is taken from raw bytes, to stay apart from decoding, which may improve.
"""

from hashlib import sha256

from spamd.mail.headers import Arrival, split_message, was_supplied
from spamd.mail.lines import without
from spamd.mail.subjects import strip_subject_tags

# Not Date: an MTA supplies a missing one, and leaves no sure sign that it did.
_NAMES = ("from", "to", "subject", "message-id")
_VALUE_BYTES = 2000
_BODY_BYTES = 16384
_BODY_SEARCHED = 1 << 20
# Transport changes line ends, folds long lines, quotes "From " and may strip NUL.
_UNSTABLE = bytes(byte in b"\0\t\n\r >" for byte in range(256))


def identify(message: bytes) -> bytes:
    """Sixteen bytes that are the same for every copy of a message, before and after delivery."""
    return identify_arrival(split_message(message))


def identify_arrival(arrival: Arrival) -> bytes:
    values = dict(reversed(arrival.fields))
    values["subject"] = strip_subject_tags(values.get("subject", ""))
    # Whoever's MTA made it, so that the answer does not depend on which hop is the border.
    if was_supplied(values.get("message-id", ""), "\n".join(arrival.received)):
        del values["message-id"]
    stable = []
    for name in _NAMES:
        value = values.get(name, "").encode("latin-1")
        stable.append(without(value, _UNSTABLE, len(value), _VALUE_BYTES))
    stable.append(without(arrival.body, _UNSTABLE, _BODY_SEARCHED, _BODY_BYTES))
    return sha256(b"\n".join(stable)).digest()[:16]
