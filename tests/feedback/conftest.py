import io
import itertools
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.pipeline import Pipeline
from testkit import dovecot as rig

USERS = dict.fromkeys((f"user{n}@example.org" for n in range(90)), rig.PASSWORD)
USERS["zoe@example.org"] = "pässwört mit Lücken"
# This Dovecot checks a bearer token as it would a password.
_EXTRA = "auth_mechanisms = plain xoauth2 oauthbearer\n"
_unused = itertools.count()


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Person:
    """Someone with an empty mailbox and a mail program."""

    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, server.url(name)
        self.client = server.client(name)

    def put(self, folder, *messages, days=0, flags=()):
        when = datetime.now(UTC) - timedelta(days=days)
        for message in messages:
            self.client.append(folder, message, flags, when)

    def find(self, folder, message):
        self.client.select_folder(folder)
        fetched = self.client.fetch(self.client.search(), ["BODY.PEEK[]"])
        body = message.partition(b"\r\n\r\n")[2]
        (uid,) = (uid for uid, parts in fetched.items() if parts[b"BODY[]"].endswith(body))
        return uid

    def move(self, message, source, target):
        self.client.move([self.find(source, message)], target)

    def flag(self, folder, message, flag):
        self.client.add_flags([self.find(folder, message)], [flag])

    def holds(self, folder):
        return self.server.messages(self.name, folder)


@pytest.fixture(scope="session")
def imap_server():
    if not rig.AVAILABLE:
        pytest.skip("needs root and Dovecot")
    with rig.Dovecot(USERS, extra=_EXTRA) as server:
        yield server


@pytest.fixture
def newcomer(imap_server):
    people = []

    def make(name=None, server=imap_server):
        people.append(Person(server, name or f"user{next(_unused)}@example.org"))
        return people[-1]

    yield make
    for person in people:
        person.client.shutdown()


@pytest.fixture
def alice(newcomer):
    return newcomer()


class Site:
    def __init__(self, folder, capsys):
        self.folder, self.config, self._capsys = folder, folder / "site.yaml", capsys
        self.configure()

    def configure(self, text=""):
        self.config.write_text(f"database: site/mail.db\n{text}")

    def run(self, *arguments):
        status = run(["--config", str(self.config), *map(str, arguments)])
        return Result(status, *self._capsys.readouterr())

    def succeed(self, *arguments):
        result = self.run(*arguments)
        assert result.status == 0, result
        return result.out

    def open(self):
        return Pipeline(load_settings(self.config))

    def labels(self, person, *messages):
        with self.open() as pipeline:
            return [pipeline.explain(message, person.name).label for message in messages]


@pytest.fixture
def site(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPAMD_IMAP_PASSWORD", rig.PASSWORD)
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    return Site(tmp_path, capsys)
