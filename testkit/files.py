"""Files of many kinds, each made from a text, and messages that carry them."""

import io
import struct
import tarfile
import zipfile
import zlib
from email.message import EmailMessage
from html import escape

import zxingcpp
from PIL import Image

from testkit.post import written

PROGRAM = b"MZ" + bytes(58) + struct.pack("<I", 128) + bytes(64) + b"PE\0\0" + bytes(300)
SHORTCUT = b"L\0\0\0\1\x14\2\0" + bytes(100)
DISC = bytes(32769) + b"CD001" + bytes(2000)
NOTE = "Hello Anna,\n\nthe file that we spoke of is attached.\n\nBest wishes,\nMartin"


def carrying(
    *files, text=NOTE, sender="Martin Hale <martin@hale.example>", subject="File", number=0
):
    """Each file is a name and its bytes, and may have a content type after them."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, "anna@example.org", subject
    message["Date"] = "Mon, 4 Jan 2027 09:00:00 +0000"
    message["Message-ID"] = f"<{number}@hale.example>"
    message.set_content(text)
    for name, data, *label in files:
        kinds = (*label, "application/octet-stream")[0].split("/")
        message.add_attachment(data, *kinds, filename=name)
    message.set_boundary("boundary")
    return message.as_bytes().replace(b"\n", b"\r\n")


def zipped(files, encrypted=False):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        for entry in archive.infolist():
            entry.flag_bits |= encrypted
    return data.getvalue()


def tarred(files, compression="gz"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def code(link, scale=4):
    barcode = zxingcpp.create_barcode(link, zxingcpp.BarcodeFormat.QRCode)
    pixels = memoryview(barcode.to_image(scale=scale))
    return Image.frombytes("L", pixels.shape[::-1], pixels.tobytes())


def picture(image, form="PNG"):
    image.save(data := io.BytesIO(), form)
    return data.getvalue()


def pdf(text, link="", image=None, drawing=b"", pages=1):
    lines = (line.replace("(", r"\(").replace(")", r"\)") for line in text.splitlines())
    shown = "".join(f"({line}) Tj T* " for line in lines).encode("cp1252")
    content = b"BT /F 9 Tf 12 TL 30 800 Td %s ET %s" % (shown, drawing)
    page = b"/Contents 4 0 R /Resources << /Font << /F 5 0 R >> /XObject << /I 6 0 R >> >>"
    if link:
        action = b"/A << /S /URI /URI (%s) >>" % link.encode()
        page += b" /Annots [<< /Subtype /Link /Rect [0 0 99 99] %s >>]" % action
    if image:
        content += b" q 130 0 0 130 200 300 cm /I Do Q"
    image = image or Image.new("L", (1, 1))

    def stream(data, keys=b""):
        data = zlib.compress(data)
        return b"<< /Filter /FlateDecode /Length %d %s >>\nstream\n%s\nendstream" % (
            len(data),
            keys,
            data,
        )

    size = b"/Width %d /Height %d" % image.size
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (b"3 0 R " * pages, pages),
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] %s >>" % page,
        stream(content),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        stream(
            image.tobytes(), b"/Subtype /Image /ColorSpace /DeviceGray /BitsPerComponent 8 " + size
        ),
    ]
    data, table = b"%PDF-1.4\n%\0\xff\n", b"xref\n0 7\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, one)
    return b"%s%strailer << /Size 7 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF" % (
        data,
        table,
        len(data),
    )


def docx(text, link="", more=None):
    paragraphs = "".join(
        f"<w:p><w:r><w:t>{escape(one)}</w:t></w:r></w:p>" for one in text.splitlines()
    )
    relation = f'<Relationship Target="{escape(link)}" TargetMode="External"/>' if link else ""
    parts = {
        "[Content_Types].xml": '<Types xmlns="http://schemas.example/types"/>',
        "word/document.xml": f'<w:document xmlns:w="http://schemas.example/w">{paragraphs}</w:document>',
        "word/_rels/document.xml.rels": f"<Relationships>{relation}</Relationships>",
    }
    return zipped(parts | (more or {}))


def compound(streams, class_id=bytes(16)):
    """A compound file ([MS-CFB]) of up to three streams. Each is padded to fill whole sectors."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        links = struct.pack("<HBB3I", len(name), kind, 1, free, right, child)
        return (
            name.ljust(64, b"\0") + links + class_id + bytes(20) + struct.pack("<IQ", start, size)
        )

    table, body = [0xFFFFFFFD, end], b""
    entries = entry("Root Entry", 5, free, 1 if streams else free, end, 0)
    for number, (name, data) in enumerate(streams.items(), 1):
        right = number + 1 if number < len(streams) else free
        entries += entry(name, 2, right, free, len(table), 4096)
        table += [*range(len(table) + 1, len(table) + 8), end]
        body += data.ljust(4096, b"\0")
    header = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16) + struct.pack("<5H", 62, 3, 0xFFFE, 9, 6)
    header += bytes(10) + struct.pack("<9I", 1, 1, 0, 4096, end, 0, end, 0, 0)
    sectors = header, struct.pack(f"<{len(table)}I", *table)
    return b"".join(one.ljust(512, b"\xff") for one in sectors) + entries.ljust(512, b"\0") + body


def doc(text, more=None):
    pieces = struct.pack("<BI2IHIH", 2, 16, 0, len(text), 0, 1024, 0)
    document = bytes(1024) + text.replace("\n", "\r").encode("utf-16-le")
    return compound({"WordDocument": document, "0Table": pieces} | (more or {}))


def rtf(text):
    return rb"{\rtf1\ansi %s}" % text.replace("\n", r"\par ").encode("cp1252")


def html(text):
    return f"<html><body><p>{escape(text)}</p></body></html>".encode()


def svg(text):
    lines = "".join(f'<text x="1">{escape(line)}</text>' for line in text.splitlines())
    return f'<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg">{lines}</svg>'.encode()


def calendar(text):
    line = "DESCRIPTION;LANGUAGE=en:" + text.replace(",", r"\,").replace("\n", r"\n")
    folded = "\r\n ".join(line[start : start + 70] for start in range(0, len(line), 70))
    return f"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\n{folded}\r\nEND:VEVENT\r\nEND:VCALENDAR".encode()


def winmail(text, name="", content=b""):
    def attribute(level, kind, data):
        return (
            struct.pack("<BII", level, kind, len(data))
            + data
            + struct.pack("<H", sum(data) % 65536)
        )

    data = struct.pack("<IH", 0x223E9F78, 1) + attribute(1, 0x00089006, struct.pack("<I", 0x10000))
    data += attribute(1, 0x0002800C, text.encode("cp1252") + b"\0")
    if name:
        data += attribute(2, 0x00069002, bytes(14)) + attribute(
            2, 0x00018010, name.encode() + b"\0"
        )
        data += attribute(2, 0x0006800F, content)
    return data


MAKERS = {
    "pdf": pdf,
    "html": html,
    "svg": svg,
    "txt": str.encode,
    "docx": docx,
    "doc": doc,
    "rtf": rtf,
    "ics": calendar,
    "tnef": winmail,
    "eml": lambda text: written("a@example.net", "Note", text),
}
