"""The text, links and macros of office documents."""

import re
import struct
from io import BytesIO
from zipfile import ZipFile

from olefile import OleFileIO
from striprtf.striprtf import rtf_to_text

from spamd.mail.attachments.contents import Contents, Member
from spamd.mail.attachments.files import MAX_FILE_LINKS, MAX_TEXT
from spamd.mail.attachments.kinds import Feature
from spamd.mail.html.tags import unescape
from spamd.mail.text import link_to

_LARGEST_PART = 300_000
# The part that holds the text, for each kind.
_TEXT_PARTS = {
    "word/document.xml": "docx",
    "xl/sharedStrings.xml": "xlsx",
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsx",
    "ppt/slides/slide1.xml": "pptx",
    "content.xml": "odt",
}
_OWN_PART = re.compile(r"(?:\.(?:xml|rels|rdf|bin|vml|emf|wmf|odttf|fntdata)|^mimetype)$")
_MACROS = re.compile(r"vbaProject\.bin$|^xl/macrosheets/|^Basic/")
_PARAGRAPH_END = re.compile(r"</(?:\w+:[ph]|si)>|<\w+:(?:br|tab|s)\b[^<>]*+>")
_TAG = re.compile(r"<[^<>]*+>?")
_EXTERNAL = re.compile(r'(?:Target|xlink:href)="((?:https?|file):[^"]++)"')
_FIELD_LINK = re.compile(r'HYPERLINK\s+"([^"]++)"')
_INSTALLER = "000C108"  # how the class IDs of Windows installers, patches and transforms start
_MACRO_STORAGES = {"VBA", "_VBA_PROJECT_CUR", "Macros"}
_WORD_MARKS = re.compile(r"[\0-\x08\x0b-\x1f]")
_PIECE_TABLE = 0x1A2  # in the file information block of [MS-DOC]


def is_own_part(name: str) -> bool:
    return bool(_OWN_PART.search(name))


def read_package(archive: ZipFile, names: set[str]) -> Contents | None:
    """Office Open XML and OpenDocument. None for any other zip file."""
    part = next((one for one in _TEXT_PARTS if one in names), None)
    if not part or not names & {"[Content_Types].xml", "mimetype"}:
        return None

    def read(name: str) -> str:
        with archive.open(name) as file:
            return file.read(_LARGEST_PART).decode(errors="replace")

    xml = read(part) if part.endswith(".xml") else ""
    relations = sorted(one for one in names if one.endswith(".rels"))[:MAX_FILE_LINKS]
    targets = _EXTERNAL.findall("".join([xml, *map(read, relations)]))
    contents = _with_fields(unescape(_TAG.sub("", _PARAGRAPH_END.sub("\n", xml))))
    contents.links += [link_to(unescape(one)) for one in targets[:MAX_FILE_LINKS]]
    contents.features = [Feature.MACROS] * any(map(_MACROS.search, names))
    contents.kind = _TEXT_PARTS[part]
    return contents


def read_compound_file(data: bytes) -> Contents:
    """The documents of Office 97 to 2003, Outlook's saved messages, and Windows installers."""
    file = OleFileIO(BytesIO(data))
    if file.root.clsid.startswith(_INSTALLER):
        return Contents(kind="msi")
    paths = file.listdir(storages=True)

    def stream(name: str) -> bytes:
        return bytes(file.openstream(name).read()) if file.exists(name) else b""

    if document := stream("WordDocument"):
        contents = _with_fields(_word_text(document, stream(f"{document[11] >> 1 & 1}Table")))
        contents.kind = "doc"
    else:  # the properties of [MS-OXMSG]: the body, and each attachment's name and data
        contents = Contents(stream("__substg1.0_1000001F").decode("utf-16-le", "replace"))
        contents.members = [
            Member.of(
                stream(f"{path[0]}/__substg1.0_3707001F").decode("utf-16-le", "replace"),
                stream(f"{path[0]}/__substg1.0_37010102"),
            )
            for path in paths
            if len(path) == 1 and path[0].startswith("__attach_")
        ]
    contents.features = [Feature.MACROS] * any(_MACRO_STORAGES.intersection(one) for one in paths)
    contents.features += [Feature.ENCRYPTED] * file.exists("EncryptedPackage")
    return contents


def read_rtf(data: bytes) -> Contents:
    source = data[:_LARGEST_PART].decode("latin-1")
    return Contents(rtf_to_text(source, errors="replace"), _with_fields(source).links)


def _with_fields(text: str) -> Contents:
    links = [link_to(one) for one in _FIELD_LINK.findall(text)[:MAX_FILE_LINKS]]
    return Contents(_FIELD_LINK.sub("", text), links)


def _word_text(document: bytes, table: bytes) -> str:
    """The piece table says where each stretch of text lies, and how wide its characters are."""
    (place,), text = struct.unpack_from("<I", document, _PIECE_TABLE), ""
    while table[place] == 1:  # formatting comes first
        place += 3 + struct.unpack_from("<H", table, place + 1)[0]
    pieces = struct.unpack_from("<I", table, place + 1)[0] // 12
    starts = struct.unpack_from(f"<{pieces + 1}I", table, place + 5)
    for number in range(pieces):
        (at,) = struct.unpack_from("<I", table, place + 11 + 4 * pieces + 8 * number)
        size = min(starts[number + 1] - starts[number], 4 * MAX_TEXT - len(text))
        if at >> 30:
            text += document[(at := at % (1 << 30) // 2) : at + size].decode("cp1252", "replace")
        else:
            text += document[at : at + 2 * size].decode("utf-16-le", "replace")
    return _WORD_MARKS.sub("\n", text)
