"""A message's category in the words of headers, which categories.sieve files by."""

import re
from base64 import b64encode

from spamd.categories.user_model import Sorting
from spamd.marking.splicing import Field

LONGEST_NAME = 200  # bytes, of a folder

_PLAIN = re.compile(r"[\w/.&+-]+(?: [\w/.&+-]+)*", re.ASCII)


def category_fields(sorting: Sorting) -> list[Field]:
    fields = [("X-Pyspamd-Keywords", " ".join(sorting.keywords))] if sorting.keywords else []
    if guess := sorting.folder:
        name = guess.category
        fields.append(
            ("X-Pyspamd-Category", f"{_word(name)} ; probability={guess.probability:.2f}")
        )
        if guess.sure:
            fields.append(("X-Pyspamd-Folder", _word(name)))
        if guess.sure and "/" in name:  # a name from a file does not show the server's separator
            fields.append(("X-Pyspamd-Folder-Dotted", _word(name.replace("/", "."))))
    return fields


def filed_as(headers: bytes, folder: str) -> bool:
    """Whether we sent it to this folder, or gave it a keyword."""
    named = re.escape(_word(folder).encode())
    return bool(re.search(rb"(?m)^X-Pyspamd-(?:Keywords:|Folder[\w-]*: %s\r?$)" % named, headers))


def _word(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else f"=?utf-8?b?{b64encode(name.encode()).decode()}?="
