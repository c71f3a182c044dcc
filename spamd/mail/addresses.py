"""Display names and addresses, from a header value of an `Excerpt`."""

import re
from itertools import chain

_PIECE = re.compile(
    r"""
      "(?P<quoted>(?:[^"\\]|\\.)*+)"
    | \((?P<comment>(?:[^()\\]|\\.|\((?:[^()\\]|\\.)*+\))*+)\)
    | <(?P<angled>(?:"(?:[^"\\]|\\.)*+"(?=@)|[^<>])*+)>?
    | (?P<separator>[,;:])
    | (?P<word>(?:\[[^\[\]\s]*+\]|[^\s"(<,;:])++)
    """,
    re.X,
)
_ESCAPE = re.compile(r"\\(.)")
_COMMENT = re.compile(r"\([^()]*+\)")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]+")
_MAX_LENGTH = 2000


def first_address(text: str) -> str:
    """The first thing in any text that looks like an address, or nothing."""
    found = _ADDRESS.search(text) if "@" in text else None
    return found[0] if found else ""


def parse_addresses(value: str) -> list[tuple[str, str]]:
    """(display name, address) for each mailbox. Either may be empty; neither is case-folded."""
    mailboxes = []
    words: list[str] = []
    comment = bare = ""
    angled: str | None = None
    last_quoted: re.Match[str] | None = None
    for piece in chain(_PIECE.finditer(value, 0, _MAX_LENGTH), _PIECE.finditer(";")):
        kind = piece.lastgroup or ""
        text = piece[kind]
        if kind == "quoted":
            words.append(_ESCAPE.sub(r"\1", text))
            last_quoted = piece
        elif kind == "comment":
            comment = _ESCAPE.sub(r"\1", text)
        elif kind == "angled":
            if bare:  # "boss@example.com <other@example.net>" shows the first as a name
                words.append(bare)
                bare = ""
            text = (text if '"' in text else _COMMENT.sub("", text)).strip()
            angled = text.rpartition(":")[2] if text.startswith("@") else text  # a source route
        elif kind == "word":
            if text[0] == "@" and last_quoted and last_quoted.end() == piece.start():
                words.pop()
                text = last_quoted[0] + text
            if "@" in text and not bare and angled is None:
                bare = text
            else:
                words.append(text)
        elif bare or angled is not None:
            mailboxes.append(((" ".join(words) or comment).strip(), angled or bare))
            words, comment, bare, angled = [], "", "", None
        elif text == ":":  # a group's name
            words = []
        elif words and text == ",":
            words[-1] += ","  # "Desk, Help <help@example.com>" without its quotes
    if words:
        mailboxes.append((" ".join(words), ""))
    return mailboxes


def storable(text: str) -> str:
    """Addresses may carry bytes that are not UTF-8, which SQLite refuses."""
    return text.encode(errors="backslashreplace").decode()
