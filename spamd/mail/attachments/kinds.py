"""What a file is, by its first bytes, and whether a click on it would run it."""

import re
from enum import StrEnum
from hashlib import blake2b

from spamd.mail.excerpt import Attachment

HEAD = 36_000  # bytes: a disc image says what it is after 32 KB

PROGRAMS = frozenset(
    """
    apk appinstaller application appref-ms appx appxbundle chm cpl diagcab dll elf exe gadget jnlp
    macho msc msi msix msixbundle msp ocx one pif scr xll
    """.split()  # noqa: SIM905
)
SCRIPTS = frozenset("bat cmd command hta jar js jse ps1 reg sct vbe vbs wsc wsf wsh".split())  # noqa: SIM905
SHORTCUTS = frozenset(
    "desktop iqy library-ms lnk scf search-ms settingcontent-ms url website".split()  # noqa: SIM905
)
DISK_IMAGES = frozenset({"dmg", "img", "iso", "udf", "vhd", "vhdx"})
DANGEROUS = PROGRAMS | SCRIPTS | SHORTCUTS | DISK_IMAGES

ARCHIVES = frozenset({"zip", "7z", "rar", "cab", "lzh", "tar"})
COMPRESSED = frozenset({"gz", "bz2", "xz", "zst"})
IMAGES = frozenset({"png", "jpg", "gif", "bmp", "webp", "tif"})
CONTAINERS = ARCHIVES | COMPRESSED | {"eml", "tnef", "ole"}
OPENED = CONTAINERS | IMAGES | {"pdf", "rtf", "html", "svg", "ics", "txt"}


class Feature(StrEnum):
    MACROS = "macros"
    SCRIPT = "script"
    PASSWORD_FORM = "password-form"
    ENCRYPTED = "encrypted"
    AMONG_SOURCES = "among-sources"  # in an archive of a program's or a web page's source
    UNREAD = "unread"  # it is damaged, or past a limit


_SIGNATURES = {
    "exe": rb"MZ.{58,1100}?PE\0\0",
    "elf": rb"\x7fELF.{12}(?:[\x02\x03]\0|\0[\x02\x03])",  # and not an object file or a core dump
    "macho": rb"[\xce\xcf]\xfa\xed\xfe",
    "lnk": rb"L\0\0\0\x01\x14\x02\0",
    "chm": rb"ITSF\x03\0",
    "one": rb"\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d",
    "vhd": rb"conectix",
    "vhdx": rb"vhdxfile",
    "iso": rb".{32769}(?:CD001|BEA01)",
    "zip": rb"PK(?:\x03\x04|\x07\x08|00PK)",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "cab": rb"MSCF\0\0",
    "lzh": rb"..-lh[0-7d]-",
    "tar": rb".{257}ustar",
    "gz": rb"\x1f\x8b\x08",
    "bz2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1",
    "tnef": rb"\x78\x9f\x3e\x22",
    "png": rb"\x89PNG",
    "jpg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{4}\0{4}",
    "webp": rb"RIFF.{4}WEBP",
    "tif": rb"II\*\0|MM\0\*",
    "rtf": rb"\{\\rt",
    "pdf": rb"[^<]{0,1000}?%PDF-\d",
}
_TEXTS = {
    "url": rb"(?:\[[^\n]*\n(?:[^\[\n]*\n){0,9}){0,3}?\[internetshortcut\]",
    "ics": rb"begin:vcalendar",
    "svg": rb"(?:<[?!][^>]*>\s*)*<svg\b",
    "html": rb"(?:<[?!][^>]*>\s*)*<(?:html|head|body|script|meta|form|div|table|title|style|p|a)\b",
    "eml": rb"(?=(?:[^\n]+\n){0,300}?from:)"
    rb"(?:from [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*){3}",
    "asc": rb"-----begin ",
}
_SIGNATURE = re.compile(b"|".join(b"(%s)" % one for one in _SIGNATURES.values()), re.S)
_TEXT = re.compile(b"|".join(b"(%s)" % one for one in _TEXTS.values()), re.I)
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a]")
_TEXT_HEAD = 8000
_UTF_16 = b"\xff\xfe", b"\xfe\xff"
WEB_PAGES = frozenset({"htm", "html", "shtml", "xhtml", "svg"})
_UNSEEN = re.compile("[\0-\x1f\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")


def describe_file(name: str, head: bytes) -> Attachment:
    # Without the marks that make "fdp.exe" look like "exe.pdf".
    name, head = _UNSEEN.sub("", name), head[:HEAD]
    name = name if len(name) <= 200 else name[:150] + name[-50:]
    kind = _kind_of(head)
    if kind == "txt" and extension_of(name) in WEB_PAGES:  # a browser takes any text for a page
        kind = "html"
    return Attachment(name, kind, blake2b(head, digest_size=12).digest() if head else b"")


def extension_of(name: str) -> str:
    """As Windows takes it, which drops dots and spaces at the end."""
    _, dot, extension = name.rpartition("/")[2].rstrip(". \xa0").rpartition(".")
    return extension.lower() if dot else ""


def is_dangerous(file: Attachment, types: frozenset[str] = DANGEROUS) -> bool:
    if Feature.AMONG_SOURCES in file.features:
        types -= SCRIPTS | {"desktop"}
    return file.kind in types or extension_of(file.name) in types


def _kind_of(head: bytes) -> str:
    if found := _SIGNATURE.match(head):
        return list(_SIGNATURES)[(found.lastindex or 0) - 1]
    head = head[:_TEXT_HEAD]
    if head.startswith(_UTF_16):
        head = head.replace(b"\0", b"")
    if not head or _BINARY.search(head, 0, 1000):
        return ""
    found = _TEXT.match(head.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").replace(b"\r\n", b"\n"))
    return list(_TEXTS)[(found.lastindex or 0) - 1] if found else "txt"
