"""Links that are wrapped by a redirector or a security gateway, and carry their target.

Only known hosts are believed: any site can put an innocent address into its own links.
"""

import re
from urllib.parse import unquote

_LAYERS = 4
_GOOGLE = r"(?:www\.|maps\.)?google\.(?:com?\.)?[a-z]{2,3}"
# Each host and path, with the parameter that holds the target.
_PARAMETERS = {
    r"[\w.-]+\.safelinks\.protection\.(?:outlook\.com|office365\.us)/": "url",
    rf"{_GOOGLE}/url": "q|url",
    r"(?:www\.)?youtube\.com/redirect": "q",
    r"(?:l|lm|www)\.(?:facebook|instagram|messenger)\.com/(?:l\.php)?": "u",
    r"(?:www\.)?linkedin\.com/(?:redir/redirect|safety/go)": "url",
    r"linkprotect\.cudasvc\.com/url": "a",
    r"[\w.-]+\.trendmicro\.com(?::443)?/wis/clicktime/v1/query": "url",
    r"(?:deref-(?:gmx|web|mail)\.\w+|3c\.(?:gmx\.net|web\.de))/mail/client/": "redirectUrl",
    r"(?:away\.)?vk\.com/away": "to",
}
_ENCODED = [
    rf"{site}[^?#]*+\?(?:[^&#]*+&)*?(?:{name})=([^&#]+)" for site, name in _PARAMETERS.items()
]
_WRAPPED = re.compile(
    "|".join(
        [
            *_ENCODED,
            r"secure-web\.cisco\.com/[^/]++/(.+)",
            rf"(?:{_GOOGLE}/amp|[\w-]+\.cdn\.ampproject\.org/[cv])/(?:s/)?(?P<bare>.+)",
            r"urldefense\.(?:proofpoint\.)?com/v[12]/url\?(?:[^&]*+&)*?u=(?P<dashed>[^&]+)",
            r"urldefense\.(?:com|us)/v3/__(.+?)__;",
        ]
    ),
    re.I,
)
_WEB = re.compile(r"https?://", re.I)
_ONE_SLASH = re.compile(r"^(https?:)/*", re.I)


def unwrap(url: str) -> str:
    for _ in range(_LAYERS):
        rest = url[8:].lower()
        scheme = _WEB.match(url) if "http" in rest or "amp" in rest else None
        if not (found := scheme and _WRAPPED.match(url, scheme.end())):
            break
        target = found[found.lastindex or 0]
        if found["dashed"]:
            target = target.replace("-", "%").replace("_", "/")
        target = _ONE_SLASH.sub(r"\1//", "".join(unquote(target).split()))
        if found["bare"] and not _WEB.match(target):
            target = f"https://{target}"
        if not _WEB.match(target):
            break
        url = target
    return url
