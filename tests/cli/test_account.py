"""`train` on mailboxes as people have them."""

import re
import shlex
from compression import bz2, gzip, lzma, zstd
from pathlib import Path

import pytest

from spamd.config import load_settings
from spamd.mail.identity import identify
from spamd.mail.mailbox_files import Found
from spamd.mail.mailboxes import read_path
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit.letters import ham, spam, wrapping
from testkit.post import written

FROM = b"From someone@example.net Mon Jan  4 09:00:00 2027\n"
ANNA = "anna@example.org"


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def maildir(path, messages, flags="S"):
    for number, message in enumerate(messages):
        save(f"{path}/cur/1798761600.{number}{flags}.host:2,{flags}", message)


def mbox(*messages):
    return b"".join(FROM + message + b"\n" for message in messages)


def labels(*messages, user=""):
    with Pipeline(load_settings(Path("site.yaml"))) as pipeline:
        return [pipeline.explain(message, user).label for message in messages]


def identities(path):
    return [
        identify(one.message) if isinstance(one, Found) else one.cause for one in read_path(path)
    ]


@pytest.mark.parametrize("layout", ["maildir", "thunderbird"])
def test_a_whole_account(pyspamd, layout):
    folders = {
        "INBOX": map(ham, range(10)),
        "Receipts": [ham(10)],
        "Lists/Choir": [ham(11)],
        "Courrier ind&AOk-sirable" if layout == "maildir" else "Courrier indésirable": map(
            spam, range(10)
        ),
        "Papierkorb": [ham(12)],
        "Papierkorb/Old": [ham(13)],
        "Drafts": [ham(14)],
        "Sent": [written(ANNA, "Hello", "Text")],
        "Shared/bob": [ham(15)],
        "Virtual/All": [spam(16)],
        "Rubbish": map(spam, range(20, 30)),
    }
    for name, messages in folders.items():
        if layout == "maildir":
            maildir("mail" if name == "INBOX" else f"mail/.{name.replace('/', '.')}", messages)
        else:
            save(f"mail/{name.replace('/', '.sbd/')}", mbox(*messages))
    said = pyspamd("train", "--user", ANNA, "--account", "mail").out
    assert "Read 10 spam, 12 ham." in said
    for line in (
        "Courrier indésirable: spam (10)",
        "Lists/Choir: good mail (1)",
        "Sent: sent mail, for its addressees (1)",
        "Papierkorb/Old: left out, as a trash folder",
        "Shared/bob: left out, as a shared folder",
        "Virtual/All: left out, as a view of other folders",
        "Rubbish: left out, as a folder that is mostly spam",
    ):
        assert f"  {line}\n" in said
    with Pipeline(load_settings(Path("site.yaml"))) as pipeline:
        assert (
            "correspondent:unknown"
            in pipeline.explain(written("office@example.org", "Hi", "Hi"), ANNA).facts.signals
        )


def test_deleted_copies_are_not_learned(pyspamd):
    maildir("Maildir", [ham(0)])
    maildir("Maildir", [spam(0)], "ST")
    maildir("Maildir/.Junk", [spam(0)])
    marks = b"X-Mozilla-Status: 0009\n", b"X-Mozilla-Status2: 00200000\n", b"X-Status: AD\n"
    save("Inbox", mbox(b"X-Mozilla-Status: 0001\n" + ham(1), *(mark + spam(1) for mark in marks)))
    said = pyspamd("train", "--spam", "Maildir/.Junk", "--ham", "Maildir", "Inbox").out
    assert "4 skipped, marked as deleted" in said
    assert labels(ham(0), ham(1), spam(0), spam(1)) == ["ham", "ham", "spam", None]


@pytest.mark.parametrize(
    "name", ["Junk2024", "Courrier indésirable", "Papierkorb", "old-spam.mbox.gz"]
)
def test_a_junk_or_trash_mbox_is_not_good_mail(pyspamd, name):
    save(f"mail/{name}", (gzip.compress if name.endswith(".gz") else bytes)(mbox(spam(0), spam(1))))
    save("mail/spam-12.eml", ham(0))
    assert "Read 1 ham." in pyspamd("train", "--ham", "mail").out


@pytest.mark.parametrize("flags", [("--spam", "a", "--ham", "b"), ("--ham", "b", "--spam", "a")])
def test_a_message_under_both_flags_gets_neither(pyspamd, flags):
    save("a", mbox(spam(0), spam(1)))
    save("b", mbox(ham(0), spam(1)))
    assert "1 skipped, among both the spam and the good mail" in pyspamd("train", *flags).out
    assert labels(spam(0), ham(0), spam(1)) == ["spam", "ham", None]


