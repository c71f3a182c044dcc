"""The files in an archive. Zip needs only Python; the other kinds need the system's libarchive."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import suppress
from functools import partial
from io import BufferedIOBase, BytesIO
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from spamd.mail.attachments import office
from spamd.mail.attachments.contents import Contents, Member
from spamd.mail.attachments.kinds import Feature

with suppress(OSError, AttributeError):  # without it, such an archive is unread; doctor says so
    import libarchive

_DECOMPRESSORS: dict[str, Callable[[BytesIO], BufferedIOBase]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": zstd.open,
}
_PACKAGES = {
    "AndroidManifest.xml": "apk",
    "AppxManifest.xml": "appx",
}


def read_zip(data: bytes) -> Contents:
    try:
        archive = ZipFile(BytesIO(data))
    except BadZipFile:  # its list of files is at the end, and we may have read only the start
        return read_archive(data)
    names, files = set(archive.namelist()), [one for one in archive.infolist() if not one.is_dir()]
    members = [
        Member(one.filename, partial(_read_zipped, archive, one), _locked(one.flag_bits & 1))
        for one in files
    ]
    if contents := office.read_package(archive, names):
        # Its own parts say nothing, but an archive may only pose as a document.
        contents.members = [one for one in members if not office.is_own_part(one.name)]
        return contents
    kinds = [kind for name, kind in _PACKAGES.items() if name in names]
    kinds += ["jar"] * ("META-INF/MANIFEST.MF" in names and any(".class" in one for one in names))
    return Contents(kind=kinds[0]) if kinds else Contents(members=members)


def read_archive(data: bytes) -> Contents:
    return Contents(members=_members(data))


def read_compressed(data: bytes, kind: str, name: str) -> Contents:
    def read(size: int) -> bytes:
        return _DECOMPRESSORS[kind](BytesIO(data)).read(size)

    return Contents(members=[Member(name.rpartition("/")[2].rpartition(".")[0], read)])


def _locked(encrypted: object) -> list[str]:
    return [Feature.ENCRYPTED] if encrypted else []


def _read_zipped(archive: ZipFile, entry: ZipInfo, size: int) -> bytes:
    with suppress(Exception), archive.open(entry) as file:  # its name still counts
        return file.read(size)
    return b""


def _members(data: bytes) -> Iterator[Member]:
    try:
        with libarchive.memory_reader(data) as archive:
            for entry in archive:
                if entry.isfile:
                    yield _member(entry)
    except libarchive.ArchiveError as error:
        if not _says_encrypted(error):
            raise
        yield Member("", lambda _: b"", _locked(True))  # even its names are


def _member(entry: Any) -> Member:
    blocks, data, features = entry.get_blocks(1 << 16), bytearray(), list[str]()

    def read(size: int) -> bytes:
        try:
            while len(data) < size and (block := next(blocks, b"")):
                data.extend(block)
        except libarchive.ArchiveError as error:
            features.extend(_locked(_says_encrypted(error)))
        return bytes(data[:size])

    name = entry.pathname or ""
    return Member(name if isinstance(name, str) else name.decode("latin-1"), read, features)


def _says_encrypted(error: Exception) -> bool:
    return any(word in str(error).lower() for word in ("encrypt", "passphrase"))
