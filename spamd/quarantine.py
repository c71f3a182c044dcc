"""Holding mail, and letting it go. Held mail is deleted only when someone asks for that."""

import asyncio
import logging
import time
from collections.abc import Sequence

from msgspec.structs import replace

from spamd.config import Settings
from spamd.decision import Action, Reason
from spamd.delivery.notices import send_copy
from spamd.errors import NoInputError, PyspamdError
from spamd.mail.addresses import storable
from spamd.marking.headers import RESULT_HEADER, Marks
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.policy.costs import by_match
from spamd.policy.match import Match
from spamd.policy.order import without_holding
from spamd.store.queries import quarantine
from spamd.store.records import Held, HeldMail
from spamd.training.edits import Claim, Hold, Settle
from spamd.training.maintenance import edit, edit_in_time
from spamd.types import DAY, FilterResult, LabelledMessage, parsed

log = logging.getLogger(__name__)

LARGEST = 64 << 20  # bytes; a larger message is tagged instead

_HOLD_SECONDS, _COMMIT_SECONDS = 20.0, 40.0
_RETRY_SECONDS = 1800
_SETTLE_TRIES = 600  # a second apart: until it is noted, a second copy could follow


async def hold(
    pipeline: Pipeline, result: FilterResult, mail: HeldMail, arguments: Sequence[bytes]
) -> FilterResult:
    """The same result once the message is on disk, and otherwise one that tags it."""
    assert result.message
    excerpt, now = result.message.excerpt, time.time()
    shown = storable(excerpt.header("from")[:200]), storable(excerpt.header("subject")[:200])
    rows = [
        Held(
            *(result.id, storable(recipient), pipeline.users.user_of(recipient), argument, now),
            *(*shown, decision.reason, decision.matched, decision.log_odds),
            dangerous=int(pipeline.is_dangerous(excerpt)),
        )
        for recipient, argument, decision in zip(
            result.envelope.recipients, arguments, result.decisions, strict=True
        )
    ]
    try:
        if len(mail.data) >= LARGEST:
            raise PyspamdError("it is too large")
        request, patience = Hold(mail, rows, now + _HOLD_SECONDS), _HOLD_SECONDS + _COMMIT_SECONDS
        await asyncio.to_thread(edit_in_time, pipeline.settings, request, patience)
    except PyspamdError as error:
        log.error("%s is tagged, as it cannot be held: %s", result.id, error)
        return replace(result, decisions=tuple(map(without_holding, result.decisions)))
    return result


def held(pipeline: Pipeline, id: str | None = None, user: str = "") -> list[Held]:
    """The copies, oldest first. Raises NoInputError if an ID has none."""
    with pipeline.queries.opened() as db:
        copies = quarantine.held(db, id, pipeline.users.user_of(user) or None)
    if id is not None and all(one.left_at for one in copies):
        raise NoInputError(
            f"{id}: " + ("it has left the quarantine" if copies else "no such message is held")
        )
    return [one for one in copies if not one.left_at]


def release(pipeline: Pipeline, copy: Held, tagged: bool = False) -> str:
    """Delivers the message as it came, under our headers. Returns why not, if it stays held."""
    settings = pipeline.settings
    with pipeline.queries.opened() as db:
        mail = quarantine.held_mail(db, copy.id)
    if not mail or copy.left_at:
        return "it is no longer held"
    if not (server := _server_for(mail, settings)):
        return "there is no server to deliver it through; set quarantine.server"
    marks = _tag(pipeline, copy) if tagged else _released(pipeline, copy)
    marks.fields = pipeline.signer.signed(parsed(mail.data), marks.fields)
    message = marks.apply(mail.data)
    if not edit(settings, Claim(copy.id, copy.recipient)):
        return "it is being released already"
    answer = asyncio.run(send_copy(server, mail.argument, copy.argument, message))
    trouble = "" if answer.accepted else storable(answer.cause or str(answer))
    for tries_left in reversed(range(1 if trouble else _SETTLE_TRIES)):
        try:
            edit(settings, Settle(copy.id, copy.recipient, trouble))
            break
        except PyspamdError:
            if not tries_left:
                raise
            time.sleep(1)
    return trouble


def learn_as_good(pipeline: Pipeline, id: str, user: str) -> None:
    """Before its release, after which it is gone."""
    with pipeline.queries.opened() as db:
        mail = quarantine.held_mail(db, id)
    if mail:
        pipeline.trainer.add_labels([LabelledMessage(mail.data, Label.HAM, user, Source.REPORT)])


def delete(settings: Settings, copy: Held) -> bool:
    return bool(
        edit(settings, Claim(copy.id, copy.recipient))
        and edit(settings, Settle(copy.id, copy.recipient))
    )


def overdue(pipeline: Pipeline) -> list[Held]:
    """Those whose time is up. Dangerous files wait for an administrator."""
    now, seconds = time.time(), pipeline.settings.quarantine.days * DAY
    with pipeline.queries.opened() as db:
        return quarantine.overdue(db, now - seconds, now - min(seconds, _RETRY_SECONDS))


def _server_for(mail: HeldMail, settings: Settings) -> str:
    """Another host, or an earlier configuration, may have named a server that this one lacks."""
    hops = [one.next_hop for one in settings.listeners if one.next_hop and not one.submission]
    return (
        mail.server if mail.server in hops else settings.quarantine.server or next(iter(hops), "")
    )


def _released(pipeline: Pipeline, copy: Held) -> Marks:
    result = RESULT_HEADER, f"unscored; reason=released; id={copy.id}"
    return Marks([result], forged=pipeline.marking.names)


def _tag(pipeline: Pipeline, copy: Held) -> Marks:
    match, costs = Match(Action.TAG, Reason.RULE), pipeline.users.costs_of(copy.user)
    return pipeline.marking.marks(by_match(match, copy.log_odds, costs, False), copy.id)
