"""Bytes to text, as a browser would read them under the sender's label."""

from functools import lru_cache

from w3lib.encoding import html_to_unicode, resolve_encoding

# Mail still uses these, which browsers have dropped.
_MAIL_ONLY = {"hz-gb-2312": "hz", "iso-2022-kr": "iso2022_kr"}
_MAIL_ONLY |= dict.fromkeys(("utf-7", "unicode-1-1-utf-7"), "utf-7")
_NO_LABEL = "us-ascii"  # what a mail program writes when it has not looked


@lru_cache(maxsize=256)
def is_charset(label: str) -> bool:
    return label in _MAIL_ONLY or resolve_encoding(label) is not None


def decode_text(data: bytes, label: str = "") -> str:
    """The label is in lower case. A byte order mark wins over it."""
    if label in _MAIL_ONLY:  # UTF-7 can spell lone surrogates, which nothing can store
        return data.decode(_MAIL_ONLY[label], "replace").encode(errors="replace").decode()
    return html_to_unicode(f"text/plain; charset={label * (label != _NO_LABEL)}", data)[1]
