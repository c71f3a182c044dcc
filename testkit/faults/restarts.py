"""Faults that a daemon meets as it starts, or that need other settings for a while."""

import os
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager

from spamd.store.files import DatabaseFiles
from testkit.faults.faults import full_disk, get_through
from testkit.letters import ham
from testkit.next_hop import NextHop
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

_BOTH = b"TO:<a@example.org>", b"TO:<b@example.org>"


@contextmanager
def _running_with(site, *listeners, **settings):
    daemon, before = site.daemon, dict(site.daemon.settings)
    daemon.reload(listeners=[*before["listeners"], *listeners], **settings)
    yield
    daemon.settings = before
    daemon.reload()


@contextmanager
def _as_the_writer(site):
    """With the daemon stopped, and the trainers kept waiting."""
    site.daemon.stop()
    lock = eventually((files := DatabaseFiles(site.database)).take_lock)
    yield files
    os.close(lock)


def stop_reading_the_log(site, seconds):
    daemon = site.daemon
    daemon.stop()
    command = [*daemon.program, "--config", daemon.config, "serve"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, pipesize=4096) as unread:
        try:
            site.send(40)  # their lines fill the pipe twice
            get_through(site)
        finally:
            unread.terminate()
            unread.communicate(timeout=60)
    daemon.start()


def start_on_a_full_disk(site, seconds):
    with ExitStack() as disk:
        with _as_the_writer(site) as files:
            disk.enter_context(full_disk(site))
        site.daemon.launch()
        get_through(site)
        assert files.model_file.exists()
    site.daemon.reload()


def change_the_tokens(site, seconds):
    """As a release does."""
    with _as_the_writer(site) as files:
        with closing(sqlite3.connect(site.database, timeout=60)) as db, db:
            db.execute("UPDATE site SET recipe = 'older'")
        with files.model_file.open("r+b") as file:
            file.write(b"older")
    seen = len(site.daemon.log)
    site.daemon.start()
    get_through(site)
    assert "verdict=unscored" not in site.daemon.log[seen:]


def refuse_one_recipient_on_a_full_disk(site, seconds):
    """From SMTP to LMTP. The other gets one copy, though the sender tries again."""
    with NextHop("lmtp") as hop:
        hop.script[b". RCPT " + _BOTH[1]] = b"552 5.2.2 Mailbox full"
        listener = {"address": f"127.0.0.1:{(port := free_port())}", "next_hop": hop.url}
        with _running_with(site, listener), full_disk(site):
            answers = []
            for recipients in (_BOTH, _BOTH, _BOTH[1:]):  # as a sender would try them
                with Talk(port) as talk:
                    talk.say(b"MAIL FROM:<%d@example.net>" % port)
                    for recipient in recipients:
                        talk.say(b"RCPT " + recipient)
                    talk.say(b"DATA")
                    answers.append(talk.end(ham(0))[:3])
    assert answers == [b"451", b"250", b"552"], answers
    assert sum(b"RCPT " + _BOTH[0] in copy.rcpts for copy in hop.messages) == 1


def fill_the_temporary_folder(site, seconds):
    """Under a message that is too large for memory, and of which two copies are wanted."""

    def answer():
        with Talk(port, hello=False) as talk:
            talk.say(b"LHLO client.example")
            return talk.send(ham(0) + (b"x" * 998 + b"\r\n") * 10_000, recipients=_BOTH)[:3]

    with NextHop("lmtp") as hop:
        address = f"127.0.0.1:{(port := free_port())}"
        listener = {"protocol": "lmtp", "address": address, "next_hop": hop.url}
        with _running_with(site, listener, workers=1, users={"opt_out": ["b@example.org"]}):
            assert answer() == b"250"  # by which the worker settles on its folder
            with full_disk(site):
                assert answer() == b"451"


def crowd_the_health_check(site, seconds):
    address = "127.0.0.1", free_port()
    with _running_with(site, web={"address": f"127.0.0.1:{address[1]}"}), ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(socket.create_connection(address))
        get_through(site)
        with socket.create_connection(address, 30) as asking:
            asking.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            assert asking.recv(99).startswith(b"HTTP/1.0 ")


def start_before_an_address_is_up(site, seconds):
    daemon, usual = site.daemon, site.daemon.settings["listeners"]
    absent = {"protocol": "spamc", "address": "192.0.2.1:783", "allowed_clients": ["127.0.0.1"]}
    daemon.stop()
    daemon.configure(listeners=[*usual, absent])
    daemon.start()
    get_through(site)
    daemon.reload(listeners=usual)


RESTARTS = (
    stop_reading_the_log,
    start_on_a_full_disk,
    change_the_tokens,
    refuse_one_recipient_on_a_full_disk,
    fill_the_temporary_folder,
    crowd_the_health_check,
    start_before_an_address_is_up,
)
