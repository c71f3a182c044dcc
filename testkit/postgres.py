"""A private PostgreSQL on loopback, with a database for each site."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from testkit.waiting import free_port

_PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path()).parent
AVAILABLE = (_PROGRAMS / "initdb").exists()
PASSWORD = "open-sesame"

_USER = "nobody" if os.geteuid() == 0 else None  # it does not run as root


class Postgres:
    def __init__(self, durable=False):
        """Without `durable` it survives its own crash, but not the machine's."""
        self.port = free_port()
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={durable}"
        self._names = (f"site{number}" for number in itertools.count())

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, self.folder / "password") if _USER else ():
            shutil.chown(path, _USER)
        options = "-U admin -A password --pwfile password -E UTF8 --no-locale --no-sync"
        self._run("initdb", *options.split())
        self.start()
        self.ask(self._url("admin", "postgres"), f"CREATE ROLE pyspamd LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", self._options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    @contextmanager
    def down(self, mode="fast"):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def stuck(self, url):
        """The processes that serve this database keep their connections, and answer nothing."""
        others = "datname = current_database() AND pid != pg_backend_pid()"
        pids = [pid for (pid,) in self.ask(url, f"SELECT pid FROM pg_stat_activity WHERE {others}")]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)

    def create(self, options="", copy_of=None):
        """The URL of a new database, for its owner, who has no other rights."""
        name = next(self._names)
        if copy_of:
            options = f"TEMPLATE {copy_of.rpartition('/')[2]}"
        self.ask(self._url("admin", "postgres"), f"CREATE DATABASE {name} OWNER pyspamd {options}")
        return self._url("pyspamd", name)

    @staticmethod
    def ask(url, statement):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _url(self, user, name):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [_PROGRAMS / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=_USER, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr
