"""DKIM (RFC 6376) and ARC (RFC 8617), by dkimpy, on no more than it can read in linear time."""

import logging
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dkim

from spamd.auth.resolver import NoAnswerError, Resolver
from spamd.mail.domains import domain_of
from spamd.mail.facts import AuthResult
from spamd.mail.headers import READ_LIMIT, skip_preamble

MOST_SIGNATURES = 5  # and as many ARC sets

_HEADER_BYTES = 1 << 16
_BODY_LINES = 300_000
_KEY_BYTES = 1500  # an 8192-bit key; the sender chooses how long a longer one takes
_EXPONENT_BITS = 64  # likewise; real keys have 17
_COMPARISONS = 250_000  # dkimpy seeks each name that is signed among all the headers
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_SIGNATURE = re.compile(
    rb"^(dkim-signature|arc-seal|arc-message-signature):(.*+(?:\n[ \t].*+)*+)", re.I | re.M
)
_DOMAIN = re.compile(rb"(?:^|;)\s*+d\s*+=\s*+([!-:<-~]{1,253})")
_PADDING = re.compile(rb"\s{40}")
# dkimpy skips such a line, and adds what follows it to the header before.
_FOLDED_FROM_LINE = re.compile(rb"\nFrom .*+\n[ \t]")

_quiet = logging.Logger(__name__, logging.CRITICAL)  # dkimpy calls a bad signature an error


class _Signature(NamedTuple):
    place: int
    domain: str


class Signatures:
    """`checks` is "temperror" for each until `verify`, on another thread, has got to it."""

    def __init__(self, message: bytes, author_domain: str) -> None:
        self._message = message
        self._start = start = skip_preamble(message)
        end = _END_OF_HEADERS.search(message, start, start + _HEADER_BYTES)
        headers = message[start : end.end() if end else start + _HEADER_BYTES]
        found, lines = _SIGNATURE.findall(headers), headers.count(b"\n")
        self._padded = (
            any(_PADDING.search(one) or one.count(b":") * lines > _COMPARISONS for _, one in found)
            or _FOLDED_FROM_LINE.search(headers) is not None
            or (not end and len(message) > _HEADER_BYTES)
        )
        values = [value for name, value in found if name.lower() == b"dkim-signature"]
        signatures = [_Signature(place, _domain_in(value)) for place, value in enumerate(values)]
        # The author's first, so that others can neither crowd it out nor use up its time.
        signatures.sort(key=lambda one: domain_of(one.domain) != author_domain)
        self._signatures = signatures[:MOST_SIGNATURES]
        self._arc_headers = len(found) - len(values)
        self.checks = [AuthResult("dkim", "temperror", one.domain) for one in self._signatures]
        self.checks += [AuthResult("arc", "temperror")] * bool(self._arc_headers)

    def verify(self, resolver: Resolver, deadline: float) -> None:
        message = self._message
        if len(message) >= READ_LIMIT or message.count(b"\n") > _BODY_LINES:
            return  # its end may not be here
        fetch = partial(_fetch_key, resolver, deadline)
        tests = [partial(self._test_dkim, one.place, fetch) for one in self._signatures]
        for place, check in enumerate(self.checks):
            if time.monotonic() < deadline:
                test = tests[place] if check.method == "dkim" else partial(self._test_arc, fetch)
                result = "policy" if self._padded else _result_of(test)
                self.checks[place] = AuthResult(check.method, result, check.domain)

    def _test_dkim(self, place: int, fetch: Callable[..., bytes | None]) -> str:
        verifier = _Dkim(self._message[self._start :], _quiet)
        if not verifier.verify(place, fetch):
            return "fail"
        tags = verifier.signature_fields
        # Anyone may append to a body of which only the start is signed. SHA-1: RFC 8301.
        partly = b"l" in tags and int(tags[b"l"]) < verifier.canonical_length(tags)
        return "policy" if partly or tags[b"a"] == b"rsa-sha1" else "pass"

    def _test_arc(self, fetch: Callable[..., bytes | None]) -> str:
        if self._arc_headers > 2 * MOST_SIGNATURES:
            return "policy"
        status, *_ = _Arc(self._message[self._start :], _quiet).verify(fetch)
        return "pass" if status == dkim.CV_Pass else "fail"


class _Linear(dkim.DomainSigner):  # type: ignore[misc]
    """dkimpy is slow to relax a body, and takes quadratic time over a run of blanks."""

    body: bytes

    def verify_sig_process(self, tags: dict[bytes, bytes], *rest: Any) -> Any:
        if self.ktag == b"rsa" and self.pk["publicExponent"].bit_length() > _EXPONENT_BITS:
            raise dkim.KeyFormatError("the exponent is too large")
        whole, (tags, self.body) = self.body, self._relaxed(tags)
        try:
            return super().verify_sig_process(tags, *rest)
        finally:
            self.body = whole

    def canonical_length(self, tags: dict[bytes, bytes]) -> int:
        tags, body = self._relaxed(tags)
        return len(dkim.CanonicalizationPolicy.from_c_value(tags.get(b"c")).canonicalize_body(body))

    def _relaxed(self, tags: dict[bytes, bytes]) -> tuple[dict[bytes, bytes], bytes]:
        """The body in the form that the tags ask for, and tags that ask for no more work on it."""
        if not (form := tags.get(b"c", b"")).endswith(b"/relaxed"):
            return tags, self.body
        body = self.body.replace(b"\t", b" ")
        while b"  " in body:
            body = body.replace(b"  ", b" ")
        body = body.replace(b" \r\n", b"\r\n")
        if not body.strip(b"\r\n"):  # only here do the two forms still differ
            return tags, b""
        return tags | {b"c": form.removesuffix(b"relaxed") + b"simple"}, body


class _Dkim(_Linear, dkim.DKIM):  # type: ignore[misc]
    pass


class _Arc(_Linear, dkim.ARC):  # type: ignore[misc]
    pass


def _domain_in(signature: bytes) -> str:
    named = _DOMAIN.search(signature)
    return named[1].decode().lower() if named else ""


def _fetch_key(resolver: Resolver, deadline: float, name: bytes, **_: object) -> bytes | None:
    texts = resolver.texts(name.decode("ascii").lower().rstrip("."), deadline)
    return next((text for text in texts if b"p=" in text and len(text) <= _KEY_BYTES), None)


def _result_of(test: Callable[[], str]) -> str:
    try:
        return test()
    except NoAnswerError:
        return "temperror"
    except dkim.ValidationError:
        return "fail"
    except Exception:  # dkimpy lets through whatever a malformed header or key makes Python raise
        return "permerror"
