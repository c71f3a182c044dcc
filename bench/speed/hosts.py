"""What sharing a ledger costs, with a private PostgreSQL and three daemons on this machine.

    python -m bench.speed.hosts INDEX [--history MESSAGES]

Exits with 1 if a correction takes over two seconds to count on another host, or if a message, a
label or a row of history is lost while the database crashes and comes back.
"""

import argparse
import os
import smtplib
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from spamd.config import Retention, load_settings
from spamd.daemon.writer import EXPIRE_AT_ONCE
from spamd.evaluation.index import read_index
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.store.backup import back_up, restore
from spamd.store.queries.search import Query
from spamd.types import LabelledMessage
from testkit.daemon import Daemon
from testkit.letters import ham
from testkit.postgres import Postgres
from testkit.sites import Host
from testkit.waiting import eventually

CORRECTIONS = 100
MAIL_A_SECOND = 30
BATCH = 250  # about what one host has to send each time, at a hundred million a day


@contextmanager
def measured(postgres, what, count, unit="message"):
    """CPU time stands beside the time that passed, as it depends less on what else is running."""
    clocks = time.monotonic, time.process_time, lambda: server_cpu_seconds(postgres)
    before = [clock() for clock in clocks]
    yield
    passed, ours, theirs = (
        f"{1e6 * (clock() - then) / count:,.0f}" for clock, then in zip(clocks, before, strict=True)
    )
    print(f"  {what}, µs a {unit}: {passed}; CPU {ours}, and the server's {theirs}", flush=True)


