"""Signing in and out, and the checks that every request passes first."""

import hashlib
import secrets
from urllib.parse import urlsplit

from flask import (
    Blueprint,
    abort,
    after_this_request,
    g,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from werkzeug import Response

from spamd.config import Settings
from spamd.web.auth.passwords import NotSignedInError, Passwords
from spamd.web.auth.tokens import SESSION_SECONDS, Token, TokenSigner
from spamd.web.auth.viewer import Viewer

_OPEN = {"static", "charts_css", "monitoring.health", "monitoring.metrics"}
_WAYS_IN = {"login.enter", "login.sign_in"}


def session() -> Token:
    found: Token = g.session
    return found


class SignInPages:
    def __init__(self, settings: Settings) -> None:
        self._web = settings.web
        self._tokens, self._passwords = TokenSigner(settings), Passwords(settings)
        # Cookies ignore ports, and two daemons may share a host.
        self._cookie = f"pyspamd-{hashlib.sha256(self._web.base.encode()).hexdigest()[:8]}"
        self._form_cookie = f"{self._cookie}-form"
        self._path = urlsplit(self._web.base).path or "/"

    def routes(self) -> Blueprint:
        routes = Blueprint("login", __name__)
        routes.before_app_request(self._guard)
        routes.get("/enter/<token>")(self.enter)
        routes.route("/sign-in", methods=["GET", "POST"])(self.sign_in)
        routes.post("/sign-out")(self.sign_out)
        return routes

    def enter(self, token: str) -> ResponseReturnValue:
        """Mail scanners follow links, so this stores nothing and does not use the link up."""
        if not (link := self._tokens.check("link", token)):
            return self._form(403, "This link has expired, or was not copied whole.")
        return self._admit(link.viewer, request.args.get("mail", ""))

    def sign_in(self) -> ResponseReturnValue:
        if request.method != "POST":
            return self._form(200)
        _insist_on_own_form(request.cookies.get(self._form_cookie, ""))
        if not self._web.imap:
            return self._form(403)
        form = request.form
        try:
            user = self._passwords.user_of(form.get("name", ""), form.get("password", ""))
        except NotSignedInError as error:
            return self._form(error.status, str(error))
        return self._admit(Viewer(user), form.get("mail", ""))

    def sign_out(self) -> ResponseReturnValue:
        @after_this_request
        def forget(response: Response) -> Response:  # even if the database cannot be written
            response.delete_cookie(self._cookie, self._path)
            return response

        self._tokens.sign_out(session().user)
        return redirect(url_for("login.sign_in"), 303)

    def _guard(self) -> ResponseReturnValue | None:
        if request.endpoint in _OPEN | _WAYS_IN:
            return None
        if not (found := self._tokens.check("session", request.cookies.get(self._cookie, ""))):
            return self._form(401)
        g.session = found
        if request.method == "POST":
            _insist_on_own_form(found.nonce)
        return None

    def _admit(self, viewer: Viewer, mail: str) -> Response:
        target = url_for("mail.message", id=mail) if mail.isalnum() else url_for("charts.overview")
        response = redirect(target, 303)
        current = self._tokens.check("session", request.cookies.get(self._cookie, ""))
        if not current or current.viewer != viewer:  # else the forms in other tabs would go stale
            self._set(response, self._cookie, self._tokens.session(viewer))
        return response

    def _form(self, status: int, problem: str = "") -> Response:
        nonce = request.cookies.get(self._form_cookie) or secrets.token_urlsafe(16)
        mail = request.values.get("mail") or (request.view_args or {}).get("id", "")
        page = render_template("sign_in.html", problem=problem, nonce=nonce, mail=mail)
        response = make_response(page, status)
        self._set(response, self._form_cookie, nonce)
        return response

    def _set(self, response: Response, name: str, value: str) -> None:
        response.set_cookie(
            name,
            value,
            SESSION_SECONDS,
            path=self._path,
            secure=self._web.secure,
            httponly=True,
            samesite="Lax",  # not Strict, which a link in webmail would arrive without
        )


def _insist_on_own_form(nonce: str) -> None:
    """A neighbouring host or port can plant a cookie, so the browser's own word counts too."""
    given = request.form.get("nonce", "")
    foreign = request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
    if foreign or not nonce or not secrets.compare_digest(given.encode(), nonce.encode()):
        abort(403, "This form is out of date, or came from another site. Nothing was changed.")
