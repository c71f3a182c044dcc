"""The page in this process, on a site with no daemon."""

import html
import itertools
import re
import time
from contextlib import closing

import yaml

from spamd.config import load_settings
from spamd.daemon.metrics import SharedCounters
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from spamd.store.records import Delivery, HistoryRecord, pack
from spamd.training.writer_socket import reach_writer
from spamd.types import Envelope, LabelledMessage
from spamd.web.app import create_app
from spamd.web.auth.tokens import TokenSigner
from spamd.web.auth.viewer import Viewer
from spamd.web.context import Context
from spamd.web.review_queue import ReviewQueue
from testkit.browser import field
from testkit.post import written
from testkit.waiting import eventually

ANNA, BOB = "anna@example.org", "bob@example.org"
ADMIN = Viewer("", admin=True)

_numbers = itertools.count()


def note(subject, text="Nothing more."):
    return written("someone@example.net", subject, text, next(_numbers))


class Page:
    def __init__(self, folder, web=None, **settings):
        self.config = folder / "pyspamd.yaml"
        web = {"address": "127.0.0.1:10080"} | (web or {})
        self.config.write_text(yaml.safe_dump({"database": "mail.db", "web": web} | settings))
        self.settings = load_settings(self.config)
        self.context, self.tokens = Context(self.settings), TokenSigner(self.settings)
        self.review_queue = ReviewQueue(self.context)
        self.app = create_app(self.context, self.review_queue, SharedCounters())

    def deliver(self, messages, *recipients, ago=0, keep_text=True, **columns):
        """Returns their IDs. `columns` overrule what the filter would have recorded."""
        records = []
        with Pipeline(self.settings) as pipeline:
            for message in messages:
                result, now = (
                    pipeline.decide(Envelope(recipients=recipients), message),
                    time.time() - ago,
                )
                excerpt, decision = result.message.excerpt, result.decision
                row = {
                    "id": result.id,
                    "time": now,
                    "queue_id": "",
                    "client": "192.0.2.7",
                    "sender": "someone@example.net",
                    "subject": excerpt.header("subject"),
                    "verdict": decision.summary,
                    "log_odds": decision.log_odds,
                    "spared": False,
                    "rival": "",
                    "outcome": "delivered",
                } | columns
                rows = [
                    Delivery(recipient=to, user=pipeline.users.user_of(to), **row)
                    for to in recipients
                ]
                text, tagged = pack(excerpt) if keep_text else None, row["verdict"] == "spam"
                records.append(HistoryRecord(result.message.identity, text, now, 0.0, tagged, rows))
        with closing(reach_writer(self.context.queries.files, self.settings.retention)) as writer:
            writer.record(records)
        return [arrival.deliveries[0].id for arrival in records]

    def add_labels(self, id, label, user, source):
        with Pipeline(self.settings) as pipeline:
            pipeline.trainer.add_labels(
                [LabelledMessage(pipeline.queries.recall(id), label, user, source)]
            )

    def labels(self, id):
        with Pipeline(self.settings) as pipeline:
            taught = pipeline.queries.history(Query(id=id))[0].labels
        return {one.user: (one.label, one.source) for one in taught if one.effect != "withdrawn"}

    def way_in(self, viewer):
        viewer = Viewer(viewer) if isinstance(viewer, str) else viewer
        return self.tokens.link(viewer).removeprefix(self.settings.web.base)

    def visitor(self, viewer):
        visitor = Visitor(self.app.test_client())
        visitor.nonce = field(visitor.read(self.way_in(viewer)), "nonce")
        return visitor


class Visitor:
    def __init__(self, client):
        self.client, self.nonce = client, ""

    def status(self, path):
        return self.client.get(path, follow_redirects=True).status_code

    def read(self, path):
        def finished():
            answer = self.client.get(path, follow_redirects=True)
            assert answer.status_code == 200, answer.text
            return "Reading recent mail" not in answer.text and answer.text

        return eventually(finished)

    def listed(self, path):
        return re.findall(r'class="what">\s*<a href="/\w+/(\w+)"', self.read(path))

    def post(self, path, headers=None, **form):
        form = {"nonce": self.nonce, "back": "/mail"} | form
        return self.client.post(path, data=form, headers=headers, follow_redirects=True)


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
