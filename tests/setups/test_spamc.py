"""Every verb through the real spamc, and the bytes that it cannot send."""

import json
import re
import socket
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing, suppress

import pytest

from spamd.policy.order import GTUBE
from testkit import spamc as rig
from testkit.letters import ham, result, spam, unmarked
from testkit.moves import saved_moves
from testkit.spamc import FORGED, large, spamc, spamc_daemon
from testkit.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(not rig.AVAILABLE, reason="spamc is not installed")
PORTS = {kind: free_port() for kind in ("allow_tell", "shadow", "submission")}
RIVALS = "SELECT rival FROM deliveries WHERE id = ?"
MOVE = b"VERSION\tscript\t4\t0\nenv_USER=anna\n-\n%s\nanna\n\n"


@pytest.fixture(scope="module")
def daemon(site):
    daemon = spamc_daemon(site)
    others = [
        {"protocol": "spamc", "address": f"127.0.0.1:{port}", kind: True}
        for kind, port in PORTS.items()
    ]
    daemon.configure(listeners=[daemon.listener, *others])
    with daemon:
        yield daemon


def on(kind):
    return "-p", str(PORTS[kind])


def exchange(port, request):
    with socket.create_connection(("127.0.0.1", port), 30) as sock:
        sock.sendall(request)
        with suppress(OSError):  # the answer may be complete already
            sock.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: sock.recv(65536), b""))


@pytest.mark.parametrize("options", [[], ["--headers"]], ids=["PROCESS", "HEADERS"])
def test_a_message_comes_back_marked_and_otherwise_as_it_was(daemon, options):
    good = spamc(daemon, FORGED + ham(), "-E", *options)
    assert (good.returncode, unmarked(good.stdout)) == (0, ham())
    junk = spamc(daemon, spam(), "-E", *options)
    assert (junk.returncode, unmarked(junk.stdout)) == (1, spam())
    assert junk.stdout.startswith(b"X-Spam-Flag: YES\r\n")


@pytest.mark.parametrize("options", [[], ["--headers"]], ids=["PROCESS", "HEADERS"])
def test_30_mb(daemon, options):
    marked = spamc(daemon, large(spam()), "-s", "40000000", *options).stdout
    assert result(marked)["verdict"] == "spam" and unmarked(marked) == large(spam())


def test_an_mbox_line_and_bare_line_feeds_stay(daemon):
    top, message = b"From a@example.net Mon Jan  4 09:00:00 2027\n", spam().replace(b"\r", b"")
    marked = spamc(daemon, top + message).stdout
    assert marked.startswith(top + b"X-Spam-Flag: YES\n") and marked.endswith(b"\n" + message)
    assert b"\r" not in marked


def test_check_gives_the_score_of_the_header_and_of_the_command(daemon):
    for message, status in ((ham(), 0), (spam(), 1)):
        checked, marked = spamc(daemon, message, "-c"), spamc(daemon, message).stdout
        points = re.search(rb"score=(\S+)", marked)[1]
        assert (checked.returncode, checked.stdout) == (status, points + b"/5.0\n")
        command = [sys.executable, "-m", "spamd", "--config", daemon.config, "check", "--json", "-"]
        line = subprocess.run(command, input=message, capture_output=True, check=True).stdout
        assert f"{json.loads(line)['probability']:.4f}" == result(marked)["probability"]


