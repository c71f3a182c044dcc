"""Made-up mail of the kinds that public corpora lack, from files in a short form.

A message starts with a line `# FROM | SUBJECT | HEADER: VALUE`, and its text follows. With a link
written as `[text](address)`, it becomes HTML.
"""

import html
import re
from email.message import EmailMessage
from pathlib import Path

FOLDER = Path(__file__).with_name("mail")
SPAM_KIND = "scam"

_LINK = re.compile(r"\[([^\]]+)\]\(([^)]+)\)")


def read_kind(path: Path) -> list[bytes]:
    """The file's name is the kind."""
    entries = f"\n{path.read_text(encoding='utf-8')}".split("\n# ")[1:]
    return [_message(entry, number, path.stem) for number, entry in enumerate(entries)]


def _message(entry: str, number: int, kind: str) -> bytes:
    first, _, text = entry.partition("\n")
    sender, subject, *others = map(str.strip, first.split("|"))
    domain = sender.rpartition("@")[2].rstrip(">")
    headers = {
        "From": sender,
        "To": "anna@example.org",
        "Subject": subject,
        "Date": "Mon, 4 Jan 2027 10:00:00 +0000",
        "Message-ID": f"<{number}@{domain}>",
    }
    # Some of every kind go unsigned, so that a signature alone does not tell them apart.
    if number % (2 if kind == SPAM_KIND else 4):
        headers["DKIM-Signature"] = f"v=1; a=rsa-sha256; d={domain}; s=mail; b=AAAA"
    if kind == "newsletter":
        headers["List-Unsubscribe"] = f"<https://{domain}/unsubscribe>"
    message = EmailMessage()
    for name, value in (headers | dict(other.split(": ", 1) for other in others)).items():
        message[name] = value
    if _LINK.search(text):
        message.set_content(_LINK.sub(r'<a href="\2">\1</a>', html.escape(text)), subtype="html")
    else:
        message.set_content(text)
    return message.as_bytes()
