"""The daily mail that tells each user what was tagged, with links to the page."""

import asyncio
import re
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid

from msgspec import Struct

from spamd.config import Settings
from spamd.config.users import Directory
from spamd.daemon.log import log
from spamd.decision import Reason
from spamd.delivery.notices import send_notice
from spamd.delivery.replies import Reply
from spamd.errors import NoInputError, PyspamdError
from spamd.model.labels import SITE
from spamd.pipeline import Pipeline
from spamd.policy.reasons import grounds, why
from spamd.store.queries import review
from spamd.store.queries.search import Query
from spamd.store.queries.stored import Queries
from spamd.store.records import Amendment, Delivery, Kind
from spamd.types import DAY
from spamd.web.auth.tokens import TokenSigner
from spamd.web.auth.viewer import Viewer
from spamd.web.wording import counted, inert, when

LISTED = 50
_CATCH_UP_DAYS = 3
_LOOK_SECONDS = 30
_RETRY_SECONDS = 600
_SETTLE_SECONDS = 60  # for the history of the last moments to be written
_FATES = {"refused": ", refused", "held": ", held until you release it"}
_MAILBOX = re.compile(r"[\w.+='-]+(?:@[\w.-]+)?")
# Mail programs make a link of whatever looks like a host or an address.
_LINKABLE = re.compile(r"\.(?=\w[^\W\d])|(?<=\d)\.(?=\d+\.\d)|:(?=/)")


class Digest(Struct):
    user: str
    deliveries: list[Delivery]  # the likeliest mistakes first
    since: float
    until: float


class Digests:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._queries = Queries(settings)
        self._tokens = TokenSigner(settings)
        self._users = Directory(settings)

    def due(self, until: float) -> list[Digest]:
        wanted = self._users.among(self._settings.web.digest.users)
        with self._queries.opened() as db:
            tagged = review.tagged_between(db, until - _CATCH_UP_DAYS * DAY, until)
        users = [user for user in sorted(tagged) if wanted(user) and _MAILBOX.fullmatch(user)]
        users = list(filter(self._is_a_person, users))
        digests = [self._digest(user, tagged[user], until) for user in users]
        return [digest for digest in digests if digest.deliveries]

    def send(self, digest: Digest) -> Reply | None:
        """None if another host or command has taken it. It stays due until a server accepts it."""
        user, covered = digest.user, digest.since
        with Pipeline(self._settings) as pipeline:
            letter, server = self._letter(pipeline, digest), self._settings.web.digest.server
            if not self._tokens.amend(Amendment(user, digesting=digest.since)):
                return None
            try:
                answer = asyncio.run(send_notice(server, pipeline.signer, letter, user))
                covered = digest.until if answer.accepted else covered
            finally:
                self._tokens.amend(Amendment(user, digested=covered))
        return answer

    def keep_sending(self, stop: threading.Event) -> None:
        sent, pause = 0.0, 0
        while not stop.wait(pause):
            hour, pause = latest_hour(self._settings.web.digest.hour), _LOOK_SECONDS
            if hour != sent:
                if self._send_all(hour, stop):
                    sent = hour
                else:
                    pause = _RETRY_SECONDS

    def _send_all(self, until: float, stop: threading.Event) -> bool:
        finished = True
        try:
            for digest in self.due(until):
                if stop.is_set() or not (answer := self.send(digest)):
                    finished = False  # whoever has it may yet fail
                elif answer.accepted:
                    log.info("digest sent to %a", digest.user)
                else:
                    log.warning("no digest for %a: %a", digest.user, answer.cause or str(answer))
                    finished &= not answer.temporary
        except Exception as error:
            log.error(
                "digests are put off: %s", error, exc_info=not isinstance(error, PyspamdError)
            )
            return False
        return finished

    def _digest(self, user: str, rows: list[int], until: float) -> Digest:
        sign_in, names = self._queries.sign_in(user), (*self._users.names_of(user), SITE)
        since = (sign_in and sign_in.digested) or until - DAY
        new = {
            entry.message: entry.delivery
            for entry in self._queries.history(Query(rows=rows, since=since))
            if entry.delivery.user == user
            and (entry.kind is Kind.HOLD or not entry.label_by(names))
        }
        return Digest(user, sorted(new.values(), key=_likeliest_mistake_first), since, until)

    def _is_a_person(self, user: str) -> bool:
        """Behind a catch-all, each address that a spammer makes up would get a digest."""
        named = user in map(self._users.entry, self._settings.web.digest.users)
        return named or not self._users.may_be_made_up(user) or bool(self._queries.sign_in(user))

    def _letter(self, pipeline: Pipeline, digest: Digest) -> bytes:
        web, count = self._settings.web, len(digest.deliveries)
        link = self._tokens.link(Viewer(digest.user))
        remedy = (
            "If one is good mail, its link shows it and lets you correct the filter."
            if self._settings.retention.text_days
            else "If one is good mail, move it out of Junk. Held mail is released by its link."
        )
        paragraphs = [
            f"The spam filter took {counted(count, 'message')} for spam. The likeliest mistakes "
            f"are first.\n{remedy}"
        ]
        for one in digest.deliveries[:LISTED]:
            lines = [
                _quoted(one.subject) or "(no subject)",
                f"from {_quoted(one.from_address or one.sender) or 'nobody'}, {when(one.time)}"
                + _FATES.get(one.outcome, ""),
                _quoted(_grounds(pipeline, one), 300),
                f"{link}?mail={one.id}",
            ]
            paragraphs.append("\n".join(f"  {line}" for line in lines if line))
        if count > LISTED:
            paragraphs.append(f"And {count - LISTED:,} more.")
        paragraphs.append(f"All your mail:\n{link}")
        paragraphs.append(
            f"Whoever has these links can read your mail for {counted(web.link_days, 'day')}. "
            "Do not forward them."
        )
        letter = EmailMessage(SMTP.clone(cte_type="7bit", max_line_length=998))
        letter["From"] = f"Spam filter <{web.digest.sender}>"
        letter["To"] = digest.user if digest.user.isascii() else "Recipient:;"
        letter["Subject"] = f"{counted(count, 'message')} taken for spam"
        letter["Date"] = formatdate(localtime=True)
        letter["Message-ID"] = make_msgid(domain=web.digest.sender.partition("@")[2])
        letter["Auto-Submitted"] = "auto-generated"  # RFC 3834
        letter.set_content("\n\n".join(paragraphs))
        return bytes(letter)


def latest_hour(hour: int) -> float:
    """When the clock last struck it."""
    now = datetime.fromtimestamp(time.time() - _SETTLE_SECONDS)
    struck = now.replace(hour=hour, minute=0, second=0, microsecond=0)
    return (struck if struck <= now else struck - timedelta(days=1)).timestamp()


def _likeliest_mistake_first(delivery: Delivery) -> tuple[bool, float]:
    return delivery.outcome != "held", delivery.log_odds


def _grounds(pipeline: Pipeline, delivery: Delivery) -> str:
    if delivery.reason not in ("", Reason.SCORE):
        return f"Because {why(delivery.decision)}."
    with suppress(NoInputError):  # its text is not kept
        if message := pipeline.queries.recall(delivery.id):
            return grounds(delivery.decision, pipeline.explain(message, delivery.user).clues)
    return ""


def _quoted(text: str, most: int = 100) -> str:
    return _LINKABLE.sub(r"[\g<0>]", inert(" ".join(text.split()))[:most])
