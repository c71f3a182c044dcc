"""A scripted proxy that makes the tests' Dovecot behave as a mail provider's IMAP server does.

Each profile has what that provider's documents and its users' reports say sets it apart. None has
been compared with the real service.
"""

import re
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field

THROTTLED = b"NO Request is throttled. Suggested Backoff Time: %d milliseconds"
OVER_QUOTA = b"* BYE [OVERQUOTA] Account exceeded command or bandwidth limits."

_SPECIAL_USE = re.compile(rb" ?\\(?:Junk|Trash|Sent|Drafts|Archive)\b")


@dataclass
class Profile:
    names: dict = field(default_factory=dict)  # from Dovecot's name of a folder to the provider's
    lacks: tuple = ()  # capabilities
    offers: bytes = b""
    special_use: bool = True
    all_mail: bool = False  # the archive is flagged as holding everything
    refuses: dict = field(default_factory=dict)  # from a pattern of a command to its answer
    gaps: int = 0  # UIDs that go unused before each new message


PROFILES = {
    "gmail": Profile(
        {
            "Junk": "[Gmail]/Spam",
            "Trash": "[Gmail]/Trash",
            "Sent": "[Gmail]/Sent Mail",
            "Drafts": "[Gmail]/Drafts",
            "Archive": "[Gmail]/All Mail",
        },
        offers=b"X-GM-EXT-1",
        all_mail=True,
        gaps=2,
    ),
    "microsoft": Profile(
        {"Junk": "Junk Email", "Trash": "Deleted Items", "Sent": "Sent Items"},
        lacks=(b"CONDSTORE", b"QRESYNC", b"SPECIAL-USE"),
        refuses={
            rb"SEARCH .*KEYWORD": b"BAD Command Argument Error. 11",
            rb"AUTHENTICATE PLAIN": b"NO AUTHENTICATE failed.",
        },
    ),
    "icloud": Profile(
        {"Trash": "Deleted Messages", "Sent": "Sent Messages"},
        lacks=(b"MOVE", b"SPECIAL-USE"),
        special_use=False,
        refuses={rb"AUTHENTICATE PLAIN": b"NO [AUTHENTICATIONFAILED] Authentication failed."},
    ),
    "fastmail": Profile({"Junk": "Spam"}),
    "zimbra": Profile(lacks=(b"MOVE", b"SPECIAL-USE"), special_use=False, gaps=3),
}


class Provider:
    """`script(command)` may give an answer in the server's place, or CUT."""

    CUT = b"the server does it, and the line drops before its answer"

    def __init__(self, port, profile):
        self._target, self.profile = port, profile
        self.script = lambda command: None
        self.commands = []
        self.connections = 0
        self._listener = socket.create_server(("127.0.0.1", 0))

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def url(self, user):
        return f"imap://{user}@127.0.0.1:{self._listener.getsockname()[1]}"

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target)) as up:
            pending, cutting = {client: b"", up: b""}, False
            for side in pending:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (side := select.select([client, up], [], [])[0][0]).recv(1 << 16):
                *lines, pending[side] = (pending[side] + data).split(b"\r\n")
                if side is up:
                    if cutting:
                        return
                    client.sendall(b"".join(self._shown(line) + b"\r\n" for line in lines))
                for line in lines if side is client else ():
                    tag, _, command = line.partition(b" ")
                    self.commands.append(command)
                    answer = self._answer(command)
                    cutting = answer is self.CUT
                    if not answer or cutting:
                        up.sendall(self._meant(line) + b"\r\n")
                    elif answer.startswith(b"* BYE"):
                        client.sendall(answer + b"\r\n")
                        return
                    else:
                        client.sendall(b"%s %s\r\n" % (tag, answer))

    def _answer(self, command):
        for pattern, answer in self.profile.refuses.items():
            if re.search(pattern, command):
                return answer
        if command.startswith(b"UID MOVE") and b"MOVE" in self.profile.lacks:
            return b"BAD Unknown command"
        return self.script(command)

    def _meant(self, line):
        for ours, theirs in self.profile.names.items():
            line = line.replace(f'"{theirs}"'.encode(), ours.encode())
        return line

    def _shown(self, line):
        profile = self.profile
        if b"CAPABILITY IMAP4" in line:
            line = line.replace(
                b" IMAP4rev1", b" IMAP4rev1 " + profile.offers if profile.offers else b" IMAP4rev1"
            )
            for name in profile.lacks:
                line = re.sub(rb" %s\b" % name, b"", line)
        elif line.startswith(b"* LIST"):
            line = line if profile.special_use else _SPECIAL_USE.sub(b"", line)
            line = line.replace(b"\\Archive", b"\\All") if profile.all_mail else line
            for ours, theirs in profile.names.items():
                line = line.replace(f'"." {ours}'.encode(), f'"/" "{theirs}"'.encode())
        return line
