"""A decision in the words of headers."""

import re
from collections.abc import Callable

from msgspec import Struct

from spamd.decision import TAG_POINTS, Decision, Reason, Verdict
from spamd.marking.splicing import Field, Marker

RESULT_HEADER = "X-Pyspamd-Result"

FILING_HEADERS = "x-pyspamd-folder", "x-pyspamd-folder-", "x-pyspamd-keywords"
_WARNED_OF = Reason.DANGEROUS_FILE, Reason.VIRUS
_MOST_STARS = 50  # as in SpamAssassin
_NO_WORD = re.compile(r"[^0-9A-Za-z-]")


def _spamassassin(decision: Decision) -> list[Field]:
    spam = decision.tagged
    word = "unscored" if decision.unscored else decision.verdict
    # Rules that look for "yes" anywhere in the status are common, so it holds no free text:
    # neither the ID nor a test called BAYES.
    status = (
        f"{'Yes' if spam else 'No'}, score={decision.points:z.1f} required={TAG_POINTS:.1f} "
        f"tests=PYSPAMD_{word.upper()}"
    )
    return [
        *([("X-Spam-Flag", "YES")] if spam else []),
        ("X-Spam-Status", status),
        ("X-Spam-Level", "*" * int(min(decision.points, _MOST_STARS))),
    ]


def _rspamd(decision: Decision) -> list[Field]:
    # Like rspamd, only on spam: many rules test whether the header exists.
    return [("X-Spam", "Yes")] if decision.tagged else []


def _bogofilter(decision: Decision) -> list[Field]:
    unsure = decision.unscored or decision.verdict is Verdict.UNSURE
    word = "Spam" if decision.tagged else "Unsure" if unsure else "Ham"
    return [("X-Bogosity", f"{word}, tests=bogofilter, spamicity={decision.probability:.6f}")]


# For each form, what it writes and every name that it may write.
_FORMS: dict[str, tuple[Callable[[Decision], list[Field]], tuple[str, ...]]] = {
    "spamassassin": (_spamassassin, ("x-spam-flag", "x-spam-status", "x-spam-level")),
    "rspamd": (_rspamd, ("x-spam",)),
    "bogofilter": (_bogofilter, ("x-bogosity",)),
}


class Marks(Struct, gc=False):
    """What one copy of a message gains and loses."""

    fields: list[Field] = []  # with 7-bit values
    subject_tag: str = ""
    forged: tuple[str, ...] = ()  # lower-case names to remove; one that ends in "-" is a prefix

    def marker(self) -> Marker:
        """For a message that comes in pieces."""
        return Marker(self.fields, self.subject_tag, self.forged)

    def apply(self, message: bytes) -> bytes:
        return self.marker().feed(message, last=True)


class Marking:
    def __init__(self, forms: tuple[str, ...], subject_tag: str, *, removes: bool = True) -> None:
        self._forms = [_FORMS[form] for form in dict.fromkeys(forms)]
        self._subject_tag = " ".join(subject_tag.split())
        names = (name for _, names in self._forms for name in names)
        self.names = (*names, "x-pyspamd-") if removes else ()

    def marks(self, decision: Decision, id: str, scan: str = "") -> Marks:
        if decision.reason == Reason.SEALED:
            return Marks()
        if decision.reason == Reason.OWN:  # or one user could choose a folder for another
            return Marks(forged=FILING_HEADERS if self.names else ())
        if decision.reason == Reason.OPTED_OUT:
            return Marks(forged=self.names)
        if decision.unscored:
            result = f"unscored; reason={decision.unscored}"
        else:
            result = f"{decision.summary}; probability={decision.probability:.4f}"
        fields = [field for write, _ in self._forms for field in write(decision)]
        if decision.reason in _WARNED_OF:
            fields.append(("X-Pyspamd-Reason", decision.reason))
        if scan:
            fields.append(("X-Pyspamd-Virus-Scan", scan))
        fields.append((RESULT_HEADER, f"{result}; id={_NO_WORD.sub('_', id)}"))
        return Marks(fields, self._subject_tag if decision.tagged else "", self.names)


SHADOW_MARKING = Marking((), "", removes=False)
