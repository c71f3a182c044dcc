"""Signed links and sessions. Each person's are signed with a key of their own."""

import hashlib
import secrets
import time
from typing import Literal

import msgspec
from itsdangerous import BadData, URLSafeSerializer
from msgspec import Struct

from spamd.config import Settings
from spamd.store.queries.stored import Queries
from spamd.store.records import Amendment
from spamd.training.maintenance import amend_sign_in
from spamd.types import DAY
from spamd.web.auth.viewer import Viewer

ADMIN_LINK_SECONDS = 3600
SESSION_SECONDS = 12 * 3600
_LONGEST_TOKEN = 2000

Use = Literal["link", "session"]


class Token(Struct, array_like=True, frozen=True):
    user: str
    admin: bool
    issued: float
    expires: float
    nonce: str  # of a session: its forms repeat it, which another site cannot

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.user, self.admin)


class TokenSigner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.find = Queries(settings).sign_in

    def link(self, viewer: Viewer) -> str:
        web = self._settings.web
        seconds = ADMIN_LINK_SECONDS if viewer.admin else web.link_days * DAY
        return f"{web.base}/enter/{self._issue('link', viewer, seconds, '')}"

    def session(self, viewer: Viewer) -> str:
        return self._issue("session", viewer, SESSION_SECONDS, secrets.token_urlsafe(16))

    def check(self, use: Use, token: str) -> Token | None:
        if len(token) > _LONGEST_TOKEN:
            return None
        try:
            # The claim is only trusted to say whose key to try.
            claim = msgspec.convert(_signer(b"", use).loads_unsafe(token)[1], Token)
            if not (sign_in := self.find(claim.user)):
                return None
            _signer(sign_in.secret, use).loads(token)
        except BadData, ValueError, RecursionError:
            return None
        ended = use == "session" and claim.issued < sign_in.signed_out
        return None if ended or claim.expires < time.time() else claim

    def sign_out(self, user: str) -> None:
        self.amend(Amendment(user, signed_out=time.time()))

    def revoke(self, user: str) -> None:
        if self.find(user):
            self.amend(Amendment(user, revoke=True))

    def amend(self, amendment: Amendment) -> bool:
        return amend_sign_in(self._settings, amendment)

    def _issue(self, use: Use, viewer: Viewer, seconds: float, nonce: str) -> str:
        while not (sign_in := self.find(viewer.user)):
            self.amend(Amendment(viewer.user))
        now = time.time()
        issued = now if nonce else 0  # only sessions need it, and a link should be short
        claim = Token(viewer.user, viewer.admin, issued, int(now + seconds), nonce)
        return _signer(sign_in.secret, use).dumps(msgspec.to_builtins(claim))


def _signer(secret: bytes, use: Use) -> URLSafeSerializer:
    method = {"key_derivation": "hmac", "digest_method": hashlib.sha256}
    return URLSafeSerializer(secret, use, signer_kwargs=method)
