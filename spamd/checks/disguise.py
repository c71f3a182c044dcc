"""Letters that are dressed up to catch the eye, or to get past filters."""

import re

from spamd.checks.summary import Summary

_FANCY = "\U0001d400-\U0001d7ff\U0001f130-\U0001f189\u24b6-\u24e9\u1d00-\u1d2b"
_INTRUDER = "\u0332\u034f\u0370-\u052f\u200b-\u200d\u2060\ufeff"  # Greek, Cyrillic or invisible
_DISGUISED = re.compile(f"[{_FANCY}{_INTRUDER}](?:(?<=[{_FANCY}])|(?<=[a-z].)(?=[a-z]))")
_I_FOR_L = re.compile(r"I(?<=[a-zBCFGPS]I)(?![mnt])[a-z]{2,}\b")
_SEVERAL = 4
_SHOUTED_LETTERS = 12


def check(summary: Summary) -> list[str]:
    if summary.threaded:
        return []
    subject, _, text = summary.opening.partition("\n")
    heading = f"{summary.headers.get('from', '')[:200].rpartition('<')[0]} {subject}"
    signals = []
    if not heading.isascii() and _DISGUISED.search(heading):
        signals.append("disguised-letters:heading")
    if summary.named:
        return signals
    if not text.isascii() and len(_DISGUISED.findall(text)) >= _SEVERAL:
        signals.append("disguised-letters:text")
    if _I_FOR_L.search(heading):
        signals.append("disguised-letters:capital-i")
    if len(subject) >= _SHOUTED_LETTERS and subject.isupper() and subject.isascii():
        signals.append("subject-in-capitals")
    return signals
