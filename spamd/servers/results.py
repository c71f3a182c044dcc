"""A ruling in the words of headers, which every listener shares."""

import re
from collections.abc import Callable
from functools import lru_cache

from spamd.config import Listener, Settings
from spamd.mail.marks import Field, Marker
from spamd.model.verdict import TAG_POINTS, Ruling, Verdict

RESULT_HEADER = "X-Pyspamd-Result"

_UNTOUCHED = ("own", "sealed")
_MOST_STARS = 50  # as in SpamAssassin
_NO_WORD = re.compile(r"[^0-9A-Za-z-]")


def _spamassassin(ruling: Ruling) -> list[Field]:
    spam = ruling.verdict.is_spam
    word = "unscored" if ruling.unscored else "spam" if spam else ruling.verdict
    # Rules that look for "yes" anywhere in the status are common, so it holds no free text:
    # neither the ID nor a test called BAYES.
    status = (
        f"{'Yes' if spam else 'No'}, score={ruling.points:z.1f} required={TAG_POINTS:.1f} "
        f"tests=PYSPAMD_{word.upper()}"
    )
    return [
        *([("X-Spam-Flag", "YES")] if spam else []),
        ("X-Spam-Status", status),
        ("X-Spam-Level", "*" * int(min(ruling.points, _MOST_STARS))),
    ]


def _rspamd(ruling: Ruling) -> list[Field]:
    # Like rspamd, only on spam: many rules test whether the header exists.
    return [("X-Spam", "Yes")] if ruling.verdict.is_spam else []


def _bogofilter(ruling: Ruling) -> list[Field]:
    unsure = ruling.unscored or ruling.verdict is Verdict.UNSURE
    word = "Spam" if ruling.verdict.is_spam else "Unsure" if unsure else "Ham"
    return [("X-Bogosity", f"{word}, tests=bogofilter, spamicity={ruling.probability:.6f}")]


# For each form, what it writes and every name that it may write.
_FORMS: dict[str, tuple[Callable[[Ruling], list[Field]], tuple[str, ...]]] = {
    "spamassassin": (_spamassassin, ("x-spam-flag", "x-spam-status", "x-spam-level")),
    "rspamd": (_rspamd, ("x-spam",)),
    "bogofilter": (_bogofilter, ("x-bogosity",)),
}


class Marking:
    """What one listener adds to messages and takes out of them."""

    def __init__(self, forms: tuple[str, ...], subject_tag: str, *, removes: bool = True) -> None:
        self._forms = [_FORMS[form] for form in dict.fromkeys(forms)]
        self._subject_tag = " ".join(subject_tag.split())
        names = (name for _, names in self._forms for name in names)
        self.names = (*names, "x-pyspamd-") if removes else ()

    def fields(self, ruling: Ruling, id: str) -> list[Field]:
        """The headers that state a ruling, as names and 7-bit values."""
        if ruling.unscored in (*_UNTOUCHED, "opted-out"):
            return []
        if ruling.unscored:
            result = f"unscored; reason={_NO_WORD.sub('_', ruling.unscored)}"
        else:
            result = f"{ruling.verdict}; probability={ruling.probability:.4f}"
        result += f"; id={_NO_WORD.sub('_', id)}"
        fields = [field for write, _ in self._forms for field in write(ruling)]
        return [*fields, (RESULT_HEADER, result)]

    def subject_tag(self, ruling: Ruling) -> str:
        return self._subject_tag if ruling.verdict.is_spam else ""

    def forged(self, ruling: Ruling) -> tuple[str, ...]:
        """The lower-case names of the headers to remove. One that ends in "-" is a prefix."""
        return () if ruling.unscored in _UNTOUCHED else self.names

    def start(self, ruling: Ruling, id: str) -> Marker:
        """For a message that comes in pieces."""
        return Marker(self.fields(ruling, id), self.subject_tag(ruling), self.forged(ruling))

    def mark(self, message: bytes, ruling: Ruling, id: str) -> bytes:
        return self.start(ruling, id).feed(message, last=True)


_marking = lru_cache(maxsize=8)(Marking)  # the spamc listener asks for each message


def marking_for(settings: Settings, listener: Listener | None = None) -> Marking:
    if listener and listener.shadow:
        return _marking((), "", removes=False)
    return _marking(settings.headers, settings.subject_tag)
