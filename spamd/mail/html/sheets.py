"""A style sheet's rules, and the screens on which each holds."""

import re
from collections.abc import Iterator
from functools import lru_cache

from spamd.mail.html.styles import drop_comments, pixels

DESKTOP, PHONE = 1, 2  # bits. Both are in light mode
EVERY_SCREEN = DESKTOP | PHONE

_MAX_BRACES = 4000
_SIZES = {DESKTOP: {"width": 1024, "height": 768}, PHONE: {"width": 375, "height": 667}}
_BRACE = re.compile(r"([{}])")
_FEATURE = re.compile(r"(min-|max-)?(?:device-)?(width|height)(:|[<>]=?)([\d.]+[a-z]*)")
_TRUE_FEATURE = re.compile(r"all|screen|color|prefers-color-scheme:light|.*min-.*(ratio|tion):[01]")


def rules_of(sheet: str) -> Iterator[tuple[str, str, int, bool]]:
    """Each one's selectors, declarations and screens, and whether it stands inside an at-rule."""
    sheet = drop_comments(sheet.lower().replace("<!--", "").replace("-->", ""))
    pieces = _BRACE.split(sheet + "}", _MAX_BRACES)
    blocks = [("", EVERY_SCREEN)]  # the selectors, if any, and the screens of those that are open
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        selectors, screens = blocks[-1]
        if brace == "{":
            prelude = text.rpartition(";")[2].strip()
            if prelude.startswith("@"):
                blocks.append(("", screens & _screens_of(prelude[:300])))
            else:
                blocks.append((prelude, 0 if selectors else screens))
        elif len(blocks) > 1:
            blocks.pop()
            if selectors and screens:
                yield selectors, text, screens, len(blocks) > 1


@lru_cache(maxsize=512)
def _screens_of(prelude: str) -> int:
    if prelude.startswith(("@layer", "@supports")):
        return 0 if "not" in prelude.split() else EVERY_SCREEN
    if not prelude.startswith("@media"):
        return 0
    queries = prelude.removeprefix("@media").split(",")
    return sum(screen for screen in _SIZES if any(_holds(query, screen) for query in queries))


def _holds(query: str, screen: int) -> bool:
    query = query.strip().removeprefix("only ")
    features = re.split(r"\band\b", query.removeprefix("not "))
    holds = all(_has(re.sub(r"[\s()]", "", feature) or "all", screen) for feature in features)
    return holds != query.startswith("not ")


def _has(feature: str, screen: int) -> bool:
    if not (size := _FEATURE.fullmatch(feature)):
        return bool(_TRUE_FEATURE.fullmatch(feature))
    actual, bound = _SIZES[screen][size[2]], pixels(size[4], 16.0)
    return actual >= bound if size[1] == "min-" or size[3][0] == ">" else actual <= bound
