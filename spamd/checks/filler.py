"""Text that is there for filters, and not for the reader."""

from spamd.checks.summary import Summary

_PREVIEW = 500  # characters; honest mail hides a line or two, for the list of messages
_SHORTEST_TWIN = 100
_SAMPLED_WORDS = 10


def check(summary: Summary) -> list[str]:
    excerpt, signals = summary.excerpt, []
    # Layouts for two sizes of screen hide one copy of the same words.
    if len(excerpt.hidden) > _PREVIEW and not _repeats(excerpt.hidden[200:], excerpt.text):
        signals.append("hidden-filler")
    twin = not summary.named and len(excerpt.alternative) > _SHORTEST_TWIN
    if twin and not _repeats(excerpt.alternative, excerpt.text):
        signals.append("plain-part-differs")
    return signals


def _repeats(aside: str, text: str) -> bool:
    words = [word for word in aside[:400].split() if len(word) > 3 and word.isalnum()]
    words = words[:_SAMPLED_WORDS]
    return 2 * sum([word in text for word in words]) >= len(words)
