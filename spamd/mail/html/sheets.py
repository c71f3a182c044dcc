"""A style sheet's rules, and the screens on which each holds."""

import re
from functools import lru_cache

from cython import ssize_t, uchar

from spamd.mail.html.looks import drop_comments, pixels
from spamd.mail.html.tags import as_bytes

Rule = tuple[str, str, int]  # its selectors, declarations and screens

DESKTOP, PHONE = 1, 2  # bits. Both are in light mode
EVERY_SCREEN = DESKTOP | PHONE

_MAX_QUERY = 300  # characters
_MAX_DECLARED = 1000  # characters of one rule
_MAX_SELECTORS = 30  # of one rule
_SIZES = {DESKTOP: {"width": 1024, "height": 768}, PHONE: {"width": 375, "height": 667}}
_FEATURE = re.compile(r"(min-|max-)?(?:device-)?(width|height)(:|[<>]=?)([\d.]+[a-z]*)")
_ANY_SCREEN = r"all|screen|color|prefers-color-scheme:light|.*min-.*(ratio|tion):[01]"
_TRUE_FEATURES = {
    DESKTOP: re.compile(rf"{_ANY_SCREEN}|orientation:landscape|hover(:hover)?|pointer:fine"),
    PHONE: re.compile(rf"{_ANY_SCREEN}|orientation:portrait|hover:none|pointer:coarse"),
}


def rules_of(sheet: str, media: str) -> list[Rule]:
    """`media` is the attribute of its tag."""
    sheet = drop_comments(sheet.lower().replace("<!--", "").replace("-->", "")) + "}"
    rules = []
    # The selectors, if any, and the screens of those that are open.
    blocks = [("", _screens_of(f"@media {media[:_MAX_QUERY].lower()}"))]
    quote: uchar = 0  # that is open
    start: ssize_t = 0  # just past the last brace
    prelude: str
    data: bytes = as_bytes(sheet)
    for place in range(len(data)):
        if quote or data[place] in b"\"'":
            quote = 0 if data[place] == quote or data[place] == ord("\n") else quote or data[place]
        if quote or data[place] not in b"{}":
            continue
        selectors, screens = blocks[-1]
        if data[place] == ord("{"):
            prelude = sheet[start:place]
            prelude = (prelude.rpartition(";")[2] if ";" in prelude else prelude).strip()
            if prelude.startswith("@"):
                blocks.append(("", screens & _screens_of(prelude[:_MAX_QUERY])))
            else:
                blocks.append((prelude, 0 if selectors else screens))
        elif len(blocks) > 1:
            blocks.pop()
            if selectors and screens:
                rules.append((selectors, sheet[start:place][:_MAX_DECLARED], screens))
        start = place + 1
    return rules


def split_selectors(selectors: str) -> list[str]:
    return [one.strip() for one in selectors.split(",", _MAX_SELECTORS)[:_MAX_SELECTORS]]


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
        return bool(_TRUE_FEATURES[screen].fullmatch(feature))
    actual, bound = _SIZES[screen][size[2]], pixels(size[4], 16.0)
    return actual >= bound if size[1] == "min-" or size[3][0] == ">" else actual <= bound
