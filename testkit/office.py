"""A small company's mail: Postfix, the daemon and Dovecot, from the files that are shipped."""

import base64
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

from testkit import dovecot, moves
from testkit.daemon import Daemon
from testkit.next_hop import NextHop
from testkit.postfix import OUTSIDE, SNIPPETS, Postfix
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

ANNA, BEN, CLARA, POSTMASTER = USERS = [
    f"{name}@example.org" for name in ("anna", "ben", "clara", "postmaster")
]
_MAIN = """\
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{auth}
smtpd_authorized_xclient_hosts = 127.0.0.2
virtual_transport = lmtp:inet:127.0.0.1:{lmtp}
postscreen_greet_wait = 1s
postscreen_cache_map = internal:cache
myorigin = example.org
"""
_AUTH = "service auth {{\n  inet_listener logins {{\n    port = {}\n  }}\n}}\n"


def snippet(name, **ports):
    """Without TLS, which these tests' clients do not speak."""
    text = (SNIPPETS / f"postfix-{name}.cf").read_text().replace("auth_only=yes", "auth_only=no")
    for service, port in ports.items():
        text = re.sub(rf"(?m)^{service}(?= +inet)", f"127.0.0.1:{port}", text)
    return text


class Office(SimpleNamespace):
    def receive(self, message, *recipients):
        with Talk(self.postfix.port, OUTSIDE) as talk:
            talk.say(b"XCLIENT ADDR=203.0.113.9 NAME=mail.example.net")
            talk.say(b"EHLO mail.example.net")
            answer = talk.send(message, recipients=[f"TO:<{one}>".encode() for one in recipients])
        self.postfix.wait_until_empty()
        return answer

    def submit(self, message, login, *recipients):
        with Talk(self.submission, OUTSIDE) as talk:
            talk.say(b"AUTH PLAIN " + base64.b64encode(f"\0{login}\0{dovecot.PASSWORD}".encode()))
            paths = [f"TO:<{one}>".encode() for one in recipients]
            return talk.send(message, f"FROM:<{login}>".encode(), paths)

    def run(self, *words, status=0):
        command = [*self.daemon.program, "--config", self.daemon.config, *words]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status, done
        return done.stdout + done.stderr

    def having(self, text, user, folder="INBOX"):
        self.postfix.wait_until_empty()
        return [one for one in self.dovecot.messages(user, folder) if text in one]

    def wait_for(self, text, user, folder="INBOX"):
        return eventually(lambda: self.having(text, user, folder), explain=lambda: self.daemon.log)


@contextmanager
def office(setup, version="2.3", master="", **settings):
    """`setup` is "milter", "before-queue" or "lmtp"."""
    folder = Path(tempfile.mkdtemp(prefix="pyspamd-office-"))
    folder.chmod(0o755)
    auth, submission, milter = free_port(), free_port(), free_port()
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        world = stack.enter_context(NextHop())
        mailboxes = stack.enter_context(
            moves.dovecot_with_snippets(
                folder, USERS, version, _AUTH.format(auth), "categories" in settings
            )
        )
        master += snippet("submission", submission=submission)
        main = _MAIN.format(auth=auth, lmtp=mailboxes.port)
        if setup == "milter":
            master += snippet("release")
        else:
            master = master.replace(":10027", f":{milter}")
        if setup == "lmtp":
            main = re.sub(r"virtual_transport.*\n", "", main)
        postfix = stack.enter_context(Postfix(setup, world, main, master))
        listeners = [postfix.listener | {"reject": setup != "lmtp"}, moves.tell_listener(folder)]
        if setup == "milter":
            settings = {"quarantine": {"server": postfix.return_url}} | settings
        else:
            listeners[0]["next_hop"] = mailboxes.lmtp_url if setup == "lmtp" else postfix.return_url
            listeners.append({"protocol": "milter", "address": f"127.0.0.1:{milter}"})
        (folder / "master").write_text(dovecot.MASTER_PASSWORD)
        account = {"url": mailboxes.url(dovecot.MASTER), "users": USERS, "password_file": "master"}
        server = f"smtp://127.0.0.1:{postfix.port}"
        digest = {"users": ["@example.org"], "sender": POSTMASTER, "server": server}
        web = {"address": f"127.0.0.1:{free_port()}", "digest": digest}
        daemon = Daemon(
            folder,
            None,
            listeners=listeners,
            workers=2,
            imap={"accounts": [account]},
            web=web,
            **settings,
        )
        stack.enter_context(daemon)
        yield Office(
            postfix=postfix, dovecot=mailboxes, daemon=daemon, world=world, submission=submission
        )
