"""Whether attachments can be opened, and scanned."""

import asyncio
import sys
import tarfile
from base64 import encodebytes
from io import BytesIO

from spamd import clamd
from spamd.config import Settings
from spamd.doctor.findings import Findings, ok, problem, warning
from spamd.mail.attachments.kinds import Feature
from spamd.mail.excerpt import Attachment, Excerpt
from spamd.mail.read import read_excerpt


def check_attachments(settings: Settings) -> Findings:
    if Feature.UNREAD in _opened(b"A note")[0].features:
        yield problem(
            "Attachments are not opened, because their helper process fails.",
            f"To see why: {sys.executable} -m spamd.mail.attachments.opener",
        )
    elif len(_opened(_archive())) < 2:
        yield warning("Of archives, only zip files are opened.", "apt install libarchive13")
    else:
        yield ok("Attachments and archives are opened.")
    if not settings.clamd:
        return
    if asyncio.run(clamd.scan(settings, b"A note", Excerpt())) is clamd.Scan.CLEAN:
        yield ok(f"clamd answers at {settings.clamd}.")
    else:
        yield problem(
            f"clamd does not answer at {settings.clamd}, so mail is delivered unscanned.",
            "systemctl start clamav-daemon, and check LocalSocket in /etc/clamav/clamd.conf.",
        )


def _opened(data: bytes) -> list[Attachment]:
    headers = b"Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n"
    return read_excerpt(headers + encodebytes(data)).attachments


def _archive() -> bytes:
    with tarfile.open(fileobj=(data := BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    return data.getvalue()
