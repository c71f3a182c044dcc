"""The pages put together, with the headers and the error pages that they share."""

from importlib.resources import files

from flask import Flask, Response, g, render_template
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, PackageLoader
from werkzeug.exceptions import HTTPException

from spamd.daemon.log import log
from spamd.daemon.metrics import SharedCounters
from spamd.errors import PyspamdError
from spamd.policy.reasons import sentences
from spamd.store.records import SCORED, Kind
from spamd.web import wording
from spamd.web.auth.login import SignInPages
from spamd.web.context import Context
from spamd.web.pages.categories import CategoryPages
from spamd.web.pages.charts import chart_routes
from spamd.web.pages.control import ControlPages
from spamd.web.pages.mail import MailPages
from spamd.web.pages.monitoring import Monitor, monitoring_routes
from spamd.web.review_queue import ReviewQueue

LARGEST_REQUEST = 100_000  # bytes; the form of the largest campaign takes less than half

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def create_app(context: Context, review_queue: ReviewQueue, counters: SharedCounters) -> Flask:
    app, monitor = Flask(__name__), Monitor(context, counters)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.register_blueprint(SignInPages(context.settings).routes())
    app.register_blueprint(monitoring_routes(monitor))
    app.register_blueprint(chart_routes(context, review_queue, monitor))
    app.register_blueprint(MailPages(context, review_queue).routes())
    app.register_blueprint(ControlPages(context).routes())
    app.register_blueprint(CategoryPages(context).routes())
    _prepare_templates(app, context)
    chart_styles = (files("spamd.evaluation.report") / "templates" / "style.css").read_text()

    @app.get("/charts.css")
    def charts_css() -> Response:
        return Response(chart_styles, mimetype="text/css", headers={"Cache-Control": "max-age=600"})

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    app.register_error_handler(Exception, _explain)
    return app


def _prepare_templates(app: Flask, context: Context) -> None:
    jinja = app.jinja_env
    jinja.loader = ChoiceLoader(
        [PackageLoader("spamd.web"), PackageLoader("spamd.evaluation.report")]
    )
    jinja.trim_blocks = jinja.lstrip_blocks = True
    # All that is printed passes here, so no template can forget.
    jinja.finalize = lambda value: wording.inert(value) if type(value) is str else value
    jinja.filters |= {one.__name__: one for one in (wording.when, wording.chance, wording.counted)}
    jinja.filters |= {"number": "{:,}".format, "sentences": sentences}
    jinja.globals |= {
        "settings": context.settings,
        "KINDS": wording.KINDS,
        "Kind": Kind,
        "SCORED": SCORED,
    }
    for name in jinja.list_templates(["html"]):
        jinja.get_template(name)  # compiled now, and not while someone waits


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        status, title, text = error.code or 500, error.name, error.description
    else:
        known = isinstance(error, PyspamdError)
        log.error("review page: %s", error, exc_info=not known)
        status, title = 503 if known else 500, "That did not work"
        trusted = known and "session" in g and g.session.admin
        text = str(error) if trusted else "Try again in a while. The cause is in the daemon's log."
    return render_template("error.html", title=title, text=text), status
