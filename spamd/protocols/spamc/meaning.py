"""A request in the filter's terms: whose mail it is, and what a TELL teaches."""

import os
import re
from collections import Counter

from spamd.config import Listener
from spamd.feedback.dovecot import Move
from spamd.model.labels import Label
from spamd.protocols.spamc.answers import OK
from spamd.protocols.spamc.requests import Failure, Request
from spamd.store.records import LabelOutcome
from spamd.types import Envelope, LabelledMessage

# The protocol has no envelope. Exim, spamass-milter and local delivery put the sender on top.
_SENDER = re.compile(
    rb"(?:From [^\n]{0,999}\n)?(?:X-Envelope-From|Return-Path): <([^\r\n>]{0,999})>", re.IGNORECASE
)


def envelope_of(request: Request, listener: Listener) -> Envelope:
    sender, user = _SENDER.match(request.head), _user(request)
    return Envelope(
        sender=sender[1].decode(errors="surrogateescape") if sender else "",
        recipients=(user,) if user else (),
        rescore=True,
    ).at(listener)


def label_of(request: Request, listener: Listener) -> LabelledMessage | None:
    """None if the TELL is only for "remote" databases, of which we have none."""
    _check_trust(listener)
    if "set" not in request.headers and "remove" not in request.headers:
        raise Failure(os.EX_USAGE, "TELL needs Set or Remove")
    learn, forget = (_is_local(request.headers.get(name, "")) for name in ("set", "remove"))
    if learn and forget:
        raise Failure(os.EX_USAGE, "TELL cannot both set and remove local")
    if not learn and not forget:
        return None
    kind = request.headers.get("message-class", "").lower()
    if learn and kind not in ("spam", "ham"):
        raise Failure(os.EX_USAGE, "Message-class must be spam or ham")
    return LabelledMessage(_message(request), Label(kind) if learn else None, _user(request))


def move_of(request: Request, listener: Listener) -> Move:
    _check_trust(listener)
    said = request.headers
    label = None if said["message-class"] == "filed" else Label(said["message-class"])
    user, folder = os.fsencode(said["user"]), os.fsencode(said["folder"])
    return Move(_message(request), label, user, folder, os.fsencode(said["flags"]))


def told(outcomes: Counter[LabelOutcome]) -> bytes:
    """With neither header, spamc says that the message was already learned."""
    if outcomes[LabelOutcome.FORGOTTEN]:
        return OK + b"DidRemove: local\r\n\r\n"
    if outcomes[LabelOutcome.LEARNED] or outcomes[LabelOutcome.RELABELLED]:
        return OK + b"DidSet: local\r\n\r\n"
    return OK + b"\r\n"


def _check_trust(listener: Listener) -> None:
    if not listener.allow_tell:
        raise Failure(os.EX_NOPERM, "Teaching needs allow_tell: true on this listener")


def _message(request: Request) -> bytes:
    if not request.head or request.head.isspace():
        raise Failure(os.EX_DATAERR, "The message is empty")
    return request.head


def _user(request: Request) -> str:
    user = request.headers.get("user", "")
    return "" if user == "nobody" else user  # by custom, the name for mail to several people


def _is_local(places: str) -> bool:
    return "local" in places.lower().replace(",", " ").split()
