"""Bytes to text, under a charset that the sender chose.

Only labels that mail readers know are obeyed. Python's other codecs may raise, run slowly or give
lone surrogates.
"""

import re
from functools import lru_cache

import webencodings

# Labels that mail declares, and that the web's list lacks or refuses to decode.
_MAIL_CODECS = {
    "ansi": "cp1252",
    "chinesebig5": "big5hkscs",
    "cp850": "cp850",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "big5hkscs",
    "gb2312_charset": "gb18030",
    "hz-gb-2312": "hz",
    "ibm437": "cp437",
    "ibm850": "cp850",
    "iso-2022-jp-2": "iso2022_jp_2",
    "iso-2022-kr": "iso2022_kr",
    "latin-1": "cp1252",
    "unicode-1-1-utf-7": "utf-7",
    "utf-7": "utf-7",
}
# Senders name the standard and write in its vendor's superset.
_SUPERSETS = {
    "big5": "big5hkscs",
    "euc_kr": "cp949",
    "gbk": "gb18030",
    "iso2022_jp": "iso2022_jp_ext",
    "shift_jis": "cp932",
}
_SURROGATE = re.compile("[\ud800-\udfff]")


@lru_cache(maxsize=256)
def find_codec(label: str) -> str | None:
    """Python's name for a lower-case charset label, if it is one that we obey."""
    if label in _MAIL_CODECS:
        return _MAIL_CODECS[label]
    if label == "utf-16":
        return label  # reads the byte order mark
    known = webencodings.lookup(label)
    if known is None or known.name in ("replacement", "x-user-defined"):
        return None
    name: str = known.codec_info.name
    return _SUPERSETS.get(name, name)


def decode_text(data: bytes, label: str = "") -> str:
    codec = find_codec(label) or "cp1252"
    if codec == "cp1252":
        # "us-ascii", "iso-8859-1" and no label at all are what careless senders put on UTF-8.
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass
    try:
        text = data.decode(codec, "replace")
    except RuntimeError:  # the ISO 2022 codecs, on an escape that they only half support
        return data.decode("cp1252", "replace")
    return _SURROGATE.sub("\ufffd", text) if codec == "utf-7" else text
