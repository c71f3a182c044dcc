"""Gather a message's text, links and parts into its `Excerpt`."""

import re

from msgspec.structs import replace

from spamd.mail.attachments.files import AttachedFile, attached_file
from spamd.mail.excerpt import Excerpt, Link
from spamd.mail.headers import Field
from spamd.mail.html.reader import MAX_MARKUP, Allowance, read_html
from spamd.mail.mime.charsets import decode_text, is_charset
from spamd.mail.mime.transfer import decode_body
from spamd.mail.mime.tree import Node, Tree
from spamd.mail.text import MAX_LINKS, drop_ciphertext, find_links, tidy

MAX_TEXT = 12_000
MAX_ASIDE = 2000  # for hidden text, and for the plain twin
MAX_LISTED_PARTS = 40
DECODE_LIMIT = 2 << 20  # bytes of plain text in a message, and as many of HTML

# A container has a size only if it could not be opened, and then it is read as it stands.
_PLAIN_TYPES = ("text/plain", "text/enriched", "text/richtext", "multipart/", "message/rfc822")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_LOOKS_LIKE_HTML = re.compile(r"\s*+<(?:!doctype html|html|body)\b", re.I)


def read_body(fields: list[Field], body: bytes, excerpt: Excerpt) -> list[AttachedFile]:
    """Returns the attached files, which are yet to be opened."""
    shown, files = list[Node](), []
    for node in Tree(excerpt.flaws).walk(fields, body):
        part = node.part
        # Empty parts may not crowd a named attachment out of the list.
        if len(excerpt.parts) < MAX_LISTED_PARTS * (2 if part.filename else 1):
            excerpt.parts.append(part)
        inline = not node.attached or len(excerpt.parts) == 1
        inline &= part.content_type.startswith(_PLAIN_TYPES + _HTML_TYPES)
        if part.size and (part.filename or not inline):
            file = attached_file(node)
            inline &= file.attachment.kind == "txt" or bool(node.choice)
            files.append(replace(file, opened=False) if inline else file)
        if part.size and inline:
            shown.append(node)
    # Of alternatives, a reader is shown the last that is HTML.
    chosen = {
        node.choice[0]: node.choice[1]
        for node in shown
        if node.choice and node.part.content_type in _HTML_TYPES
    }
    reader = _Reader(excerpt)
    twins = []
    for node in shown:
        if node.choice and chosen.get(node.choice[0], node.choice[1]) != node.choice[1]:
            twins.append(node)
        else:
            reader.read_shown(node)
    for node in twins:
        reader.read_twin(node)
    return files


class _Reader:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._flaws = excerpt.flaws
        self._allowance = Allowance()
        self._bytes_left = {True: DECODE_LIMIT, False: DECODE_LIMIT}

    def read_shown(self, node: Node) -> None:
        excerpt = self._excerpt
        if len(excerpt.text) >= MAX_TEXT - 1:
            return
        text = self._decode(node, DECODE_LIMIT)
        links: list[Link] = []
        if node.part.content_type in _HTML_TYPES or (
            node.part.content_type != "text/plain" and _LOOKS_LIKE_HTML.match(text)
        ):
            page = read_html(text, MAX_TEXT - len(excerpt.text), self._allowance, self._flaws)
            text, links = page.text, page.links
            excerpt.hidden = self._extend(excerpt.hidden, page.hidden, MAX_ASIDE)
            excerpt.markup = (excerpt.markup + page.markup)[:MAX_MARKUP]
        before = len(excerpt.text)
        excerpt.text = self._extend(excerpt.text, drop_ciphertext(text, self._flaws), MAX_TEXT)
        self._add_links(links, excerpt.text[before:])

    def read_twin(self, node: Node) -> None:
        excerpt = self._excerpt
        if len(excerpt.alternative) >= MAX_ASIDE - 1:
            return
        text = self._decode(node, 4 * MAX_ASIDE)
        if node.part.content_type in _HTML_TYPES:
            text = read_html(text, MAX_ASIDE, self._allowance, self._flaws).text
        text = drop_ciphertext(text, self._flaws)
        excerpt.alternative = self._extend(excerpt.alternative, text, MAX_ASIDE)

    def _decode(self, node: Node, limit: int) -> str:
        part = node.part
        is_html = part.content_type in _HTML_TYPES
        size = min(node.end - node.start, self._bytes_left[is_html])
        if size < node.end - node.start:
            self._flaws.append("overlong-text")
        if min(size, limit) < node.end - node.start:
            size = min(size, limit)
            # Whole lines if they are short, so as not to break an encoding.
            last_line = node.data.rfind(b"\n", node.start + max(size - 80, 0), node.start + size)
            size = size if last_line < 0 else last_line - node.start
        self._bytes_left[is_html] -= size
        data = decode_body(node.data[node.start : node.start + size], part.encoding, self._flaws)
        if part.encoding != "base64":
            data = data.removeprefix(b"\n")
        if part.charset and not is_charset(part.charset):
            self._flaws.append("unknown-charset")
        if is_html and len(self._excerpt.parts) > 10:  # entities are the dearest bytes to read
            self._bytes_left[True] = max(self._bytes_left[True] - 20 * data.count(b"&"), 0)
        text = decode_text(data, part.charset)
        return text.replace("\r\n", "\n") if "\r" in text else text

    def _extend(self, earlier: str, text: str, limit: int) -> str:
        text = tidy(text, limit, self._flaws)
        return f"{earlier}\n{text}"[:limit].rstrip() if earlier and text else earlier or text

    def _add_links(self, anchors: list[Link], text: str) -> None:
        links = self._excerpt.links
        links += anchors
        if len(links) < MAX_LINKS and (written := find_links(text)):
            # An address that an anchor shows is not where it leads.
            taken = {link.target for link in anchors}
            shown = [link.shown for link in anchors if "." in link.shown[1:-1]]
            links += [
                link
                for link in written
                if link.target not in taken and not any(text in link.target for text in shown)
            ]
        del links[MAX_LINKS:]
