"""What a message holds, where that is unusual for the way that it came."""

from spamd.checks.summary import Destination, Summary

_NEXT_TO_NO_TEXT = 40  # characters


def check(summary: Summary) -> list[str]:
    excerpt, signals = summary.excerpt, []
    if summary.threaded or not summary.author.domain:
        return []
    files = [part for part in excerpt.parts if part.filename and part.content_type != "text/plain"]
    if files and len(summary.own_text) < _NEXT_TO_NO_TEXT and not summary.named:
        signals.append("attachment-alone")
    if summary.discussion:
        if excerpt.markup and not excerpt.alternative:
            signals.append("list-post:html-only")
        if summary.destination is Destination.ELSEWHERE:
            signals.append("list-post:masked-links")
        if "reply-to" not in summary.headers and "@" not in summary.headers.get(
            "to", ""
        ) + summary.headers.get("cc", ""):
            signals.append("list-post:blind-copy")
    return signals
