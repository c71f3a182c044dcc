"""pyspamd demo: the real commands and the real daemon, on a few sample messages."""

import email
import mailbox
import shutil
import smtplib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from spamd.cli.terminal import say
from spamd.errors import PyspamdError

SAMPLES = Path(__file__).parents[1] / "samples"
PATIENCE = 60  # seconds; the daemon needs about one


@click.command("demo")
def command() -> None:
    """Train on sample mail, send more through the daemon, and correct a mistake.

    It all happens in a temporary folder and on a free loopback port. Your own configuration and
    database are not touched.
    """
    with tempfile.TemporaryDirectory(prefix="pyspamd-") as folder:
        site = Demo(Path(folder))
        _heading("1. Train on some spam and some good mail")
        site.run("train", "--spam", "spam.mbox", "--ham", "ham.mbox")
        _heading("2. Start the daemon")
        with site.daemon():
            _heading("3. Good mail is delivered")
            site.send("good.eml", tagged=False)
            _heading("4. Spam is delivered with a tag, for a Sieve rule to file")
            site.run("explain", "--top", "6", site.send("spam.eml", tagged=True))
            _heading("5. A sales pitch, unlike any spam seen so far, gets through")
            delivered = site.send("pitch.eml", tagged=False)
            _heading("6. Correct that, with the delivered copy")
            site.run("train", "--spam", delivered)
            _heading("7. The next pitch is tagged, with no restart")
            site.send("pitch-again.eml", tagged=True)
            _heading("8. Teach it a folder of your own, and it suggests that for good mail")
            site.run("train", "--user", "office@example.org", "--category", "Office", "ham.mbox")
            if "X-Pyspamd-Category: Office" not in site.read(site.send("good.eml", tagged=False)):
                raise PyspamdError("the demo failed: no folder was suggested")
    _heading("All of it worked. To set up your own filter: pyspamd init")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


class Demo:
    """A throwaway configuration, database and Maildir."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program = [sys.executable, "-m", "spamd", "--config", "pyspamd.yaml"]
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        for name in ("spam.mbox", "ham.mbox"):
            shutil.copyfile(SAMPLES / name, folder / name)
        mailbox.Maildir(folder / "Maildir")  # creates it
        (folder / "pyspamd.yaml").write_text(
            "database: pyspamd.db\n"
            "workers: 1\n"
            f"listeners: [{{address: '127.0.0.1:{self.port}', next_hop: 'maildir:Maildir'}}]\n"
        )

    def run(self, *arguments: str) -> None:
        say(f"   $ pyspamd {' '.join(arguments)}")
        done = subprocess.run(
            [*self.program, *arguments], cwd=self.folder, capture_output=True, text=True
        )
        for line in (done.stdout + done.stderr).splitlines():
            say(f"   {line}".rstrip())
        if done.returncode:
            raise PyspamdError(f"the demo failed: {arguments[0]} exited with {done.returncode}")

    @contextmanager
    def daemon(self) -> Iterator[None]:
        say("   $ pyspamd serve")
        log = self.folder / "serve.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*self.program, "serve"], cwd=self.folder, stdout=output, stderr=output
            )
        try:
            self._await_greeting(process)
            say(f"   Taking mail on 127.0.0.1:{self.port}, and filing it in a Maildir")
            yield
        except PyspamdError, OSError:
            for line in log.read_text(errors="replace").splitlines():
                say(f"   log: {line}")
            raise
        finally:
            process.terminate()
            process.wait(PATIENCE)

    def _connect(self) -> smtplib.SMTP:
        return smtplib.SMTP("127.0.0.1", self.port, "demo.example", PATIENCE)

    def _await_greeting(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            try:
                with self._connect():
                    return
            except OSError:
                time.sleep(0.05)
        raise PyspamdError("the demo failed: the daemon did not start")

    def read(self, path: str) -> str:
        return (self.folder / path).read_text()

    def send(self, sample: str, tagged: bool) -> str:
        """Send a sample through the daemon, show what arrived, and return the copy's path."""
        message = (SAMPLES / sample).read_bytes().replace(b"\r\n", b"\n")
        new = self.folder / "Maildir/new"
        before = set(new.iterdir())
        with self._connect() as client:
            client.sendmail("sender@example.net", "office@example.org", message.decode("ascii"))
        copies = list(set(new.iterdir()) - before)
        arrived = copies[0].read_bytes().replace(b"\r\n", b"\n") if len(copies) == 1 else b""
        if not arrived.endswith(message.partition(b"\n\n")[2]):
            raise PyspamdError(f"the demo failed: {sample} did not arrive once and whole")
        headers = email.message_from_bytes(arrived)
        for name, value in headers.items():
            if name in ("From", "Subject") or name.startswith(("X-Spam", "X-Pyspamd")):
                say(f"   {name}: {' '.join(value.split())}")
        if (headers["X-Spam-Flag"] == "YES") != tagged:
            raise PyspamdError(f"the demo failed: {sample} was {'not ' if tagged else ''}tagged")
        return str(copies[0].relative_to(self.folder))
