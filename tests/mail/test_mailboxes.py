import io
import os
import sys

import pytest

from spamd.errors import NoInputError
from spamd.mail.headers import READ_LIMIT
from spamd.mail.identity import identify
from spamd.mail.mailbox_files import Skipped
from spamd.mail.mailboxes import read_path

FROM_LINE = b"From s@a.test Fri Jan  1 00:00:00 2027\n"
NEW_YEAR = 1798761600


def mail(subject):
    return b"From: s@a.test\nSubject: %b\n\nFrom now on\n" % str(subject).encode()


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def outcomes(path):
    return [
        (os.path.relpath(item.source, path), item.cause if isinstance(item, Skipped) else "read")
        for item in read_path(str(path))
    ]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("opening", [b"", b"\xef\xbb\xbf", b"\n\n"])
def test_mbox_is_split_wherever_a_read_ends(tmp_path, line_end, opening):
    messages = [mail(number) for number in range(3000)]
    mbox = opening + b"\n".join(FROM_LINE + message for message in messages)
    lay_out(tmp_path, {"box": mbox.replace(b"\n", line_end)})
    found = list(read_path(str(tmp_path / "box")))
    assert [identify(item.message) for item in found] == list(map(identify, messages))
    assert {item.arrived for item in found} == {NEW_YEAR}
    assert found[1].source.endswith("box:2")


def test_huge_message_is_cut_and_the_next_still_found(tmp_path):
    huge = mail(1) + b"x" * (READ_LIMIT + 100_000) + b"\n"
    lay_out(tmp_path, {"box": FROM_LINE + huge + FROM_LINE + mail(2)})
    found = read_path(str(tmp_path / "box"))
    assert [item.message for item in found] == [huge[:READ_LIMIT], mail(2)]


def test_maildir_gives_only_its_own_mail(tmp_path):
    others = ["tmp/3", "dovecot.index", "dovecot-uidlist", "courierimapkeywords/x", ".Junk/cur/4"]
    names = [f"cur/{NEW_YEAR}.M1.host:2,S", "new/2", ".Papierkorb/cur/5", *others]
    lay_out(tmp_path, {name: b"3 V1" if "dovecot" in name else mail(name) for name in names})
    apart = "a separate mail folder: name it to read it, or use train --account"
    assert outcomes(tmp_path) == [
        (".Junk", apart),
        (".Papierkorb", apart),
        (names[0], "read"),
        ("new/2", "read"),
    ]
    assert [item.arrived for item in read_path(str(tmp_path / "cur"))] == [NEW_YEAR]
    assert outcomes(tmp_path / ".Junk") == [("cur/4", "read")]


def test_folder_names_a_cause_for_what_it_skips(tmp_path):
    files = {
        "1.": mail(1),
        "INBOX.Spam": FROM_LINE + mail(6),
        "Junk": FROM_LINE + mail(2),
        "Trash/3": mail(3),
        "cyrus.index": b"\0\0",
        "dovecot-question.eml": mail(5),
        "empty": b"",
        "more/subject-only": b"Subject: hello\n\ntext",
        "notes.txt": b"todo: buy milk\n",
        "old.gz": b"\x1f\x8b\x08",
        "spam-1.eml": FROM_LINE + mail(4),
    }
    lay_out(tmp_path, files)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "more" / "loop").symlink_to(tmp_path)
    aside = "a junk folder: name it to read it"
    assert outcomes(tmp_path) == [
        ("1.", "read"),
        ("INBOX.Spam", aside),
        ("Junk", aside),
        ("Trash", "a trash folder: name it to read it"),
        ("dovecot-question.eml", "read"),
        ("empty", "empty"),
        ("notes.txt", "not mail"),
        ("old.gz", "compressed, and damaged or cut short"),
        ("pipe", "not a regular file"),
        ("spam-1.eml", "read"),
        ("more/subject-only", "read"),
    ]


def test_named_file_needs_no_headers(tmp_path):
    lay_out(tmp_path, {"note": b"just words", "binary": b"\0\1\2", "dovecot-uidlist": b"3 V1"})
    assert outcomes(tmp_path / "note") == [(".", "read")]
    assert outcomes(tmp_path / "binary") == [(".", "not mail")]
    assert outcomes(tmp_path / "dovecot-uidlist") == [(".", "a mail server's own file")]


def test_file_saved_as_utf16(tmp_path):
    lay_out(tmp_path, {"saved.eml": mail(1).decode().encode("utf-16")})
    assert [item.message for item in read_path(str(tmp_path))] == [mail(1)]


def test_long_mbox_saved_as_utf16_is_read_to_its_end(tmp_path):
    messages = [mail(number) + "é\n".encode() * 500 for number in range(READ_LIMIT // 1000)]
    mbox = b"".join(FROM_LINE + message for message in messages)
    lay_out(tmp_path, {"box": mbox.decode().encode("utf-16")})
    assert [item.message for item in read_path(str(tmp_path / "box"))] == messages


def test_junk_folder_is_set_aside_whatever_its_line_ends(tmp_path):
    lay_out(tmp_path, {"Junk": (FROM_LINE + mail(1)).replace(b"\n", b"\r")})
    assert outcomes(tmp_path) == [("Junk", "a junk folder: name it to read it")]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_message_is_dated_by_its_hop_wherever_the_date_header_stands(tmp_path, line_end):
    message = b"To: a\nDate: 1 Jan 1999 00:00\nReceived: by mx;\n 1 Jan 2027 00:00 +0000\n\nx"
    lay_out(tmp_path, {"one.eml": message.replace(b"\n", line_end)})
    assert [item.arrived for item in read_path(str(tmp_path))] == [1798761600]


def test_standard_input_is_dated_by_its_newest_hop(monkeypatch):
    message = b"Received: by mx;\n Fri, 1 Jan 2027 01:00:00 +0100\nDate: 1 Jan 1999 00:00\n\nx"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(message)))
    [found] = read_path("-")
    assert (found.source, found.message, found.arrived) == ("-", message, NEW_YEAR)


@pytest.mark.parametrize("path", ["/no/such/mail", ""])
def test_missing_path(path):
    with pytest.raises(NoInputError, match="No such file"):
        read_path(path)