def test_symbols_reports_and_ping(daemon):
    assert spamc(daemon, spam(), "-y").stdout == b"PYSPAMD_SPAM"
    assert spamc(daemon, ham(), "-y").stdout == b"PYSPAMD_HAM"
    assert b"/5.0\nham; probability=" in spamc(daemon, ham(), "-R").stdout
    assert b"/5.0\nspam; probability=" in spamc(daemon, spam(), "-r").stdout
    assert spamc(daemon, ham(), "-r").stdout == b""
    assert spamc(daemon, b"", "-K", "-x").returncode == 0
    assert exchange(daemon.port, b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_gtube_is_spam(daemon):
    assert spamc(daemon, ham() + GTUBE.encode(), "-c").returncode == 1


def test_tell_learns_relabels_and_forgets(daemon):
    for label, news in [
        ("spam", True),
        ("spam", False),
        ("ham", True),
        ("forget", True),
        ("forget", False),
    ]:
        done = spamc(daemon, ham(77), "-L", label, *on("allow_tell"))
        assert done.returncode == 0
        assert (b"successfully" if news else b"already") in done.stdout


def test_each_recipient_has_a_verdict_of_their_own(daemon):
    spamc(daemon, spam(80), "-L", "ham", "-u", "anna@example.org", *on("allow_tell"))
    spamc(daemon, spam(80), "-L", "spam", "-u", "ben@example.org", *on("allow_tell"))
    for user, status in (("Anna@example.org", 0), ("ben@example.org", 1)):
        assert spamc(daemon, spam(80), "-c", "-u", user).returncode == status


def test_only_a_trusted_socket_teaches(daemon):
    for options in (["-L", "spam"], ["-C", "report"]):
        assert spamc(daemon, ham(78), "-x", *options).returncode != 0
    assert b" 77 Teaching needs allow_tell" in exchange(daemon.port, MOVE % b"spam" + ham(78))
    assert not saved_moves(daemon)
    assert b"already" in spamc(daemon, ham(78), "-L", "forget", *on("allow_tell")).stdout


def test_a_saved_move_that_is_damaged_holds_up_no_other(daemon):
    (folder := daemon.folder / "mail.db.moves").mkdir(exist_ok=True)
    (folder / "0.move").touch()
    assert exchange(PORTS["allow_tell"], MOVE % b"ham" + ham(79)) == b"+\n"
    eventually(lambda: not saved_moves(daemon), explain=lambda: daemon.log)
    assert "passed over" in daemon.log and "moved messages: 1 learned" in daemon.log


def test_in_shadow_mode_no_client_can_act_on_the_verdict(daemon):
    done = spamc(daemon, FORGED + spam(), "-E", *on("shadow"))
    assert done.returncode == 0
    assert re.fullmatch(rb"(X-Pyspamd-\w+: spam.*\n)+", done.stdout.removesuffix(FORGED + spam()))
    id = result(done.stdout)["id"]
    with closing(sqlite3.connect(daemon.folder / "mail.db")) as db:
        rivals = eventually(lambda: db.execute(RIVALS, [id]).fetchall())
    assert rivals == [("spam",)]


def test_submitted_mail_is_unmarked(daemon):
    done = spamc(daemon, spam(), "-E", *on("submission"))
    assert (done.returncode, done.stdout) == (0, spam())


def test_a_compressed_request(daemon):
    packed = zlib.compress(spam())
    top = b"CHECK SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n" % len(packed)
    assert b"\r\nSpam: True ; " in exchange(daemon.port, top + packed)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"EHLO client.example\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: 99\r\n\r\nshort", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nUser: " + b"a" * 20_000, 76),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\nnot zlib", 65),
        (b"TELL SPAMC/1.5\r\nSet: local\r\n\r\nSubject: a\r\n", 64),
        (b"TELL SPAMC/1.5\r\nSet: local\r\nRemove: local\r\n\r\nSubject: a\r\n", 64),
        (b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: ham\r\n\r\n", 65),
        (MOVE % b"eggs" + b"Subject: a\r\n", 64),
    ],
    ids=lambda value: str(value)[:45],
)
def test_a_bad_request_gets_one_line(daemon, sent, status):
    assert re.fullmatch(rb"SPAMD/1.0 %d [ -~]+\r\n" % status, exchange(PORTS["allow_tell"], sent))


def test_with_the_daemon_down_spamc_hands_the_message_back(daemon, down):
    done = spamc(daemon, spam())
    assert (done.returncode, done.stdout) == (0, spam())
    assert spamc(daemon, spam(), "-x").returncode == 69
