"""Time and memory of imap-train on a large mailbox in a private Dovecot. Needs root.

    python -m bench.speed.imap [--messages N] INDEX...

The first N messages of the indexes go into one mailbox: spam into Junk, and ham, a week old, into
the Inbox. If there are too few, they are used again under new Message-IDs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from spamd.evaluation.index import read_index
from spamd.mail.headers import skip_preamble
from spamd.model.labels import Label
from testkit.dovecot import PASSWORD, Dovecot

USER = "alice@example.org"
MOVES = 5


def fill(server, entries, count):
    server.messages(USER, "Junk")  # opening a folder creates it
    maildir, then, size = server.folder / "mail" / USER, int(time.time()) - 7 * 86_400, 0
    for number, (label, source) in enumerate(islice(cycle(entries), count)):
        message = source.read_bytes()
        message = message[skip_preamble(message) :]
        if number >= len(entries):
            message = b"Message-ID: <%d@example.net>\n" % number + message
        path = maildir / (".Junk" if label is Label.SPAM else "") / f"cur/{then}.{number}.b:2,S"
        size += path.write_bytes(message)
        os.utime(path, (then, then))
    server.doveadm("index", "-u", USER, "*")
    return size


def measure(title, command):
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    wall, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    print(f"{title}: {wall:.2f} s, {cpu:.2f} s of CPU, {usage.ru_maxrss * 1024 / 1e6:.0f} MB")
    print(f"    {said}", end="", flush=True)


def move_one(client):
    client.select_folder("INBOX")
    client.move(client.search()[-1:], "Junk")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    given = parser.parse_args()
    entries = [entry for index in given.indexes for entry in read_index(index)]
    os.environ["PYSPAMD_IMAP_PASSWORD"] = PASSWORD
    with Dovecot([USER]) as server, tempfile.TemporaryDirectory() as folder:
        print(f"{given.messages:,} messages, {fill(server, entries, given.messages) / 1e6:.0f} MB")
        config = Path(folder, "pyspamd.yaml")
        config.write_text("database: mail.db\n")
        command = [sys.executable, "-m", "spamd", "--config", config, "imap-train"]
        command += [server.url(USER, "imaps"), "--ca-file", server.certificate]
        measure("First run", command)
        measure("Nothing new", command)
        with server.client(USER) as client:
            move_one(client)
            measure("One move", command)
            delays = []
            with subprocess.Popen([*command, "--watch"], stdout=subprocess.PIPE) as watcher:
                watcher.stdout.readline()
                for _ in range(MOVES):
                    time.sleep(3)
                    start = time.monotonic()
                    move_one(client)
                    assert b"moved to Junk" in watcher.stdout.readline()
                    delays.append(time.monotonic() - start)
                watcher.terminate()
        print(f"--watch, from a move to its lesson: {min(delays):.1f} to {max(delays):.1f} s")


if __name__ == "__main__":
    main()
