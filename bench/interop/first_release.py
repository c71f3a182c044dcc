"""Upgrade sites that the first release has made, and run a host of it beside an upgraded one.

    python -m bench.interop.first_release PROGRAM [--store]

PROGRAM is the `pyspamd` of commit a7b9f81, installed with psycopg under Python 3.11. This needs
root, Dovecot and PostgreSQL. With --store, what it wrote is saved in tests/store/formats.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from testkit import dovecot, letters
from testkit.daemon import Daemon
from testkit.next_hop import NextHop
from testkit.post import newsletter, written
from testkit.postgres import Postgres
from testkit.talk import Talk
from testkit.waiting import eventually

STORED = Path(__file__).parents[2] / "tests/store/formats"
ANN, BOB = "ann@example.org", "bob@example.org"
SETTINGS = {
    "users": {"aliases": {"sales@example.org": BOB}, "costs": {BOB: {"tagged_ham": 20}}},
    "senders": {"deny": ["@denied.example"]},
    "retention": {"history_days": 36500, "text_days": 36500},
}


class Host(Daemon):
    def run(self, *words, message=None):
        command = [*self.program, "--config", self.config, *words]
        environment = os.environ | {"PYSPAMD_IMAP_PASSWORD": dovecot.PASSWORD}
        done = subprocess.run(command, input=message, capture_output=True, env=environment)
        assert not done.returncode, done
        return done.stdout.decode()

    def label(self, label, message, user=""):
        self.run("train", "--user", user, f"--{label}", "-", message=message)

    def send(self, message, recipient):
        with Talk(self.port) as talk:
            assert (
                talk.send(message, b"FROM:<a@example.net>", [f"TO:<{recipient}>".encode()])[:3]
                == b"250"
            )

    def history(self):
        return [json.loads(line) for line in self.run("history", "--json").splitlines()]

    def tags(self, message, user):
        return (
            json.loads(self.run("check", "--json", "--user", user, "-", message=message))["verdict"]
            == "spam"
        )


def host(folder, hop, program=None, **settings):
    folder.mkdir()
    made = Host(folder, hop.url, **SETTINGS | settings)
    made.program = (program,) if program else made.program
    return made


def fill(old, imap):
    """Several users, history, correspondents and IMAP notes."""
    old.run("imap-train", imap.url(ANN))
    old.run("train", "--user", BOB, "--sent", "-", message=written(BOB, "Hello", "Text"))
    with old:
        old.send(newsletter(0), "sales@example.org")
        old.send(letters.spam(100), ANN)
        eventually(lambda: len(old.history()) == 2)
        old.label("spam", newsletter(0), BOB)


def store(name, old, *others):
    with tarfile.open(STORED / name, "w:xz") as archive:
        for path in (
            old.config,
            *old.folder.glob("mail.db"),
            *old.folder.glob("mail.db-imap"),
            *others,
        ):
            archive.add(path, path.name)


def check_upgraded(new, imap):
    assert "nothing new" in new.run("imap-train", imap.url(ANN))
    assert [one["user"] for one in new.history()[:2]] == [BOB, ANN]
    assert new.tags(newsletter(0), BOB) and not new.tags(newsletter(0), ANN)
    assert new.tags(letters.spam(200), ANN) and not new.tags(letters.ham(200), ANN)


def side_by_side(old, new):
    with old, new:
        for number, (first, second) in enumerate([(old, new), (new, old)], 300):
            first.send(letters.ham(number), ANN)
            first.label("spam", letters.ham(number), ANN)
            eventually(lambda: second.tags(letters.ham(number), ANN))  # noqa: B023
        eventually(lambda: len(old.history()) == len(new.history()) == 4)
        assert len(new.run("history", "--json", "secretary").splitlines()) == 2
        old.run("erase", "--yes", ANN)
        eventually(lambda: [one["user"] for one in new.history()] == [BOB])
    assert "ERROR" not in (old.log + new.log).upper(), old.log + new.log


def main():
    program, storing = sys.argv[1], "--store" in sys.argv
    with (
        tempfile.TemporaryDirectory() as name,
        NextHop() as hop,
        Postgres() as postgres,
        dovecot.Dovecot([ANN]) as imap,
    ):
        folder, url = Path(name), postgres.create()
        with imap.client(ANN) as client:
            client.multiappend("Archive", [letters.ham(number) for number in range(15)])
            client.multiappend("Junk", [letters.spam(number) for number in range(15)])
        fill(alone := host(folder / "alone", hop, program), imap)
        if storing:
            store("1-sqlite.tar.xz", alone)
        alone.program = sys.executable, "-m", "spamd"
        check_upgraded(alone, imap)
        print("SQLite: the upgraded site is whole.")

        shared = {"database": url, "local_copy": "mail.db"}
        fill(first := host(folder / "first", hop, program, **shared), imap)
        if storing:
            dump = ["pg_dump", "--no-owner", "--inserts", "-f", folder / "ledger.sql", url]
            subprocess.run(dump, check=True)
            store("1-postgresql.tar.xz", first, folder / "ledger.sql")
        first.program = alone.program
        check_upgraded(first, imap)
        print("PostgreSQL: the upgraded host is whole.")
        side_by_side(host(folder / "second", hop, program, **shared), first)
        print("PostgreSQL: a host of the first release works beside it.")


if __name__ == "__main__":
    main()
