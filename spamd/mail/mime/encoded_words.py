"""Header values as a reader sees them: RFC 2047 words and raw 8-bit text.

Values arrive as Latin-1, a character for each byte.
"""

import re
from binascii import a2b_qp
from itertools import groupby

from spamd.mail.mime.charsets import decode_text
from spamd.mail.mime.transfer import decode_base64

_WORD = re.compile(r"=\?([^?\s*]{1,40})(?:\*[\w-]{0,20})?\?([bqBQ])\?([^?]*+)\?=")
_ANY_WORD = r"=\?[^?\s]{1,60}\?[bqBQ]\?[^?]*+\?="
_RUN = re.compile(rf"{_ANY_WORD}(?:\s*+{_ANY_WORD})*+")
_ADDRESS_PIECE = re.compile(rf'"(?:[^"\\]|\\.)*+"?|\((?:[^()\\]|\\.)*+\)?|<[^<>]*+>|{_RUN.pattern}')
_SPECIAL = re.compile(r'[<>@,;:"()\\\[\]]')
_NEEDS_ESCAPE = {'"': re.compile(r'["\\]'), "(": re.compile(r"[()\\]")}


def decode_header(value: str, charset: str = "") -> str:
    """`charset` is the body's, which is the best guide to raw 8-bit text that is not UTF-8."""
    value = _decode_raw(value, charset)
    return _RUN.sub(_decode_run, value) if "=?" in value else value


def decode_address_header(value: str, charset: str = "") -> str:
    """Quotes what it decodes, so that an encoded word cannot pass for an address."""
    value = _decode_raw(value, charset)
    return _ADDRESS_PIECE.sub(_decode_address_piece, value) if "=?" in value else value


def _decode_raw(value: str, charset: str) -> str:
    if value.isascii():
        return decode_text(value.encode(), "iso-2022-jp") if "\x1b$" in value else value
    data = value.encode("latin-1")
    try:
        return data.decode()
    except UnicodeDecodeError:
        wide = charset.startswith(("utf", "unicode", "ucs"))
        # With a space after it, a last accented letter is not taken for UTF-8 that was cut short.
        return decode_text(data + b" ", "" if wide else charset).removesuffix(" ")


def _decode_run(run: re.Match[str]) -> str:
    # Neighbours are joined as bytes, because senders split a character between two words.
    texts = []
    for charset, words in groupby(_WORD.findall(run[0]), lambda word: word[0].lower()):
        data = [
            a2b_qp(text.encode(), header=True) if kind in "qQ" else decode_base64(text.encode())
            for _, kind, text in words
        ]
        texts.append(decode_text(b"".join(data), charset))
    return "".join(texts)


def _decode_address_piece(piece: re.Match[str]) -> str:
    opening = piece[0][0]
    if opening == "<":
        return piece[0]
    if opening == "=":
        name = _decode_run(piece)
        return '"' + _escape(name, '"') + '"' if _SPECIAL.search(name) else name
    return _RUN.sub(lambda run: _escape(_decode_run(run), opening), piece[0])


def _escape(text: str, opening: str) -> str:
    return _NEEDS_ESCAPE[opening].sub(r"\\\g<0>", text)
