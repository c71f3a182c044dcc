"""procmail, maildrop, fdm and getmail, each with its snippet, in a home of its own."""

import getpass
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from testkit import dovecot as dovecot_rig
from testkit.letters import ham, spam
from testkit.postfix import SNIPPETS
from testkit.spamc import FORGED, body, large

RECEIVED = (
    b"Received: from out.example.net (out.example.net [192.0.2.7])\r\n\tby mx (Postfix) with "
)
OUTSIDE, LOGGED_IN = RECEIVED + b"ESMTPS id 1\r\n", RECEIVED + b"ESMTPSA id 1\r\n"
CRON = b"Received: by mx (Postfix, from userid 0)\r\n\tid 1\r\n"


class Agent:
    """`deliver` returns the folders that gained a message, each with that message."""

    files_spam = True

    def __init__(self, home, daemon, request):
        if not shutil.which(self.program):
            pytest.skip(f"{self.program} is not installed")
        self.home, self._request = home, request
        for part in ("cur", "new", "tmp"):
            (home / "Maildir" / part).mkdir(parents=True)
        self.command = home / "pyspamd"  # agents clear the environment, so this names the site
        self.install(
            f"XDG_CACHE_HOME={home}/cache exec "
            + shlex.join([sys.executable, "-m", "spamd", "--config", str(daemon.config)])
            + ' "$@"'
        )
        self.rc = home / "rc"
        self.rc.touch(0o600)
        snippet = (SNIPPETS / self.snippet).read_text()
        self.rc.write_text(self.around(snippet.replace("/opt/pyspamd/bin", str(home))))

    def install(self, script):
        self.command.write_text(f"#!/bin/sh\n{script}\n")
        self.command.chmod(0o755)

    def call(self, *arguments, message=b""):
        environment = os.environ | {"HOME": str(self.home)}
        command = [self.program, *arguments]
        self.done = subprocess.run(command, input=message, env=environment, capture_output=True)

    def deliver(self, message):
        self.run(message)
        found = {}
        for path in self.home.glob("Maildir/**/new/*"):
            assert path.parent.parent.name not in found
            found[path.parent.parent.name] = path.read_bytes()
            path.unlink()
        return found


class Procmail(Agent):
    program, snippet = "procmail", "procmailrc"

    def around(self, snippet):
        return f"HOME={self.home}\nDEFAULT=$HOME/Maildir/\n{snippet}"

    def run(self, message):
        self.call("-m", self.rc, message=message.replace(b"\r\n", b"\n"))


class Maildrop(Agent):
    program, snippet = "maildrop", "maildroprc"

    def around(self, snippet):
        return f'HOME="{self.home}"\nDEFAULT="$HOME/Maildir/"\n{snippet}'

    def run(self, message):
        self.call(self.rc, message=message.replace(b"\r\n", b"\n"))


class Fetcher(Agent):
    @property
    def server(self):
        return self._request.getfixturevalue("provider")

    def run(self, message):
        with self.server.client("anna") as client:
            client.select_folder("INBOX")
            client.delete_messages(client.search())
            client.expunge()
            client.append("INBOX", message)
        self.fetch()


class Fdm(Fetcher):
    program, snippet = "fdm", "fdm.conf"

    def around(self, snippet):
        return (
            f'set lock-file "{self.home}/lock"\n'
            f'set default-user "{getpass.getuser()}"\nset command-user "{getpass.getuser()}"\n'
            f'account "a" imap server "127.0.0.1" port {self.server.imap_port} user "anna" '
            f'pass "{dovecot_rig.PASSWORD}" no-cram-md5\n'
            + snippet.replace("%h", str(self.home))
            + f'match all action maildir "{self.home}/Maildir"\n'
        )

    def fetch(self):
        self.call("-f", self.rc, "fetch")


class Getmail(Fetcher):
    program, snippet, files_spam = "getmail", "getmailrc", False

    def around(self, snippet):
        for path in (self.home / "Maildir").iterdir():  # getmail will not deliver as root
            path.chmod(0o777)
        return (
            "[retriever]\ntype = SimpleIMAPRetriever\nserver = 127.0.0.1\n"
            f"port = {self.server.imap_port}\nusername = anna\npassword = {dovecot_rig.PASSWORD}\n"
            f"[destination]\ntype = Maildir\npath = {self.home}/Maildir/\nuser = nobody\n"
            f"[options]\ndelete = true\n{snippet}allow_root_commands = true\n"
        )

    def fetch(self):
        self.call("--getmaildir", self.home, "--rcfile", self.rc)


@pytest.fixture(scope="module")
def provider():
    if not dovecot_rig.AVAILABLE:
        pytest.skip("needs root and Dovecot")
    with dovecot_rig.Dovecot(["anna"]) as dovecot:
        yield dovecot


@pytest.fixture(params=[Procmail, Maildrop, Fdm, Getmail], ids=lambda kind: kind.program)
def agent(request, site, daemon):
    yield request.param(site / "home", daemon, request)
    shutil.rmtree(site / "home")


def check(agent, message, verdict):
    folder = ".Junk" if verdict == "spam" and agent.files_spam else "Maildir"
    found = agent.deliver(message)
    assert list(found) == [folder], agent.done
    assert body(found[folder]) == body(message)
    assert (b"X-Spam-Flag: YES" in found[folder]) == (verdict == "spam")
    assert found[folder].count(b"X-Pyspamd-Result: ") == bool(verdict)
    assert not verdict or f"X-Pyspamd-Result: {verdict};".encode() in found[folder]


def test_ham_spam_and_30_mb(agent, daemon):
    seen = len(daemon.log)
    check(agent, OUTSIDE + FORGED + ham(), "ham")
    check(agent, OUTSIDE + spam(), "spam")
    check(agent, OUTSIDE + large(spam()), "spam")
    daemon.wait_for_log(r"(?s)(outcome=answered.*){3}", seen)


def test_only_our_own_mail_server_can_vouch_for_a_sender(agent):
    for received in (LOGGED_IN, CRON):
        check(agent, received + spam(), "spam" if isinstance(agent, Fetcher) else None)
        check(agent, OUTSIDE + received + spam(), "spam")


@pytest.mark.parametrize("agent", [Procmail, Maildrop], indirect=True)
def test_each_recipient_is_named_to_the_filter(agent, daemon):
    usual = agent.rc.read_text()
    for user in ("anna", "ben"):
        agent.rc.write_text(f'LOGNAME="{user}"\n{usual}')
        seen = len(daemon.log)
        check(agent, OUTSIDE + spam(), "spam")
        daemon.wait_for_log(f" to={user} ", seen)


def test_with_the_daemon_down_mail_is_still_scored(agent, down):
    check(agent, OUTSIDE + spam(), "spam")


def test_a_command_that_dies_halfway_loses_nothing(agent):
    agent.install("head -c 250; cat >/dev/null; exit 75")
    if isinstance(agent, Fetcher):
        assert not agent.deliver(ham())
        assert agent.server.messages("anna") == [ham()]
    else:
        check(agent, ham(), None)
