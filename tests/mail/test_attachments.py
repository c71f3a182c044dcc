import gzip
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import libarchive
import pytest
from PIL import Image

from spamd.mail.attachments import helpers
from spamd.mail.attachments.kinds import is_dangerous
from spamd.mail.identity import identify
from spamd.mail.read import read_excerpt, read_message
from testkit import files
from testkit.files import DISC, MAKERS, PROGRAM, SHORTCUT, carrying, tarred, zipped

TEXT = "Your café order, as agreed.\nSee https://shop.example/order today."
LINK = "https://pay.example/a?b=1&c=2"
SOURCES = {"app/main.c": b"int main;", "app/README.md": b"# App", "app/index.js": b"let a"}


def attachments(*attached):
    return read_excerpt(carrying(*attached)).attachments


def dangerous(*attached):
    return [one.name for one in attachments(*attached) if is_dangerous(one)]


def targets(name, data):
    return [link.target for link in read_excerpt(carrying((name, data))).links]


@pytest.mark.parametrize("kind", MAKERS)
def test_each_kind_is_known_by_its_bytes_and_read(kind):
    message = carrying(("photo.jpg", MAKERS[kind](TEXT), "image/jpeg"))
    identity, excerpt = read_message(message)
    [file] = excerpt.attachments
    assert (file.kind, file.features) == (kind, [])
    assert file.text.split()[-8:] == TEXT.split()
    assert [link.target for link in excerpt.links] == ["https://shop.example/order"]
    assert excerpt.text.startswith("Hello Anna") and "café" not in excerpt.text
    assert identity == identify(message)


@pytest.mark.parametrize(
    "data",
    [
        files.pdf("Open", LINK),
        files.docx("Open", LINK),
        files.doc(f'\x13 HYPERLINK "{LINK}" \x14Open\x15'),
        f"<html><script>location.href='{LINK}'</script>".encode(),
        f'<svg><a xlink:href="{LINK}"><text>Open</text></a></svg>'.encode(),
        zipped({"a.zip": zipped({"b.pdf": files.pdf("Open", LINK)})}),
        files.winmail("Hello", "b.pdf", files.pdf("Open", LINK)),
        *(files.picture(files.code(LINK), form) for form in ("PNG", "JPEG", "GIF", "WEBP", "BMP")),
        files.picture(files.code(LINK).rotate(90), "TIFF"),
        files.pdf("Scan this", image=files.code(LINK)),
        files.docx("Scan this", more={"word/media/1.png": files.picture(files.code(LINK))}),
    ],
    ids=lambda data: repr(data[:8]),
)
def test_links_behind_words_and_in_qr_codes(data):
    assert targets("file", data) == [LINK]


@pytest.mark.parametrize(
    "page",
    [b"[0 0 595 842] /Rotate 90", b"[190 290 900 900]", b"[0 0 595 842] /CropBox [99 99 340 440]"],
)
def test_a_qr_code_is_found_however_its_page_is_turned_or_cut(page):
    data = files.pdf("Scan this", image=files.code(LINK)).replace(b"[0 0 595 842]", page)
    assert targets("a.pdf", data) == [LINK]


def test_a_picture_off_the_page_does_not_cost_the_text():
    data = files.pdf(TEXT, image=files.code(LINK)).replace(b"[0 0 595 842]", b"[0 600 595 842]")
    [file] = attachments(("a.pdf", data))
    assert "as agreed" in file.text and not file.features


def test_a_table_gives_its_links_and_no_prose():
    [file] = attachments(("circuits.csv", f"Customer,Billing account\nA,{LINK}".encode()))
    assert (file.text, [link.target for link in file.links]) == ("", [LINK])


def test_a_qr_code_that_is_drawn_or_transparent():
    image = files.code(LINK, 1)
    dark = [
        (x, y)
        for x in range(image.width)
        for y in range(image.height)
        if not image.getpixel((x, y))
    ]
    squares = b"".join(b"%d %d 3 3 re " % (200 + 3 * x, 500 - 3 * y) for x, y in dark)
    assert targets("a.pdf", files.pdf("Scan", drawing=squares + b"f")) == [LINK]
    ink = Image.new("LA", files.code(LINK).size)
    ink.putalpha(files.code(LINK).point(lambda shade: 255 - shade))
    assert targets("a.png", files.picture(ink)) == [LINK]


