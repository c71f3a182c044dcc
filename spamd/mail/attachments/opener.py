"""Opens one attached file, and the files inside it. Only the helper process may import this."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from spamd.mail.attachments import archives, images, messages, office, pdf, texts
from spamd.mail.attachments.contents import LARGEST_FILE, Contents
from spamd.mail.attachments.files import MAX_FILE_LINKS, MAX_TEXT, AttachedFile
from spamd.mail.attachments.kinds import (
    ARCHIVES,
    COMPRESSED,
    CONTAINERS,
    HEAD,
    IMAGES,
    OPENED,
    Feature,
    describe_file,
    extension_of,
)
from spamd.mail.excerpt import Attachment
from spamd.mail.mime.charsets import decode_text
from spamd.mail.mime.transfer import decode_body
from spamd.mail.text import drop_ciphertext, find_links, tidy

DEPTH = 2  # an archive in an archive
MOST_MEMBERS = 2000
_MOST_DOCUMENTS, _MOST_CONTAINERS = 5, 20  # that are opened inside one attached file
_LARGEST_TEXT = 1 << 20

_READERS: dict[str, Callable[[bytes], Contents]] = {
    "pdf": pdf.read_pdf,
    "ole": office.read_compound_file,
    "rtf": office.read_rtf,
    "eml": messages.read_mail,
    "tnef": messages.read_tnef,
    **dict.fromkeys(IMAGES, images.read_image),
    **dict.fromkeys(ARCHIVES, archives.read_archive),
    "zip": archives.read_zip,
}
_TEXT_READERS: dict[str, Callable[[str], Contents]] = {
    "html": texts.read_page,
    "svg": texts.read_page,
    "ics": texts.read_calendar,
    "txt": Contents,
}
_SOURCES = frozenset(
    """
    c cc cpp cs css go gradle h hpp html java json kt md php py rb rs rst sh swift toml ts xml yaml
    yml
    """.split()  # noqa: SIM905
)
_FEWEST_SOURCES = 2
_TABLES = frozenset({"csv", "tsv"})  # their column names and codes would be taken for prose
_POSING = re.compile(r"\.(?:pdf|docx?|xlsx?|jpe?g|png|txt)[\s_]*\.\w+$", re.I)


class Opener:
    def __init__(self) -> None:
        self._left = {False: _MOST_DOCUMENTS, True: _MOST_CONTAINERS}

    def open_attached(self, file: AttachedFile) -> Iterator[Attachment]:
        """A file may come twice, the second time with more."""
        data = decode_body(file.encoded, file.encoding, [])
        return self._open(file.attachment, data, 0, file.charset)

    def _open(
        self, file: Attachment, data: bytes, depth: int, charset: str = ""
    ) -> Iterator[Attachment]:
        try:
            contents = _read(file, data, charset)
            text = tidy(drop_ciphertext(contents.text[: 4 * MAX_TEXT], []), MAX_TEXT, [])
            text = text.encode(errors="replace").decode()
            links = {link.target: link for link in [*find_links(text), *contents.links]}
            if file.kind == "txt" and extension_of(file.name) in _TABLES:
                text = ""
            file = replace(
                file,
                kind=contents.kind or file.kind,
                features=file.features + contents.features,
                text=text,
                links=list(links.values())[:MAX_FILE_LINKS],
            )
            yield file
            # A compressed file is one with what it holds, as in "sources.tar.gz".
            yield from self._open_members(file, contents, depth + (file.kind not in COMPRESSED))
        except Exception:  # whatever a library raises on a damaged file
            yield replace(file, features=[*file.features, Feature.UNREAD])

    def _open_members(
        self, outer: Attachment, contents: Contents, depth: int
    ) -> Iterator[Attachment]:
        """All are listed before any is opened, which may be the end of this process."""
        listed, waiting = [], []
        for _, member in zip(range(MOST_MEMBERS), contents.members, strict=False):
            name = member.name.encode(errors="replace").decode()
            file = describe_file(f"{outer.name}/{name}", member.read(HEAD))
            file.features = member.features
            listed.append(file)
            yield file
            holds_more = file.kind in CONTAINERS
            if file.kind in OPENED and self._left[holds_more] and depth + holds_more <= DEPTH:
                self._left[holds_more] -= 1
                waiting.append((file, member.read(LARGEST_FILE)))
        if outer.kind in ARCHIVES and _are_sources(listed):
            waiting = [one for one in waiting if one[0].kind in CONTAINERS]
            for file in listed:
                if not _POSING.search(file.name):
                    file.features = [*file.features, Feature.AMONG_SOURCES]
                    yield file
        for file, data in sorted(waiting, key=lambda one: one[0].kind not in CONTAINERS):
            yield from self._open(file, data, depth)


def _read(file: Attachment, data: bytes, charset: str) -> Contents:
    if file.kind in COMPRESSED:
        return archives.read_compressed(data, file.kind, file.name)
    if file.kind in _TEXT_READERS:
        return _TEXT_READERS[file.kind](decode_text(data[:_LARGEST_TEXT], charset))
    return _READERS[file.kind](data)


def _are_sources(files: list[Attachment]) -> bool:
    return sum(extension_of(one.name) in _SOURCES for one in files) >= _FEWEST_SOURCES
