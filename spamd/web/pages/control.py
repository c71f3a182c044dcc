"""The pages that release held mail, keep a person's lists, and retract delivered mail."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from spamd import quarantine
from spamd.errors import NoInputError
from spamd.feedback import retraction
from spamd.feedback.list_entries import BadEntryError, entries_of, set_entries
from spamd.store.records import Held
from spamd.web.auth.login import session
from spamd.web.context import Context

_LISTED = 500


class ControlPages:
    def __init__(self, context: Context) -> None:
        self._context = context

    def routes(self) -> Blueprint:
        routes = Blueprint("control", __name__)
        routes.get("/held")(self.held)
        routes.post("/release")(self.release)
        routes.route("/lists", methods=["GET", "POST"])(self.lists)
        routes.route("/retract/<id>", methods=["GET", "POST"])(self.retract)
        return routes

    def held(self, notices: tuple[str, ...] = ()) -> ResponseReturnValue:
        viewer, copies = session().viewer, self._held(None)[::-1]
        shown = [(one, self._context.may_read(viewer, one.user)) for one in copies[:_LISTED]]
        return render_template("held.html", copies=shown, count=len(copies), notices=notices)

    def release(self) -> ResponseReturnValue:
        viewer, pipeline, form = session().viewer, self._context.pipeline, request.form
        copies = [
            one
            for one in self._held(form.get("id", ""))
            if form.get("recipient", one.recipient) == one.recipient
        ]
        if not copies:
            return self.held(("That message is not held. It may have been released already.",))
        if not viewer.admin and any(one.dangerous for one in copies):
            abort(403, "It carries a dangerous file, so only the administrator can release it.")
        if form.get("learn"):
            quarantine.learn_as_good(pipeline, copies[0].id, viewer.labeller_for(copies[0].user))
        notices = []
        for copy in copies:
            trouble = quarantine.release(pipeline, copy)
            cause = f": {trouble}" if viewer.admin else ". Try again later"
            notices.append(
                f"Not delivered{cause}." if trouble else f"Delivered to {copy.recipient}."
            )
        return self.held(tuple(notices))

    def lists(self) -> ResponseReturnValue:
        """An administrator with no mailbox keeps the site's."""
        pipeline, owner, form = self._context.pipeline, session().user, request.form
        problem = ""
        if request.method == "POST":
            denies, removed = form.get("list") == "deny", "remove" in form
            try:
                set_entries(pipeline, owner, [form.get("entry", "")[:400]], denies, removed)
            except BadEntryError as error:
                problem = f"Nothing was changed: {error}."
            else:
                return redirect(url_for(".lists"), 303)
        entries = entries_of(pipeline, owner)
        page = render_template("lists.html", entries=entries[:5000], problem=problem)
        return page, 400 if problem else 200

    def retract(self, id: str) -> ResponseReturnValue:
        viewer, pipeline = session().viewer, self._context.pipeline
        if not viewer.admin:
            abort(403, "Only the administrator can retract mail.")
        try:
            copies, results = retraction.copies_like(pipeline, id), []
        except NoInputError:
            abort(404, "There is no such message, or its text is no longer kept.")
        if request.method == "POST":
            if "undo" in request.form:
                results = list(retraction.undo(pipeline, id))
            else:  # only what the preview showed
                shown = set(request.form.get("shown", "").split())
                results = list(
                    retraction.retract(
                        pipeline, id, [one for one in copies if one.delivery.id in shown]
                    )
                )
            copies = retraction.copies_like(pipeline, id)
        readable = [(one, self._context.may_read(viewer, one.delivery.user)) for one in copies]
        return render_template("retract.html", id=id, copies=readable, results=results)

    def _held(self, id: str | None) -> list[Held]:
        try:
            return quarantine.held(self._context.pipeline, id, session().viewer.only or "")
        except NoInputError:
            return []
