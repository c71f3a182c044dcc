"""The links and images of one HTML page."""

from spamd.mail.excerpt import Link
from spamd.mail.html.tags import read_attributes, unescape, unescape_url
from spamd.mail.text import MAX_LINKS, MAX_WRAPPED, link_to

_MAX_SHOWN = 200
_CROWDED = MAX_LINKS * 2 // 3  # from here on, room is kept for links that a reader can follow
_WANTED = frozenset({"action", "alt", "href", "src"})


class Anchors:
    def __init__(self) -> None:
        self._links: list[Link] = []

    def add(self, attribute: str, attributes: str) -> Link | None:
        """The link that one of a tag's attributes gives. Its text is the caller's to add."""
        links = self._links
        if len(links) > _CROWDED and not links[-1].shown:
            links.pop()
        if len(links) >= MAX_LINKS:
            return None
        return self._add_target(read_attributes(attributes, _WANTED).get(attribute, ""))

    def add_image(self, attributes: str, anchor: Link | None) -> None:
        names_anchor = anchor is not None and not anchor.shown
        if len(self._links) >= _CROWDED and not names_anchor:
            return
        values = read_attributes(attributes, _WANTED)
        alt = values.get("alt", "").strip()[:_MAX_SHOWN]
        if anchor is not None and names_anchor:
            anchor.shown = alt + " "
        if len(self._links) < _CROWDED and (link := self._add_target(values.get("src", ""))):
            link.shown, link.image = alt, True

    def finish(self, most: int) -> list[Link]:
        """Targets are decoded only now, as a crowded page drops any number of them."""
        del self._links[most:]
        for link in self._links:
            # Browsers ignore line breaks and tabs in a URL.
            link.target = link_to("".join(unescape_url(link.target).split())).target
            if link.image and link.target.startswith("data:"):
                link.target = link.target.partition(",")[0]
            if link.shown:
                link.shown = " ".join(unescape(link.shown[:1000]).split())[:_MAX_SHOWN]
        return self._links

    def _add_target(self, target: str) -> Link | None:
        target = target.strip()
        if not target or target[0] == "#":
            return None
        self._links.append(link := Link(target[:MAX_WRAPPED]))
        return link
