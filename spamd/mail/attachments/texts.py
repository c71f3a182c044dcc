"""Attached web pages, drawings in SVG, and calendar entries."""

import re

from spamd.mail.attachments.contents import Contents
from spamd.mail.attachments.files import MAX_TEXT
from spamd.mail.attachments.kinds import Feature
from spamd.mail.html.reader import Allowance, read_html
from spamd.mail.text import link_to

_FEATURES = {
    Feature.SCRIPT: re.compile(
        r"<script\b(?![^>]{0,100}json)|\bon(?:load|error|begin)\s{0,9}=|javascript:", re.I
    ),
    Feature.PASSWORD_FORM: re.compile(r"""\btype\s{0,9}=[\s"']{0,9}password""", re.I),
}
_SVG_TEXT_END = re.compile(r"</text>", re.I)
_REDIRECT = re.compile(
    r"""(?:\burl\s?=|location(?:\.href)?\s?=|location\.\w{1,9}\()[\s"']{0,3}(https?:[^\s"'<>]++)""",
    re.I,
)
_FOLD = re.compile(r"\r?\n[ \t]")
_SHOWN = re.compile(
    r'^(?:SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|ATTACH)(?:[^:"\n]|"[^"\n]*+")*+:(.*)',
    re.I | re.M,
)
_ESCAPE = re.compile(r"\\(.)")


def read_page(source: str) -> Contents:
    html = _SVG_TEXT_END.sub("</text><br>", source).replace("xlink:href", "href")
    page = read_html(html, MAX_TEXT, Allowance(), [])
    links = [link_to(one[1]) for one in [_REDIRECT.search(source)] if one]
    links += [link for link in page.links if not link.image]
    return Contents(
        page.text, links, [name for name, sign in _FEATURES.items() if sign.search(source)]
    )


def read_calendar(source: str) -> Contents:
    """The properties that a calendar shows of an entry (RFC 5545)."""
    text = "\n".join(_SHOWN.findall(_FOLD.sub("", source)))[: 4 * MAX_TEXT]
    text = _ESCAPE.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], text)
    return read_page(text) if "</" in text else Contents(text)
