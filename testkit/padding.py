"""Spam with good words added after its text, as a spammer would send it."""

import base64
import email
import html
import quopri
import re
from email.errors import MissingHeaderBodySeparatorDefect
from email.message import Message
from email.policy import compat32

WORDS = 200

_AS_WRITTEN = compat32.clone(max_line_length=None)
_END_OF_HTML = re.compile(rb"</body|</html|\Z", re.I)


def can_pad(spam: bytes) -> bool:
    """Python's parser takes all that follows a malformed header for the body."""
    defects = email.message_from_bytes(spam).defects
    return not any(isinstance(one, MissingHeaderBodySeparatorDefect) for one in defects)


def pad(spam: bytes, words: str, hide: bool) -> bytes:
    """To hide the words in spam that has no HTML, its text is made into HTML."""
    message = email.message_from_bytes(spam, policy=_AS_WRITTEN)
    texts = [p for p in message.walk() if p.get_content_type() in ("text/plain", "text/html")]
    has_html = any(part.get_content_subtype() == "html" for part in texts)
    style = ' style="display:none"' if hide else ""
    markup = f"<div{style}>{html.escape(words)}</div>".encode("ascii", "xmlcharrefreplace")
    for part in texts:
        text = part.get_payload(decode=True)
        assert isinstance(text, bytes)
        if part.get_content_subtype() == "html":
            _put(part, _END_OF_HTML.sub(lambda end: markup + end[0], text, count=1))
        elif not hide:
            _put(part, text + b"\n\n" + words.encode("ascii", "ignore") + b"\n")
        elif not has_html:
            charset = part.get_content_charset()
            del part["Content-Type"]
            part["Content-Type"] = f"text/html; charset={charset}" if charset else "text/html"
            _put(part, b"<pre>%b</pre>%b" % (text.replace(b"<", b"&lt;"), markup))
    return message.as_bytes()


def _put(part: Message, text: bytes) -> None:
    """In the part's own transfer encoding: a new one would be a clue of its own."""
    match str(part["Content-Transfer-Encoding"]).strip().lower():
        case "base64":
            text = base64.encodebytes(text)
        case "quoted-printable":
            text = quopri.encodestring(text)
    part.set_payload(text.decode("ascii", "surrogateescape"))
