"""The parameters of Content-Type and Content-Disposition, RFC 2231's included."""

import re
from urllib.parse import unquote_to_bytes

from spamd.mail.mime.charsets import decode_text

_PARAMETER = re.compile(
    r"""[; ]([\w-]{1,20}+)(?:\*(\d{1,3}))?(\*?) *+= *+"""
    r"""(?:"((?:[^"\\]++|\\.)*+)"?|((?:[^; ]++| (?![\w*-]++=))*+))""",
    re.A,
)
_ESCAPE = re.compile(r'\\(["\\])')
_MAX_LENGTH = 4000


def parse_parameters(value: str) -> dict[str, str]:
    """Values stay as raw header text does: bytes, held as Latin-1. The first of a name wins."""
    parameters: dict[str, str] = {}
    if "=" not in value:
        return parameters
    extended: dict[str, dict[int, tuple[str, str]]] = {}
    for name, section, encoded, quoted, bare in _PARAMETER.findall(value, 0, _MAX_LENGTH):
        text = _ESCAPE.sub(r"\1", quoted) if "\\" in quoted else quoted or bare.rstrip(" ")
        if section or encoded:
            extended.setdefault(name.lower(), {}).setdefault(int(section or 0), (encoded, text))
        else:
            parameters.setdefault(name.lower(), text)
    for name, sections in extended.items():
        parameters[name] = _join_sections([sections[number] for number in sorted(sections)])
    return parameters


def _join_sections(sections: list[tuple[str, str]]) -> str:
    charset = ""
    encoded, first = sections[0]
    if encoded and first.count("'") >= 2:
        charset, _, first = first.split("'", 2)
        sections[0] = encoded, first
    data = b"".join(
        unquote_to_bytes(text.encode("latin-1")) if encoded else text.encode("latin-1")
        for encoded, text in sections
    )
    return decode_text(data, charset[:40].lower()).encode().decode("latin-1")
