"""The daemon's log: standard error, and one line for each message."""

import json
import logging
import os
import re
from collections import deque
from contextlib import nullcontext, suppress
from datetime import UTC, datetime

from spamd.daemon.metrics import count_message, count_scan, note_hop
from spamd.decision import Reason
from spamd.delivery.replies import Reply, is_hop_trouble
from spamd.types import Envelope, FilterResult

_BARE = re.compile(r"[!#-<>-\[\]-~]+")  # no space, quote, "=" or backslash
_VALUE_LIMIT = 1000
_MOST_WAITING = 5000  # lines, in each process
_NUMBERS = {"probability": float, "size": int, "ms": float}

log = logging.getLogger("spamd")


class _Fields(dict[str, object]):
    """A line of names and values, which stay apart in JSON."""

    def __str__(self) -> str:
        return " ".join([f"{name}={_quoted(value)}" for name, value in self.items() if value])


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
        }
        if isinstance(record.msg, _Fields):
            line["message"] = "mail"
            for name, value in record.msg.items():
                if value:
                    line[name] = _NUMBERS.get(name, str)(_bounded(value))
        else:
            line["message"] = record.getMessage()
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return _json(line)


class _Handler(logging.Handler):
    """Never waits for whoever reads standard error: lines queue up, and then are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[bytes] = deque()
        self._dropped = 0
        os.register_at_fork(after_in_child=self._lines.clear)

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._lines) < _MOST_WAITING:
            self._lines.append(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        else:
            self._dropped += 1
        self.flush()

    def flush(self) -> None:
        with self.lock or nullcontext(), suppress(OSError):
            while self._lines:
                written = os.write(2, self._lines[0])
                if rest := self._lines.popleft()[written:]:
                    self._lines.appendleft(rest)
            if dropped := self._dropped:
                self._dropped = 0
                log.warning(
                    "%d lines are missing here, because nobody was reading the log", dropped
                )


_handler = _Handler()
flush_log = _handler.flush


def start_logging(form: str = "text") -> None:
    # The journal stamps each line itself.
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    text = logging.Formatter(f"{stamp}%(message)s", "%Y-%m-%dT%H:%M:%S%z")
    _handler.setFormatter(_JsonFormatter() if form == "json" else text)
    logging.root.handlers = [_handler]
    with suppress(OSError):
        os.set_blocking(2, os.isatty(2))  # a terminal is shared with other programs
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd quotes clients unescaped


def log_message(
    envelope: Envelope,
    result: FilterResult | None,
    outcome: str,
    answer: Reply | None = None,
    size: int = 0,
    seconds: float = 0.0,
) -> None:
    """Also counts it, so that the metrics and the log always agree."""
    decision = result.decision if result else None
    count_message(outcome, decision, size, seconds)
    if answer and (outcome == "delivered" or is_hop_trouble(answer)):
        note_hop(answer.accepted)
    if scan := result and result.scan:
        count_scan(scan)
    fields = {
        "id": result.id if result else "",
        "queue_id": envelope.queue_id,
        "outcome": outcome,
        "verdict": decision and decision.summary,
        "action": decision and decision.action,
        "reason": decision and decision.reason != Reason.SCORE and decision.reason,
        "matched": decision and decision.matched,
        "exemption": decision and decision.exemption,
        "scan": scan,
        "probability": f"{decision.probability:.4f}"
        if decision and (decision.log_odds or not decision.unscored)
        else "",
        "client": envelope.client,
        "login": envelope.login,
        "from": envelope.sender or "<>",
        "to": ",".join(envelope.recipients),
        "size": size and str(size),
        "ms": seconds and f"{1000 * seconds:.1f}",
        "reply": answer and str(answer),
        "cause": answer and answer.cause,
    }
    if log.isEnabledFor(logging.INFO):  # as log.info, less its search for the caller's line
        log.handle(log.makeRecord(log.name, logging.INFO, "", 0, _Fields(fields), (), None))


def _quoted(value: object) -> str:
    """Text from mail cannot end the line, pose as a field or steer a terminal."""
    text = _bounded(value)
    return text if _BARE.fullmatch(text) else _json(text)


def _bounded(value: object) -> str:
    text = str(value)
    return text[:_VALUE_LIMIT] + "..." if len(text) > _VALUE_LIMIT else text


def _json(content: object) -> str:
    return json.dumps(content).replace("\x7f", "\\u007f")
