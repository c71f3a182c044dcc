"""What a worker does beside mail: overdue held mail, stopped accounts, and category models."""

import asyncio
import os
import sys
import time
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from shlex import quote
from subprocess import DEVNULL, PIPE

from msgspec import json
from msgspec.structs import replace

from spamd import quarantine
from spamd.config import Settings
from spamd.daemon.log import flush_log, log
from spamd.delivery.notices import send_notice
from spamd.errors import PyspamdError
from spamd.pipeline import Pipeline
from spamd.store.tables.outgoing import Stop
from spamd.types import DAY

_ROUND_SECONDS = 60
_RETRY_SECONDS = 300


async def do_chores(pipeline: Pipeline, stop: asyncio.Event) -> None:
    """On a thread, as they wait for the writer and for servers."""
    settings = pipeline.settings
    pause = min(_ROUND_SECONDS, settings.quarantine.days * DAY / 4)
    due = time.monotonic() + pause
    while not stop.is_set():
        await asyncio.sleep(0.5)
        flush_log()
        if pipeline.outbound.has_news or time.monotonic() > due:
            pipeline.outbound.has_news, due = False, time.monotonic() + pause
            await asyncio.to_thread(_round, settings, stop)


async def follow_categories(pipeline: Pipeline) -> None:
    """Labels come from commands, from Dovecot and from other hosts, and all end in the database."""
    settings, learned = pipeline.settings, None if pipeline.categories.exist else list[object]()
    program = sys.executable, "-P", "-m", "spamd.training.category_models", str(settings.database)
    while True:
        await asyncio.sleep(0.5)
        try:
            if (version := pipeline.trainer.categories_version()) == learned:
                continue
            command = *program, json.encode(settings.categories)
            learning = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stderr=PIPE)
            try:
                trouble = (await learning.communicate())[1].splitlines()[-1:]
            finally:
                if learning.returncode is None:  # the daemon is stopping; the next one begins again
                    learning.kill()
                    await learning.wait()
            if learning.returncode:
                raise PyspamdError(*map(os.fsdecode, trouble))
            learned = version
        except (PyspamdError, OSError) as error:
            if pipeline.categories.exist:
                log.warning("categories are not learned yet: %s", error)
            await asyncio.sleep(_ROUND_SECONDS)


def _round(settings: Settings, stop: asyncio.Event) -> None:
    try:
        with Pipeline(settings, daemon=True) as pipeline:
            if pipeline.outgoing.exists:
                _tell_postmaster(pipeline)
            for copy in quarantine.overdue(pipeline) if settings.database.exists() else ():
                if stop.is_set():
                    break
                if trouble := quarantine.release(pipeline, copy, tagged=True):
                    log.warning("%s stays held for %a: %a", copy.id, copy.recipient, trouble)
                else:
                    log.info("%s has had its time, and is delivered to %a", copy.id, copy.recipient)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, PyspamdError))


def _tell_postmaster(pipeline: Pipeline) -> None:
    settings, outgoing, now = pipeline.settings, pipeline.outgoing, time.time()
    with outgoing.turn():
        untold = [one for one in outgoing.stops() if one.tell_at is not None and one.tell_at < now]
        for stop in untold:  # so that no other worker takes it
            outgoing.set_stop(replace(stop, tell_at=now + _RETRY_SECONDS))
    for stop in untold:
        log.warning("%a is sending spam%s", stop.user, ", and is stopped" * stop.enforced)
        if recipient := settings.outbound.notify:
            notice, server = _notice(stop, recipient), _server_for_notices(settings)
            answer = asyncio.run(send_notice(server, pipeline.signer, notice, recipient))
            if not answer.accepted:
                log.warning("%a was not told: %a", recipient, answer.cause or str(answer))
                continue
        with outgoing.turn():
            for current in outgoing.stops(stop.user):
                if current.time == stop.time:
                    outgoing.set_stop(replace(current, tell_at=None))


def _server_for_notices(settings: Settings) -> str:
    hops = [one.next_hop for one in settings.listeners if one.protocol == "smtp"]
    named = settings.reports.notices, settings.quarantine.server, *hops, settings.web.digest.server
    return next(filter(None, named))


def _notice(stop: Stop, recipient: str) -> bytes:
    user = " ".join(stop.user.split())
    done = (
        "Its mail is now refused with a temporary error."
        if stop.enforced
        else "Its mail does not pass the filter before the queue, so it was not stopped."
    )
    notice = EmailMessage(SMTP.clone(cte_type="7bit"))
    notice["From"], notice["To"] = "Spam filter <MAILER-DAEMON>", recipient
    notice["Subject"] = f"{user} is sending spam"
    notice["Date"], notice["Message-ID"] = formatdate(localtime=True), make_msgid(domain="pyspamd")
    notice["Auto-Submitted"] = "auto-generated"
    notice.set_content(
        f"The account {user} has sent a burst of spam to strangers. Someone may have\n"
        f"stolen its password. {done}\n\n"
        "Change the password, and look for its spam in the mail queue. Then run:\n\n"
        f"    pyspamd outbound --resume {quote(user)}\n"
    )
    return bytes(notice)
