"""All that is asked of the DNS about one message: at once, on threads, and under one deadline."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from spamd.auth.authorship import authorship_by
from spamd.auth.dns_lists import Question, public_name, questions_about, refusal_in
from spamd.auth.networks import BorderHop
from spamd.auth.policies import UNANSWERED, check_dmarc, check_spf, dmarc_record
from spamd.auth.resolver import NoAnswerError, Resolver
from spamd.auth.signatures import Signatures
from spamd.config import Senders
from spamd.mail.author import author_of
from spamd.mail.domains import host_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.facts import AuthResult, Facts

log = logging.getLogger(__name__)

_THREADS = 32  # of each pool
_REFUSAL_SECONDS = 3600  # between warnings about one list
_WARNING_SECONDS = 300


class DnsLookups:
    """One for each process, on its event loop."""

    def __init__(self, senders: Senders) -> None:
        self._senders = senders
        self._resolver = Resolver(senders.nameservers)
        # Apart, so that a list that has stopped answering does not starve the checks.
        self._checking = ThreadPoolExecutor(_THREADS, "checks")
        self._listing = ThreadPoolExecutor(_THREADS, "lists")
        self._quiet_until: dict[str, float] = {}  # by zone
        self._warned = -float(_WARNING_SECONDS)

    async def complete(
        self,
        facts: Facts,
        message: bytes,
        excerpt: Excerpt,
        border: BorderHop,
        sender: str | None,
    ) -> None:
        """Add what the DNS says. `sender` is the envelope's, if that is known."""
        deadline = time.monotonic() + self._senders.dns_seconds
        answers = {}
        for question in questions_about(excerpt, border.address, self._senders):
            if (records := self._resolver.cached(question.name, "A")) is not None:
                facts.listings += question.listings(records)
            else:
                answers[question] = _start(self._listing, partial(self._ask, question, deadline))
        if self._senders.verify and not facts.checks:
            facts.checks = await self._verify(message, excerpt, border, sender, deadline)
            facts.authorship = authorship_by(facts.checks, excerpt)
        for question, answer in answers.items():
            facts.listings += await self._by(deadline, answer, [], question.signal)
        facts.listings = sorted(set(facts.listings))

    async def _verify(
        self, message: bytes, excerpt: Excerpt, border: BorderHop, sender: str | None, end: float
    ) -> list[AuthResult]:
        author, resolver, start = (
            author_of(excerpt),
            self._resolver,
            partial(_start, self._checking),
        )
        host, signatures = host_of(author.address), Signatures(message, author.domain)
        signing = start(partial(signatures.verify, resolver, end))
        policy = start(partial(dmarc_record, host, resolver, end)) if "." in host else None
        checks = []
        if border.address and sender is not None:
            unknown = AuthResult("spf", "temperror", host_of(sender or border.helo))
            answer = start(partial(check_spf, border, sender, resolver, end))
            checks.append(await self._by(end, answer, unknown, "SPF"))
        else:  # it might have passed for the From domain, so DMARC cannot be said to fail
            checks.append(AuthResult("spf", "temperror", host))
        await self._by(end, signing, None, "DKIM")
        checks += signatures.checks
        if policy:
            record = await self._by(end, policy, UNANSWERED, "DMARC")
            checks.append(check_dmarc(host, record, checks))
        return checks

    def _ask(self, question: Question, deadline: float) -> list[str]:
        records = self._resolver.ask(question.name, "A", deadline)
        if (code := refusal_in(records)) and time.monotonic() > self._quiet_until.get(
            question.zone, 0
        ):
            self._quiet_until[question.zone] = time.monotonic() + _REFUSAL_SECONDS
            zone = public_name(question.zone)
            log.warning("the DNS list %s refuses our queries (%s); see pyspamd doctor", zone, code)
        return question.listings(records)

    async def _by[Answer](
        self, deadline: float, answer: asyncio.Future[Answer], otherwise: Answer, about: str
    ) -> Answer:
        try:
            if answer.done():
                return answer.result()
            return await asyncio.wait_for(answer, deadline - time.monotonic())
        except Exception as error:
            if time.monotonic() - self._warned > _WARNING_SECONDS:
                self._warned = time.monotonic()
                unexpected = not isinstance(error, NoAnswerError | TimeoutError)
                log.warning(
                    "DNS gave no answer about %s; it is unknown", about, exc_info=unexpected
                )
            return otherwise


def _start[Answer](pool: ThreadPoolExecutor, work: Callable[[], Answer]) -> asyncio.Future[Answer]:
    return asyncio.get_running_loop().run_in_executor(pool, work)