@pytest.mark.parametrize(
    ("name", "data", "found"),
    [
        ("drawings.pdf.exe", PROGRAM, "drawings.pdf.exe"),
        ("drawings.pdf", PROGRAM, "drawings.pdf"),
        ("draw\u202efdp.SCR", b"x", "drawfdp.SCR"),
        ("run.vbs. ", b"MsgBox 1", "run.vbs."),
        ("scan.js", b"new ActiveXObject()", "scan.js"),
        ("a" * 300 + ".bat", b"del", "a" * 196 + ".bat"),
        ("note.txt", SHORTCUT, "note.txt"),
        ("note", b"[InternetShortcut]\r\nURL=file://host/a\r\n", "note"),
        ("order.dat", DISC, "order.dat"),
        ("a.doc", files.compound({}, bytes.fromhex("84100c0000000000c000000000000046")), "a.doc"),
        ("a.zip", zipped({"META-INF/MANIFEST.MF": b"", "A.class": b""}), "a.zip"),
        ("a.zip", zipped({"b.jpg": PROGRAM}), "a.zip/b.jpg"),
        ("a.zip", zipped({"b.exe": PROGRAM}, encrypted=True), "a.zip/b.exe"),
        ("a.zip", zipped({"b.lnk": SHORTCUT, "c": os.urandom(9000)})[:5000], "a.zip/b.lnk"),
        ("a.pdf", zipped({"b.tgz": tarred({"c.wsf": b"<job>"})}), "a.pdf/b.tgz/b/c.wsf"),
        ("a.exe.gz", gzip.compress(PROGRAM), "a.exe.gz/a.exe"),
        ("a.zip", zipped(SOURCES | {"scan.pdf.js": b"x"}), "a.zip/scan.pdf.js"),
        ("a.zip", zipped(SOURCES | {"setup.exe": PROGRAM}), "a.zip/setup.exe"),
        ("a.zip", files.docx("Hello", more={"b.exe": PROGRAM}), "a.zip/b.exe"),
        ("a.zip", zipped({f"{n}.x{n}": b"" for n in range(900)} | {"b.hta": b""}), "a.zip/b.hta"),
        ("winmail.dat", files.winmail("Hello", "b.exe", PROGRAM), "winmail.dat/b.exe"),
        ("a.eml", carrying(("b.pdf", PROGRAM)), "a.eml/b.pdf"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_dangerous_files_under_any_name_and_in_archives(name, data, found):
    assert dangerous((name, data)) == [found]


def test_a_7z_archive_is_opened(tmp_path):
    with libarchive.file_writer(str(path := tmp_path / "a.7z"), "7zip") as archive:
        archive.add_file_from_memory("b.jpg", len(PROGRAM), PROGRAM)
    assert dangerous(("a.7z", path.read_bytes())) == ["a.7z/b.jpg"]


def test_a_crowd_of_files_or_a_text_type_hides_none():
    crowd = [(f"{number}.txt", b"Hello") for number in range(200)]
    assert dangerous(*crowd, ("b.exe", PROGRAM)) == ["b.exe"]
    inline = carrying(("b.cmd", b"del *", "text/plain")).replace(b"attachment;", b"inline;")
    assert is_dangerous(read_excerpt(inline).attachments[0])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("0001-fix-run.bat.patch", b"From 1 Mon\nFrom: a\nDate: b\nSubject: c\n\n--- a/run.bat\n"),
        ("app.tar.gz", tarred(SOURCES | {"app/gradlew.bat": b"@echo", "app/run.sh": b"#!/bin/sh"})),
        ("app.zip", zipped(SOURCES)),
        ("signature.asc", b"-----BEGIN PGP SIGNATURE-----\n\nAAAA\n"),
        ("smime.p7s", b"\x30\x82\x01\0" + bytes(200)),
        ("example.com!example.org!1.xml.gz", gzip.compress(b"<?xml version='1.0'?><feedback/>")),
        ("Your order at example.com", b"Thank you."),
        ("MZ plans.txt", b"MZ is the code of Mozambique."),
        ("module.o", b"\x7fELF" + bytes(12) + b"\1\0" + bytes(100)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_honest_files_are_not_dangerous(name, data):
    assert attachments((name, data)) and not dangerous((name, data))


def test_a_file_that_hangs_its_helper_costs_only_its_own_evidence():
    slow = files.pdf("Slow", drawing=b"0 0 m 595 842 l 0 842 l 595 0 l b " * 2_000_000)
    packed = zipped({"slow.pdf": slow, "b.exe": PROGRAM})
    found = {one.name: one for one in attachments(("a.zip", packed), ("c.pdf", files.pdf(TEXT)))}
    assert "unread" in found["a.zip"].features and found["a.zip/b.exe"].kind == "exe"
    assert "café" in found["c.pdf"].text


def test_a_helper_that_died_or_stalls_is_replaced(monkeypatch):
    def read():
        return attachments(("a.pdf", files.pdf(TEXT)))[0].text

    assert read()
    os.kill(pid := helpers._pool.idle[-1]._pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert read()
    os.kill(helpers._pool.idle[-1]._pid, signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(helpers, "WAIT_SECONDS", 0.2)
        assert not read()
    assert read()


def test_files_that_come_together_wait_for_one_helper_unless_it_stalls(monkeypatch):
    def read(_):
        return attachments(("a.pdf", files.pdf(TEXT)))[0].text

    monkeypatch.setattr(helpers, "_pool", pool := helpers._Pool())
    monkeypatch.setattr(helpers, "_PATIENCE_SECONDS", 60)
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(read, range(9)))
        [first] = pool.idle
        os.kill(first._pid, signal.SIGSTOP)
        monkeypatch.setattr(helpers, "_PATIENCE_SECONDS", 0.05)
        finished = as_completed([threads.submit(read, one) for one in range(2)])
        assert next(finished).result()
        os.kill(first._pid, signal.SIGCONT)
        assert next(finished).result()
    assert len(pool.idle) == 2
    for helper in pool.idle:
        helper.stop()


@pytest.mark.parametrize(
    "attempt",
    [
        "socket.socket()",
        "open(os.devnull)",
        "bytearray(600 << 20)",
        "resource.setrlimit(resource.RLIMIT_NOFILE, (9, 9))",
    ],
)
def test_a_helper_has_no_network_no_files_and_bounded_memory(attempt):
    script = f"""from spamd.mail.attachments.helper_process import *
confine()
try: {attempt}
except OSError, MemoryError, ValueError: print("refused")"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"refused\n"


def test_mail_without_attachments_needs_no_helper(monkeypatch):
    monkeypatch.setattr(helpers._Pool, "open", lambda *_: pytest.fail("a helper was asked"))
    assert read_excerpt(Path("spamd/cli/samples/good.eml").read_bytes()).text
    assert attachments(("a.exe", PROGRAM), ("song.mp3", b"ID3\3\0\0"))