def cpu_seconds(pid):
    """With that of its children that have ended."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    except OSError:
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def server_cpu_seconds(postgres):
    parent = (postgres.folder / "data/postmaster.pid").read_text().split()[0]
    children = subprocess.check_output(["pgrep", "-P", parent], text=True).split()
    return sum(map(cpu_seconds, [*children, parent]))


class Traffic(threading.Thread):
    """Mail to each daemon in turn, at a steady rate."""

    def __init__(self, daemons, messages):
        super().__init__(daemon=True)
        self._turns = zip(cycle(daemons), cycle(messages))
        self.done, self.waits = threading.Event(), []

    def run(self):
        while not self.done.wait(1 / MAIL_A_SECOND):
            daemon, message = next(self._turns)
            started = time.monotonic()
            with smtplib.SMTP("127.0.0.1", daemon.port) as client:
                client.sendmail("sender@example.net", ["ann@example.org"], message)
            self.waits.append(time.monotonic() - started)

    @contextmanager
    def timed(self, what):
        first = len(self.waits)
        yield
        print(f"  SMTP session {what}: {spread(self.waits[first:])}")


def spread(seconds):
    return f"median {1000 * statistics.median(seconds):.0f} ms, worst {1000 * max(seconds):.0f} ms"


def correct(pipelines, number):
    """From the start of the command until both other hosts score by it."""
    teacher, *others = pipelines[number % 3 :] + pipelines[: number % 3]
    message, before = ham(number), teacher.status().spam
    started = time.monotonic()
    teacher.trainer.add_labels([LabelledMessage(message, Label.SPAM)])
    for pipeline in others:
        eventually(lambda pipeline=pipeline: pipeline.trainer.model().learned[1] > before)
        assert pipeline.check(message).tagged
    return time.monotonic() - started


def three_daemons(postgres, folder, lessons, unseen):
    print(f"Three daemons, {len(lessons):,} labels, {MAIL_A_SECOND} messages a second at most")
    url = postgres.create()
    with ExitStack() as running:
        daemons, pipelines = [], []
        for name in "abc":
            (home := folder / name).mkdir()
            daemons.append(running.enter_context(Daemon(home, f"maildir:{home}/M", database=url)))
            pipelines.append(running.enter_context(Pipeline(load_settings(daemons[-1].config))))
        pipelines[0].trainer.add_labels(lessons)
        for pipeline in pipelines:
            eventually(
                lambda pipeline=pipeline: (
                    pipeline.trainer.model().learned == pipelines[0].trainer.model().learned
                ),
                600,
            )
        traffic = Traffic(daemons, unseen)
        traffic.start()
        with traffic.timed("with the database up"):
            delays = []
            for number in range(CORRECTIONS):
                delays.append(correct(pipelines, number))
                time.sleep(0.53)  # so that the run takes in the writers' saving
        print(f"  a correction counts on both other hosts: {spread(delays)}")
        with postgres.down("immediate"), traffic.timed("with the database down"):
            time.sleep(10)
        delays.append(correct(pipelines, CORRECTIONS))
        print(f"  the first correction after the restart: {1000 * delays[-1]:.0f} ms")
        alive = traffic.is_alive()
        traffic.done.set()
        traffic.join()
        sent, delivered = len(traffic.waits), len(list(folder.glob("?/M/new/*")))
        time.sleep(3)
        recorded = [len(pipeline.queries.history(Query())) for pipeline in pipelines]
        scored = sum(
            one.delivery.verdict != "unscored" for one in pipelines[0].queries.history(Query())
        )
        print(f"  {sent} sent, {delivered} delivered, {scored} scored, in the history {recorded}")
        cpu = sum(cpu_seconds(pid) for daemon in daemons for pid in daemon.pids("worker"))
        print(f"  the workers' CPU, from SMTP to a Maildir: {1000 * cpu / sent:.1f} ms a message")
        compare(pipelines, unseen)
        labels = {pipeline.queries.count_labels(Query()) for pipeline in pipelines}
    whole = {sent, delivered, scored, *recorded} == {sent} and len(labels) == 1
    return alive and whole and max(delays) < 2


def compare(pipelines, unseen):
    decisions = [[pipeline.check(message) for pipeline in pipelines] for message in unseen]
    odds = [[one.log_odds for one in each] for each in decisions]
    differ = sum(len({one.tagged for one in each}) > 1 for each in decisions)
    gap = statistics.median(max(each) - min(each) for each in odds)
    print(f"  hosts disagree on tagging {differ} of {len(unseen):,}; median log-odds gap {gap:.2f}")


def batches(patterns, count):
    """Real text, under identities and IDs that never repeat."""
    made = []
    for pattern in islice(cycle(patterns), count):
        delivery = replace(pattern.deliveries[0], id=os.urandom(6).hex(), time=time.time())
        made.append(replace(pattern, identity=os.urandom(16), deliveries=[delivery]))
    return [made[start : start + BATCH] for start in range(0, count, BATCH)]


def expire(writer):
    while writer.expire(EXPIRE_AT_ONCE):
        pass


def history(postgres, folder, lessons, unseen, count):
    cost = partial(measured, postgres)
    print(f"The history of {count:,} messages, {BATCH} to a commit")
    url = postgres.create()
    alone, a, b = Host(folder / "alone"), Host(folder / "one", url), Host(folder / "two", url)
    alone.pipeline.trainer.add_labels(lessons)
    with cost("reading and scoring", len(unseen)):
        pipeline = alone.pipeline
        for message in unseen:
            pipeline.check(message)
    arrivals = batches([alone.history_record(one, "ann@example.org") for one in unseen], count)
    with alone.writer() as writer, cost("recording in SQLite alone", count):
        for batch in arrivals:
            writer.record(batch)
    with a.writer() as sender, b.writer() as follower:
        sender.follow(), follower.follow()
        with cost("recording in the outbox", count):
            for batch in arrivals:
                sender.record(batch)
        with cost("committing to the server, under the lock", count):
            while sender.send_history():
                pass
        with cost("taking it in on another host", count):
            follower.follow()
        with cost("asking when there is no news", 1000, "time"):
            for _ in range(1000):
                follower.follow()
        with cost("a commit of one message, under the lock", 200, "commit"):
            for [batch] in (batches(arrivals[0], 1) for _ in range(200)):
                sender.record(batch)
                sender.send_history()
        with cost("looking for something to expire, under the lock", 20, "time"):
            for _ in range(20):
                sender.expire()
        [(size,)] = postgres.ask(url, "SELECT pg_database_size(current_database())")
        copy = b.files.database.stat().st_size
        print(
            f"  bytes a message: {size / count:,.0f} on the server, {copy / count:,.0f} in a copy"
        )
        sender._retention = Retention(text_days=0)
        with cost("expiring text, under the lock", count):
            expire(sender)
        with cost("taking that in", count):
            follower.follow()
        bare = back_up(b.files, folder / "bare.db").size
        print(f"  bytes a message without its text: {bare / count:,.0f}")
        sender._retention = Retention(history_days=0)
        with cost("expiring rows, under the lock", count):
            expire(sender)
        with cost("taking that in", count):
            follower.follow()
    return alone


def backups(postgres, folder, site, count):
    cost = partial(measured, postgres)
    print("Backing that site up")
    with cost("backup", count):
        contents = back_up(site.files, saved := folder / "saved.db")
    print(f"  {contents.labels:,} labels, {contents.size / 1e6:,.0f} MB")
    url = postgres.create()
    for engine, server in (("SQLite", ""), ("PostgreSQL", url)):
        with cost(f"restore to {engine}", count):
            restore((restored := Host(folder / engine, server)).files, saved, sys.exit)
            restored.pipeline.trainer.create_database()
    with Host(folder / "new", url).writer() as writer:
        with cost("a new host's first copy", count):
            writer.follow()
        with cost("and its first learning", contents.labels, "label"):
            while writer.train():
                pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--history", type=int, default=100_000)
    arguments = parser.parse_args()
    mail = [
        LabelledMessage(path.read_bytes(), label) for label, path in read_index(arguments.index)
    ]
    lessons = mail[::2]
    unseen = [one.message.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for one in mail[1::2]]
    with Postgres(durable=True) as postgres, tempfile.TemporaryDirectory() as name:
        sound = three_daemons(postgres, Path(name), lessons, unseen)
        site = history(postgres, Path(name), lessons, unseen, arguments.history)
        backups(postgres, Path(name), site, arguments.history)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
