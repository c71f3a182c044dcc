"""Viruses and dangerous files, which are acted on whatever the score."""

from spamd.config.attachments import Attachments
from spamd.decision import Action, Reason
from spamd.mail.attachments.kinds import is_dangerous
from spamd.mail.excerpt import Excerpt
from spamd.policy.match import Match


class Dangers:
    def __init__(self, settings: Attachments) -> None:
        self._types = settings.dangerous
        self._for_files, self._for_viruses = Action(settings.action), Action(settings.virus_action)

    def of(self, excerpt: Excerpt) -> Match | None:
        if excerpt.virus and self._for_viruses is not Action.DELIVER:
            return Match(self._for_viruses, Reason.VIRUS, excerpt.virus)
        for file in excerpt.attachments if self._for_files is not Action.DELIVER else ():
            if is_dangerous(file, self._types):
                return Match(self._for_files, Reason.DANGEROUS_FILE, file.name or file.kind)
        return None
