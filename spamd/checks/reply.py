"""Whether a message answers another, or only says so."""

import re

from spamd.checks.summary import Summary

_SAYS_REPLY = re.compile(r"(?:\[[^\]]{1,40}\] ?)*(?:re|aw|sv|回复|答复) ?[:：]", re.I)
_QUOTE = re.compile(r"\n(?:>|(?:From|Von|De|Van|Da|发件人) ?[:：]|-----)")
_SEARCHED = 3000


def check(summary: Summary) -> list[str]:
    if not _SAYS_REPLY.match(summary.headers.get("subject", "")):
        return ["new-thread-on-list"] if summary.discussion and not summary.threaded else []
    text = summary.excerpt.text
    quotes = text.startswith(">") or " wrote:" in text or _QUOTE.search(text, 0, _SEARCHED)
    if summary.threaded:
        return ["reply:quoting" if quotes else "reply:threaded"]
    # Without a record of its way, a copy may have lost its References too.
    return ["reply:false"] if summary.client and not quotes else []
