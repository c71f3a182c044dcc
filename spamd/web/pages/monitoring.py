"""/health and /metrics. They need no login, so they hold no address, path or text."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from itertools import accumulate

from flask import Blueprint, Response, jsonify
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from spamd.daemon.metrics import DELAYS, SharedCounters, Totals
from spamd.errors import PyspamdError
from spamd.model.model import Model
from spamd.store.queries import quarantine, review
from spamd.store.tables.outgoing import Stop, stops_of
from spamd.training.model_reader import ModelReader
from spamd.types import DAY
from spamd.web.context import Context

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


class Monitor(Collector):
    def __init__(self, context: Context, counters: SharedCounters) -> None:
        self._context, self._counters = context, counters
        self._reader = ModelReader(context.settings, daemon=True)
        self._version = version("pyspamd")

    def faults(self) -> list[str]:
        """What keeps mail from being scored, or corrections from being learned."""
        totals = self._counters.totals()
        found = {
            "No worker is answering.": not totals.workers,
            "The writer is not running: nothing is learned or recorded.": not totals.writer,
            "The database has gone: nothing is learned.": (
                not self._context.settings.database.exists()
            ),
            "The model cannot be read: mail is delivered unscored.": not (
                self._model() or self._reader.is_relearning()
            ),
        }
        return [fault for fault, present in found.items() if present]

    def notes(self) -> list[str]:
        """What no restart would mend."""
        model = self._model()
        found = {
            "The next hop does not answer: mail is deferred, and waits with its sender.": (
                self._counters.totals().hop_failing
            ),
            "Labels are being learned again: meanwhile the starter model alone scores mail.": (
                self._reader.is_relearning()
            ),
            "pass_through is on: mail is delivered unscored.": self._context.settings.pass_through,
            "Nothing is tagged until some spam and some good mail are learned.": (
                model and not model.trained and not self._context.settings.starter
            ),
            "The virus scanner is down or slow: mail is delivered unscanned.": (
                self._context.settings.clamd and self._counters.totals().scanner_failing
            ),
            "PostgreSQL cannot be used: mail is scored, but nothing is learned.": self._cut_off(),
        }
        return [note for note, present in found.items() if present]

    def collect(self) -> Iterator[Metric]:
        yield _gauges("build_info", "The release.", "version", {self._version: 1})
        yield _gauge("workers_wanted", "The `workers` setting.", self._context.settings.workers)
        yield from _of_mail(self._counters.totals())
        model = self._model()
        yield _gauge("model_up", "Whether the model can be read.", bool(model))
        if model:
            learned = dict(zip(("ham", "spam"), model.labelled, strict=True))
            yield _gauges("learned_messages", "Messages that the model rests on.", "label", learned)
            yield _gauge("tokens", "Tokens in the model.", int(model.figures["tokens"]))
        stored = self._of_database()
        usable = bool(stored) and not self._cut_off()
        yield _gauge("database_up", "Whether the database can be used.", usable)
        yield from stored
        yield _gauge(
            "accounts_sending_spam", "Accounts that sent a burst of spam.", len(self.stops())
        )

    def _of_database(self) -> list[Metric]:
        try:
            if not self._context.settings.database.exists():
                return []
            with self._context.queries.opened() as db:
                corrections = review.count_corrections(db, time.time() - DAY)
                labelled, held = review.latest_label_time(db), quarantine.count_held(db)
        except PyspamdError:
            return []
        about = "Messages that people called the opposite of their verdict in the last 24 hours."
        return [
            _gauges("recent_corrections", about, "label", corrections),
            _gauge("held", "Copies in the quarantine.", held),
            _gauge("last_lesson_timestamp_seconds", "When the latest label was given.", labelled),
        ]

    def stops(self) -> list[Stop]:
        with suppress(PyspamdError):
            return stops_of(self._context.queries.files)
        return []

    def _cut_off(self) -> bool:
        with suppress(PyspamdError):
            return bool(self._context.queries.server_trouble())
        return False

    def _model(self) -> Model | None:
        try:
            return self._reader.model()
        except PyspamdError:
            return None


def monitoring_routes(monitor: Monitor) -> Blueprint:
    routes, registry = Blueprint("monitoring", __name__), CollectorRegistry()
    registry.register(monitor)

    @routes.get("/health")
    def health() -> tuple[Response, int]:
        faults = monitor.faults()
        answer = jsonify(status="failing" if faults else "ok", faults=faults, notes=monitor.notes())
        return answer, 503 if faults else 200

    @routes.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=_TEXT_FORMAT)

    return routes


def _of_mail(totals: Totals) -> Iterator[Metric]:
    yield _gauge("start_time_seconds", "When the daemon started.", totals.started)
    yield _gauge("workers", "Workers that are answering.", totals.workers)
    yield _gauge("writer_up", "Whether the writer is running.", totals.writer)
    yield _counters("process_deaths", "Processes that ended unasked.", "role", totals.deaths)
    yield _counters("messages", "Messages judged.", "verdict", totals.verdicts)
    yield _counters("unscored", "Messages passed on with no verdict.", "reason", totals.reasons)
    yield _counters("virus_scans", "Virus scans, by how they ended.", "result", totals.scans)
    yield _counters("outcomes", "Transactions, by how they ended.", "outcome", totals.outcomes)
    yield CounterMetricFamily("pyspamd_message_bytes", "Size of the messages judged.", totals.size)
    buckets = list(zip([*map(str, DELAYS), "+Inf"], accumulate(totals.delays), strict=True))
    about = "How long the mail server waited for each message judged."
    yield HistogramMetricFamily("pyspamd_delay_seconds", about, buckets, totals.seconds)


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"pyspamd_{name}", about, value)


def _gauges(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    return _filled(GaugeMetricFamily(f"pyspamd_{name}", about, labels=[label]), values)


def _counters(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    return _filled(CounterMetricFamily(f"pyspamd_{name}", about, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, int]) -> Metric:
    for name, value in values.items():
        family.add_metric([name], value)
    return family
