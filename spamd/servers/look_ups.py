"""The DNS's part of the facts, which listeners fetch before they hand a message to the filter."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from spamd.config import Senders, Settings
from spamd.deadline import Deadline, DeadlinePassed
from spamd.filter import Envelope, Filter, Known
from spamd.mail.read import read_message
from spamd.servers.log import log

if TYPE_CHECKING:
    from spamd.senders.inquiry import Inquirer

_READING_SECONDS = 5.0
_inquirers: "WeakKeyDictionary[Filter, Inquirer]" = WeakKeyDictionary()


class LookUps:
    def __init__(self, door: Filter, settings: Settings) -> None:
        self._door = door
        wanted = settings.senders.uses_dns and not settings.pass_through
        self._inquirer = _inquirer(door, settings.senders) if wanted else None

    def wanted(self, envelope: Envelope) -> bool:
        """Nothing is disclosed about mail that will not be scored."""
        return self._inquirer is not None and self._door.will_score(envelope)

    async def informed(self, envelope: Envelope, head: bytes) -> bytes | Known:
        """What to judge. Never raises: the filter then meets the same trouble, or does without."""
        if not self._inquirer or not self.wanted(envelope):
            return head
        try:
            with Deadline(_READING_SECONDS):
                identity, excerpt = read_message(head)
            vetter = self._door.vetter
            entrance = vetter.relays.entrance(excerpt, envelope.client, envelope.helo)
            excerpt.facts = facts = vetter.recorded(excerpt, entrance)
            # Over spamc, an empty sender may only mean that nobody named one.
            sender = envelope.sender if envelope.sender or envelope.client else None
            await self._inquirer.complete(facts, head, excerpt, entrance, sender)
        except (Exception, DeadlinePassed):
            log.exception("%a goes on without DNS", envelope.queue_id)
            return head
        return Known(identity, excerpt)


def _inquirer(door: Filter, senders: Senders) -> "Inquirer":
    """A worker's listeners share one cache."""
    from spamd.senders.inquiry import Inquirer  # a fifth of a second, which most sites are spared

    if door not in _inquirers:
        _inquirers[door] = Inquirer(senders)
    return _inquirers[door]
