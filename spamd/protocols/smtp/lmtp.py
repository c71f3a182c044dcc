"""The LMTP listener (RFC 2033): SMTP with another hello, and an answer for each recipient."""

from typing import Any

from spamd.delivery import replies
from spamd.protocols.smtp.connection import SmtpConnection


class LmtpConnection(SmtpConnection):
    protocol_name = "LMTP"
    hellos = ("LHLO",)

    async def smtp_LHLO(self, hostname: str | None) -> None:
        await self.smtp_EHLO(hostname)

    async def handle_exception(self, error: Exception) -> Any:
        answer = await super().handle_exception(error)
        # The client may be waiting for more answers than this one. It defers those it lacks.
        self._hang_up(replies.LOCAL_TROUBLE)
        return answer
