"""The pages that list and show mail, and the forms that label it."""

import re
from datetime import datetime, timedelta

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from spamd.model.labels import Label, Source
from spamd.policy.reasons import despite_label, grounds
from spamd.store.queries import quarantine
from spamd.store.queries.search import MOST_TERMS, Query, terms_of
from spamd.store.records import Kind
from spamd.types import LabelledMessage
from spamd.web.auth.login import session
from spamd.web.context import Context, Item
from spamd.web.corrections import Corrections, Done
from spamd.web.pages.categories import by_category
from spamd.web.pages.evidence import marked
from spamd.web.review_queue import DOUBTFUL, LATEST, ReviewQueue

PAGE = 50
PREVIEW = 200  # the others of a campaign share one box
_LONGEST_SEARCH = 200
_LABELS = {"ham": Label.HAM, "spam": Label.SPAM, "none": None}
_BACK = re.compile(r"/(?:mail|queue|campaigns)(?:/[0-9a-z]+)?")


class MailPages:
    def __init__(self, context: Context, review_queue: ReviewQueue) -> None:
        self._context, self._review_queue = context, review_queue
        self._corrections = Corrections(context)

    def routes(self) -> Blueprint:
        routes = Blueprint("mail", __name__)
        routes.get("/mail")(self.search)
        routes.get("/mail/<id>")(self.message)
        routes.get("/queue")(self.queue)
        routes.get("/campaigns")(self.campaigns)
        routes.get("/campaigns/<id>")(self.campaign)
        routes.post("/label")(self.label)
        routes.post("/relabel")(self.relabel)
        routes.post("/undo")(self.undo)
        routes.before_request(self._recall_done)
        return routes

    def search(self) -> ResponseReturnValue:
        context, viewer, query = self._context, session().viewer, _query_asked()
        items = context.items(viewer, query)
        if items and [term.lower() for term in query.terms] == [items[0].delivery.id]:
            return redirect(url_for(".message", id=items[0].delivery.id), 303)
        shown = items[:PAGE]
        groups = by_category(context, shown) if request.args.get("grouped") else {"": shown}
        return render_template("search.html", items=shown, groups=groups, older=len(items) > PAGE)

    def message(self, id: str) -> ResponseReturnValue:
        context, items = self._context, self._items([id.lower()])
        item, delivery = items[0], items[0].delivery
        with context.queries.opened() as db:
            held = quarantine.held(db, delivery.id, session().viewer.only)
        facts: dict[str, object] = {"item": item, "items": items}
        facts["held"] = [copy for copy in held if not copy.left_at]
        if stored := context.queries.texts([item.message]).get(item.message):
            explanation = context.pipeline.explain(stored, delivery.user)
            facts |= {"decision": explanation.decision, "families": explanation.families}
            if listed := context.pipeline.list_match(stored, delivery.user):
                facts["list_note"] = despite_label(listed.entry, listed.denies)
            if item.readable:
                facts["grounds"] = grounds(delivery.decision, explanation.clues)
                excerpt, clues = stored.excerpt, explanation.clues
                facts |= {"excerpt": excerpt, "clues": clues, "text": marked(excerpt.text, clues)}
                facts["subject"] = marked(excerpt.header("subject"), clues, subject=True)
        return render_template("message.html", **facts)

    def queue(self) -> ResponseReturnValue:
        viewer = session().viewer
        if not (ranking := self._review_queue.ranking(viewer)):
            return render_template("waiting.html", title="Review")
        questions = self._review_queue.queue(viewer, ranking)
        return render_template("queue.html", questions=questions, suspects=ranking.suspects[:PAGE])

    def campaigns(self) -> ResponseReturnValue:
        viewer = session().viewer
        if not (ranking := self._review_queue.ranking(viewer)):
            return render_template("waiting.html", title="Campaigns")
        start = max(0, request.args.get("start", 0, int))
        groups = ranking.campaigns[start : start + PAGE]
        items = self._context.items_at(viewer, [group.rows[0] for group in groups])
        return render_template(
            "campaigns.html",
            campaigns=[(items[one.rows[0]], one) for one in groups if one.rows[0] in items],
            more=start + PAGE if start + PAGE < len(ranking.campaigns) else 0,
            latest=LATEST,
        )

    def campaign(self, id: str) -> ResponseReturnValue:
        viewer, items = session().viewer, self._items([id.lower()])
        if not (ranking := self._review_queue.ranking(viewer)):
            return render_template("waiting.html", title="Campaign")
        own = {item.row for item in items}
        rows = next((one.rows for one in ranking.campaigns if not own.isdisjoint(one.rows)), [])
        # After the first, the least like it: they are the ones that may not belong.
        members = list(self._context.items_at(viewer, rows[:1] + rows[:0:-1]).values())
        stored = members and self._context.queries.texts([members[0].message]).get(
            members[0].message
        )
        return render_template(
            "campaign.html",
            members=members,
            shown=members[:PREVIEW],
            rest=members[PREVIEW:],
            text=stored.excerpt.text if stored else "",
            latest=LATEST,
        )

    def label(self) -> ResponseReturnValue:
        ids = " ".join(request.form.getlist("id")).split()
        if request.form.get("label") not in _LABELS:
            abort(400, "The label must be ham, spam or none.")
        if len(ids) > LATEST + DOUBTFUL:
            abort(400, f"Choose at most {LATEST + DOUBTFUL:,} messages. Nothing was changed.")
        label = _LABELS[request.form["label"]]
        return _back(
            self._corrections.give(session().viewer, self._items(ids), label)
            if ids
            else Done(label)
        )

    def relabel(self) -> ResponseReturnValue:
        """Mail from a mailbox, which has no row in the history. Only what the audit showed."""
        viewer, form = session().viewer, request.form
        if not (label := _LABELS.get(form.get("label", ""))):
            abort(400, "The label must be ham or spam.")
        self._context.pipeline.trainer.add_labels(
            LabelledMessage(one.message, label, viewer.labeller_for(one.user), Source.REPORT)
            for one in self._review_queue.suspects(viewer)
            if one.id == form.get("id")
        )
        self._review_queue.drop_suspect(viewer, form.get("id", ""))
        return redirect(url_for(".queue"), 303)

    def undo(self) -> ResponseReturnValue:
        if not (done := Done.read(session(), request.form.get("done", ""))):
            abort(410, "That can no longer be undone. Open the message, and label it again.")
        return _back(self._corrections.undo(done))

    def _recall_done(self) -> None:
        """Whichever page follows a label offers to undo it."""
        g.done = Done.read(session(), request.args.get("done", ""))

    def _items(self, ids: list[str]) -> list[Item]:
        """Someone else's message is answered as one that does not exist."""
        items = self._context.items_with(session().viewer, ids)
        return items or abort(404, "There is no such message in your history.")


def _query_asked() -> Query:
    asked = request.args
    query = Query(terms=terms_of(text := asked.get("q", "")), limit=PAGE + 1)
    if len(text) > _LONGEST_SEARCH or len(query.terms) > MOST_TERMS:
        abort(400, f"Search for at most {MOST_TERMS} words, of {_LONGEST_SEARCH} letters in all.")
    try:
        query.kind = Kind(kind.lower()) if (kind := asked.get("kind")) else None
        if day := asked.get("since"):
            query.since = datetime.fromisoformat(day).timestamp()
        if day := asked.get("until"):
            query.until = (datetime.fromisoformat(day) + timedelta(days=1)).timestamp()
        if before := asked.get("before"):
            query.until, query.until_row = float(before), asked.get("row", 0, int) % 2**63
    except ValueError, OverflowError:
        abort(400, "Choose a verdict from the list, and write dates as 2027-01-31.")
    return query


def _back(done: Done) -> ResponseReturnValue:
    path = request.form.get("back", "")
    path = path if _BACK.fullmatch(path) else "/queue"
    return redirect(f"{request.script_root}{path}?done={done.signed(session())}", 303)