@pytest.mark.parametrize("words", [("--ham",), ("--account",), ("--user", ANNA, "--ham")])
def test_a_bulk_run_never_reverses_a_move(pyspamd, words):
    with Pipeline(load_settings(Path("site.yaml"))) as pipeline:
        pipeline.trainer.add_labels([LabelledMessage(ham(0), Label.SPAM, ANNA, Source.MOVE)])
    maildir("mail", [ham(0), ham(1)])
    assert "1 learned, 1 left as a person labelled them" in pyspamd("train", *words, "mail").out
    assert labels(ham(0), user=ANNA) == ["spam"]
    save("one.eml", ham(0))
    pyspamd("train", "--user", ANNA, "--ham", "one.eml")
    assert labels(ham(0), user=ANNA) == ["ham"]


@pytest.mark.parametrize(("flag", "of_spam"), [("--ham", None), ("--account", "spam")])
def test_a_takeout_is_read_by_its_labels(pyspamd, flag, of_spam):
    mail = {
        "Inbox,Opened,Starred": ham(0),
        "Archived,Receipts": ham(1),
        "Spam,Unread": spam(0),
        "Trash": ham(2),
    }
    headed = (
        f"X-GM-THRID: 1\nX-Gmail-Labels: {names}\n".encode() + one for names, one in mail.items()
    )
    save("Takeout/All mail Including Spam and Trash.mbox", mbox(*headed))
    pyspamd("train", flag, "Takeout")
    assert labels(*mail.values()) == ["ham", "ham", of_spam, None]


PATCH = ham(0) + b"\nFrom 1a2b3c Mon Sep 17 00:00:00 2001\nFrom: A <a@example.org>\n\nThe patch\n"
LENGTH = b"Content-Length: %d\n" % len(PATCH.partition(b"\r\n\r\n")[2])
MMDF = b"\1\1\1\1\n"


@pytest.mark.parametrize(
    ("name", "content", "messages"),
    [
        ("2027010410.mbox", mbox(ham(0), ham(1)), [ham(0), ham(1)]),
        ("dovecot-list", mbox(ham(0), ham(1)), [ham(0), ham(1)]),
        ("mmdf", MMDF + ham(0) + MMDF * 2 + FROM + ham(1) + MMDF, [ham(0), ham(1)]),
        ("mboxcl2", mbox(LENGTH + PATCH, ham(1)), [PATCH, ham(1)]),
        ("false-length", mbox(b"Content-Length: 400\n" + ham(0), ham(1)), [ham(0), ham(1)]),
        ("1.emlx", b"%-10d\n%s<?xml?><plist></plist>\n" % (len(ham(0)), ham(0)), [ham(0)]),
        ("a.mbox.gz", gzip.compress(mbox(ham(0), ham(1))), [ham(0), ham(1)]),
        *(
            ("cur/1798761600.1.host:2,S", kind.compress(ham(0)), [ham(0)])
            for kind in (bz2, gzip, lzma, zstd)
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_format_gives_the_same_messages(pyspamd, name, content, messages):
    save(f"box/{name}", content)
    assert identities("box") == identities(f"box/{name}") == list(map(identify, messages))


def test_what_cannot_be_read_says_what_to_do(pyspamd):
    save("box/storage/m.1", b"2 M1e C5f5e100\n\1\2N 000000")
    save("box/cut.gz", gzip.compress(mbox(ham(0), ham(1)))[:-30])
    damaged, dovecots = identities("box")
    assert "damaged or cut short" in damaged and "learn from it with imap-train" in dovecots


def test_only_the_users_own_forwards_are_unwrapped(pyspamd):
    outside = b"Received: from a.example (a.example [203.0.113.5]) by mx with ESMTP\r\n"
    bounce = b"Return-Path: <>\r\n" + wrapping(ham(0))
    maildir("reports", [wrapping(spam(0), spam(1)), outside + wrapping(ham(1)), bounce])
    pyspamd("train", "--user", ANNA, "--spam", "reports")
    assert labels(spam(0), spam(1), ham(0), ham(1), bounce, user=ANNA) == [
        "spam",
        "spam",
        None,
        None,
        "spam",
    ]


@pytest.mark.parametrize("user", [(), ("--user", ANNA)])
def test_the_audit_finds_misfiled_mail_and_its_command_mends_it(pyspamd, user):
    maildir("mail", [*map(ham, range(60)), spam(100), spam(101)])
    maildir("mail/.Junk", [*map(spam, range(60)), ham(100)])
    said = pyspamd("train", *user, "--account", "mail").out
    assert re.search(r"These 2 were learned as good mail.*, but look like spam:", said)
    assert re.search(r"This one was learned as spam.*, but looks good:", said)
    assert pyspamd("train", "--audit").out.strip() in said
    for command in re.findall(r"  pyspamd (train .*)", said):
        pyspamd(*shlex.split(command))
    pyspamd("train", *user, "--account", "mail")
    assert labels(spam(100), spam(101), ham(100), user=ANNA) == ["spam", "spam", "ham"]
    assert pyspamd("train", "--audit").out == "No label looks wrong.\n"
