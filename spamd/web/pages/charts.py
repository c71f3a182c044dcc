"""The overview and the costs."""

import time
from datetime import datetime

import msgspec
from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from msgspec.structs import asdict

from spamd.config import Costs
from spamd.feedback.retraction import still_delivered
from spamd.store.queries import review
from spamd.store.queries.search import Query
from spamd.types import DAY
from spamd.web.auth.login import session
from spamd.web.context import Context
from spamd.web.pages.costs import compare
from spamd.web.pages.monitoring import Monitor
from spamd.web.pages.overview import PERIODS, overview
from spamd.web.pages.scored_mail import ScoredMail
from spamd.web.review_queue import ReviewQueue

COSTS_DAYS = 30
_LISTED = 25


def chart_routes(context: Context, review_queue: ReviewQueue, monitor: Monitor) -> Blueprint:
    routes = Blueprint("charts", __name__)

    @routes.get("/", endpoint="overview")
    def overview_page() -> ResponseReturnValue:
        viewer, chosen = session().viewer, request.args.get("period", "week")
        if chosen not in PERIODS:
            abort(400, f"The periods are {', '.join(PERIODS)}.")
        costs = context.settings.costs if viewer.admin else context.users.costs_of(viewer.user)
        with context.queries.opened() as db:
            figures = overview(db, context.users, viewer.only, PERIODS[chosen], costs)
        page = render_template(
            "overview.html",
            overview=figures,
            latest=context.items(viewer, Query(limit=1)),
            since=datetime.fromtimestamp(PERIODS[chosen].edges()[0]).isoformat(timespec="minutes"),
            faults=monitor.faults(),
            notes=monitor.notes(),
            stops=monitor.stops() if viewer.admin else [],
            reported=still_delivered(context.pipeline) if viewer.admin else {},
            periods=PERIODS,
            chosen=chosen,
        )
        review_queue.ranking(viewer, patient=False)  # so that the queue is ready when it is wanted
        return page

    @routes.get("/costs")
    def costs() -> ResponseReturnValue:
        viewer = session().viewer
        present = context.settings.costs if viewer.admin else context.users.costs_of(viewer.user)
        tried, problem = _costs_asked(present)
        start = time.time() - COSTS_DAYS * DAY
        with context.queries.opened() as db:
            comparison = compare(
                ScoredMail(db, context.users, viewer.only, start, False), present, tried
            )
            changed = review.changing_sides(
                db, viewer.only, start, present.tag_threshold, tried.tag_threshold, _LISTED
            )
        page = render_template(
            "costs.html",
            comparison=comparison,
            items=context.items_at(viewer, changed).values(),
            present=present,
            tried=tried,
            problem=problem,
            days=COSTS_DAYS,
        )
        return page, 400 if problem else 200

    return routes


def _costs_asked(present: Costs) -> tuple[Costs, str]:
    """Or the present ones, and what is wrong."""
    try:
        asked = {
            key: float(request.args.get(key) or cost)
            for key, cost in asdict(present).items()
            if cost
        }
        asked["rejected_ham"] = max(asked["rejected_ham"], asked["tagged_ham"])
        return msgspec.convert(asked, Costs), ""
    except ValueError:
        return present, "A cost is a number from 0.001 to 1,000,000,000,000."
