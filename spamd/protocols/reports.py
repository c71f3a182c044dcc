"""Takes our own users' mail to the report addresses: teaches it, or tells the sender why not."""

import logging

from msgspec.structs import replace

from spamd.config import Listener
from spamd.delivery import replies
from spamd.delivery.notices import send_notice
from spamd.delivery.replies import Reply
from spamd.errors import PyspamdError
from spamd.feedback.reports import BOTH_LABELS, Report, read_report, write_notice
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.training.background import add_labels
from spamd.types import Envelope, LabelledMessage

log = logging.getLogger(__name__)


class ReportReceiver:
    def __init__(self, listener: Listener, pipeline: Pipeline) -> None:
        reports = pipeline.settings.reports
        self._labels = {address.lower(): Label.SPAM for address in reports.spam}
        self._labels |= {address.lower(): Label.HAM for address in reports.ham}
        self._shadow = listener.shadow
        self._notices = reports.notices or listener.next_hop or ""
        self._pipeline = pipeline

    def keeps(self, recipient: str) -> bool:
        """Whether our own users' mail to this address ends here. Shadow mode keeps nothing."""
        return not self._shadow and recipient.lower() in self._labels

    def is_report(self, envelope: Envelope) -> bool:
        return envelope.own and any(each.lower() in self._labels for each in envelope.recipients)

    async def take(self, envelope: Envelope, head: bytes) -> Reply:
        """Accepted, unless the same report should be sent again later."""
        addresses = tuple(each for each in envelope.recipients if each.lower() in self._labels)
        envelope = replace(envelope, recipients=addresses)
        label, *others = {self._labels[each.lower()] for each in addresses}
        if not envelope.sender:  # a bounce or an auto-reply, which an outsider can bring about
            report = Report()
        else:
            report = Report(problems=[BOTH_LABELS]) if others else read_report(head, label)
        user = envelope.login or envelope.sender
        try:
            if report.messages:
                labels = (
                    LabelledMessage(each, label, user, Source.REPORT) for each in report.messages
                )
                await add_labels(self._pipeline.settings, labels)
        except PyspamdError as error:
            answer = replace(replies.LOCAL_TROUBLE, cause=str(error))
            self._pipeline.log_undecided(envelope, "deferred", answer)
            return replies.OK if self._shadow else answer
        answer = replies.report_taken(len(report.messages), " ".join(report.problems))
        self._pipeline.log_undecided(envelope, "learned" if report.messages else "unusable", answer)
        if report.problems and not self._shadow:
            notice = write_notice(head, report, addresses[0].lower(), envelope.sender)
            sent = await send_notice(self._notices, self._pipeline.signer, notice, envelope.sender)
            if not sent.accepted:
                trouble = sent.cause or str(sent)
                log.warning("%a was not told about a report: %a", envelope.sender, trouble)
        return answer
