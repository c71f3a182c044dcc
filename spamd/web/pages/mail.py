"""The pages that list and show mail, and the forms that label it."""

import math
import re
from datetime import datetime, timedelta

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from spamd.model.labels import Label
from spamd.model.overrides import SITE
from spamd.store.database import reading
from spamd.store.queries.search import Query
from spamd.web.auth.login import session
from spamd.web.catalogue import Kind, Search
from spamd.web.context import Context, Item
from spamd.web.corrections import Corrections
from spamd.web.pages.evidence import marked
from spamd.web.review_queue import DOUBTFUL, LATEST, ReviewQueue

PAGE = 50
PREVIEW = 200  # the others of a campaign share one box
_LONGEST_SEARCH = 200
_MOST_WORDS = 8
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
        routes.post("/undo")(self.undo)
        routes.before_request(self._recall_done)
        return routes

    def search(self) -> ResponseReturnValue:
        context, viewer, search = self._context, session().viewer, _search_asked()
        if len(search.words) == 1 and context.items_with(viewer, [id := search.words[0].lower()]):
            return redirect(url_for(".message", id=id), 303)
        with reading(context.files) as db:
            keys, older, reach = context.catalogue.find(db, viewer, search, PAGE)
        items = list(context.items_at(viewer, keys).values())
        return render_template("search.html", items=items, older=older, reach=reach, page=PAGE)

    def message(self, id: str) -> ResponseReturnValue:
        context, viewer = self._context, session().viewer
        items = self._items([id.lower()])
        item, delivery = items[0], items[0].delivery
        moment = Query(since=delivery.time, until=math.nextafter(delivery.time, math.inf))
        moment.user, moment.limit = delivery.user or None, 1
        names = (*context.users.names_of(delivery.user), SITE)
        labels = [
            taught
            for entry in context.pipeline.queries.history(moment)
            for taught in entry.labels
            if entry.delivery.id == delivery.id and (viewer.admin or taught.user in names)
        ]
        facts: dict[str, object] = {"item": item, "items": items, "labels": labels}
        if known := context.texts([item.message]).get(item.message):
            explanation = context.pipeline.explain(known, delivery.user)
            facts |= {"decision": explanation.decision, "families": explanation.families}
            if item.readable:
                excerpt, clues = known.excerpt, explanation.clues
                facts |= {"excerpt": excerpt, "clues": clues, "text": marked(excerpt.text, clues)}
                facts["subject"] = marked(excerpt.header("subject"), clues, subject=True)
        return render_template("message.html", **facts)

    def queue(self) -> ResponseReturnValue:
        viewer = session().viewer
        if not (survey := self._review_queue.survey(viewer)):
            return render_template("waiting.html", title="Review")
        return render_template("queue.html", questions=self._review_queue.queue(viewer, survey))

    def campaigns(self) -> ResponseReturnValue:
        viewer = session().viewer
        if not (survey := self._review_queue.survey(viewer)):
            return render_template("waiting.html", title="Campaigns")
        start = max(0, request.args.get("start", 0, int))
        groups = survey.campaigns[start : start + PAGE]
        items = self._context.items_at(viewer, [group.keys[0] for group in groups])
        return render_template(
            "campaigns.html",
            campaigns=[(items[one.keys[0]], one) for one in groups if one.keys[0] in items],
            more=start + PAGE if start + PAGE < len(survey.campaigns) else 0,
            latest=LATEST,
        )

    def campaign(self, id: str) -> ResponseReturnValue:
        viewer, items = session().viewer, self._items([id.lower()])
        if not (survey := self._review_queue.survey(viewer)):
            return render_template("waiting.html", title="Campaign")
        own = {item.key for item in items}
        keys = next((one.keys for one in survey.campaigns if not own.isdisjoint(one.keys)), [])
        # After the first, the least like it: they are the ones that may not belong.
        members = list(self._context.items_at(viewer, keys[:1] + keys[:0:-1]).values())
        known = members and self._context.texts([members[0].message]).get(members[0].message)
        return render_template(
            "campaign.html",
            members=members,
            shown=members[:PREVIEW],
            rest=members[PREVIEW:],
            text=known.excerpt.text if known else "",
            latest=LATEST,
        )

    def label(self) -> ResponseReturnValue:
        ids = " ".join(request.form.getlist("id")).split()
        if request.form.get("label") not in _LABELS:
            abort(400, "The label must be ham, spam or none.")
        if not 0 < len(ids) <= LATEST + DOUBTFUL:
            abort(400, f"Choose from 1 to {LATEST + DOUBTFUL:,} messages. Nothing was changed.")
        label = _LABELS[request.form["label"]]
        return _back(self._corrections.give(session(), self._items(ids), label))

    def undo(self) -> ResponseReturnValue:
        name = request.form.get("done", "")
        if not (done := self._corrections.recall(session(), name)):
            abort(410, "That can no longer be undone. Open the message, and label it again.")
        self._corrections.undo(session(), done)
        return _back(name)

    def _recall_done(self) -> None:
        """Whichever page follows a label offers to undo it."""
        g.done = self._corrections.recall(session(), request.args.get("done", ""))

    def _items(self, ids: list[str]) -> list[Item]:
        """Someone else's message is answered as one that does not exist."""
        items = self._context.items_with(session().viewer, ids)
        return items or abort(404, "There is no such message in your history.")


def _search_asked() -> Search:
    text, kind = request.args.get("q", ""), request.args.get("kind", "").upper()
    if len(text) > _LONGEST_SEARCH or len(text.split()) > _MOST_WORDS:
        abort(400, f"Search for at most {_MOST_WORDS} words, of {_LONGEST_SEARCH} letters in all.")
    try:
        search = Search(text.split(), [Kind[kind]] if kind else [])
        if day := request.args.get("since"):
            search.since = datetime.fromisoformat(day).timestamp()
        if day := request.args.get("until"):
            search.before = (datetime.fromisoformat(day) + timedelta(days=1)).timestamp()
        search.before = min(search.before, float(request.args.get("before", "inf")))
    except (KeyError, ValueError, OverflowError):
        abort(400, "Choose a verdict from the list, and write dates as 2027-01-31.")
    return search


def _back(done: str) -> ResponseReturnValue:
    path = request.form.get("back", "")
    path = path if _BACK.fullmatch(path) else "/queue"
    return redirect(f"{request.script_root}{path}?done={done}", 303)
