"""Attachments of the kinds that carry a login page or a program."""

from spamd.checks.summary import Summary

_ENDINGS = {
    "page": "htm html shtml xhtml",
    "program": "ace arj bat cab chm cmd exe hta img iso jar lnk lzh one pif r00 scr vbs wsf",
    "macros": "docm xlam xlsb xlsm",
    "archive": "7z rar",
}
_KINDS = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings.split()}


def check(summary: Summary) -> list[str]:
    names = [part.filename.lower() for part in summary.excerpt.parts if part.filename]
    if not names or summary.threaded:
        return []
    # Mailman and Exchange turn a message's own HTML into attachment.htm or ATT00001.htm.
    endings = {name.rpartition(".")[2] for name in names if not name.startswith(("att0", "attac"))}
    return sorted({f"attached:{_KINDS[ending]}" for ending in endings if ending in _KINDS})
