"""Signed links and sessions. Each person's are signed with a key of their own.

One that gives an administrator's rights is signed with the administrator's key as well.
"""

import hashlib
import secrets
import time
from typing import Literal

import msgspec
from itsdangerous import BadData, URLSafeSerializer
from msgspec import Struct
from msgspec.structs import replace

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
    key: bytes = b""  # that signed it; known only once it has been checked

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
            if not (sign_in := self.find(claim.user)) or not (key := self._key(claim.viewer)):
                return None
            _signer(key, use).loads(token)
        except BadData, ValueError, RecursionError:
            return None
        ended = use == "session" and claim.issued < sign_in.signed_out
        return None if ended or claim.expires < time.time() else replace(claim, key=key)

    def sign_out(self, user: str) -> None:
        self.amend(Amendment(user, signed_out=time.time()))

    def revoke(self, user: str) -> bool:
        """False if they have never had a link or a session."""
        return bool(self.find(user)) and self.amend(Amendment(user, revoke=True))

    def amend(self, amendment: Amendment) -> bool:
        return amend_sign_in(self._settings, amendment)

    def _issue(self, use: Use, viewer: Viewer, seconds: float, nonce: str) -> str:
        while not (key := self._key(viewer)):
            for user in _signers(viewer):
                self.amend(Amendment(user))
        now = time.time()
        issued = now if nonce else 0  # only sessions need it, and a link should be short
        claim = Token(viewer.user, viewer.admin, issued, int(now + seconds), nonce)
        return _signer(key, use).dumps(msgspec.to_builtins(claim)[:-1])

    def _key(self, viewer: Viewer) -> bytes:
        """Empty if one of its parts is missing."""
        parts = list(map(self.find, _signers(viewer)))
        return b"".join(part.secret for part in parts if part) * all(parts)


def _signers(viewer: Viewer) -> list[str]:
    return [viewer.user] + [""] * bool(viewer.admin and viewer.user)


def _signer(secret: bytes, use: Use) -> URLSafeSerializer:
    method = {"key_derivation": "hmac", "digest_method": hashlib.sha256}
    return URLSafeSerializer(secret, use, signer_kwargs=method)
