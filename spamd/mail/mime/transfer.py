"""Undo transfer encodings, however broken the input."""

import re
from binascii import Error, a2b_base64, a2b_qp
from contextlib import suppress

from spamd.mail.lines import has_pair

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_FOOTER = re.compile(rb"\n\n(?=-|_|[^\s]{1,40} [^\s])|\n(?=-- ?\n|___|---)")
_PADDING = re.compile(rb"=+")
_MAX_PADDED_RUNS = 300
_MAX_REPAIRS = 50_000
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\n")


def decode_base64(data: bytes) -> bytes:
    """Ignores stray bytes, missing padding and padding in the middle."""
    letters = data.translate(None, _NOT_BASE64).rstrip(b"=")
    if b"=" not in letters:
        return _decode_run(letters)
    runs = _PADDING.split(letters, _MAX_PADDED_RUNS)
    runs[-1] = runs[-1].replace(b"=", b"")
    return b"".join(map(_decode_run, runs))


def _decode_run(letters: bytes) -> bytes:
    return a2b_base64((letters[:-1] if len(letters) % 4 == 1 else letters) + b"==")


def decode_body(data: bytes, encoding: str, flaws: list[str]) -> bytes:
    if encoding == "quoted-printable":
        if has_pair(data, *b"= ") or has_pair(data, *b"=\t"):
            data = _PADDED_SOFT_BREAK.sub(b"", data, _MAX_REPAIRS)
        return a2b_qp(data)
    if encoding != "base64":
        return data
    with suppress(Error):
        return a2b_base64(data.replace(b"\n", b""), strict_mode=True)
    data = data.strip()
    if data.count(b" ", 0, 200) > 10 and b"  " not in data[:200]:
        flaws.append("not-base64")
        return data
    # Mailing lists append their footer without looking at the encoding.
    footer = _FOOTER.search(data)
    end = footer.start() if footer else len(data)
    letters = data[:end].translate(None, b" \t\n")
    if footer or len(letters) % 4 or letters.translate(None, _ALPHABET):
        flaws.append("bad-base64")
    return decode_base64(letters) + data[end:]
