"""Train on every second message of a corpus, and send the rest through Postfix and the milter.

    python -m bench.interop.milter INDEX [--rspamd]

Needs root, to start a private Postfix. Each message comes from a made-up outside client. Exits with
1 unless each arrived once and intact, and was read by the milter just as the delivered copy reads.
With --rspamd, the same mail also goes through rspamd's milter, as Debian sets it up.
"""

import argparse
import http.client
import os
import random
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PIL import Image

from bench.interop.postfix import (
    SENDERS_AT_ONCE,
    read_corpus,
    through_postfix_alone,
    without_forgeries,
)
from bench.speed.paths import descendants_cpu
from spamd.config import load_settings
from spamd.mail.identity import identify
from spamd.mail.read import read_message
from spamd.pipeline import Pipeline
from testkit import files
from testkit.daemon import Daemon
from testkit.letters import result, without_marks
from testkit.next_hop import NextHop
from testkit.post import prose
from testkit.postfix import OUTSIDE, Postfix
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

MAIN = f"smtpd_authorized_xclient_hosts = {OUTSIDE}\n"


def send_all(postfix, mailboxes, messages, cpu_seconds):
    """The copies of each message. Prints what the filter's processes spent."""

    def send_one(number):
        with Talk(postfix.port, OUTSIDE) as talk:
            talk.say(b"XCLIENT ADDR=203.0.113.%d NAME=mail.example.net" % (number % 250 + 1))
            talk.say(b"EHLO mail.example.net")
            talk.send(messages[number], recipients=[b"TO:<%d@example.org>" % number])

    untimed = len(messages) // 10  # while each filter starts its helpers and fills its caches
    with ThreadPoolExecutor(SENDERS_AT_ONCE) as pool:
        list(pool.map(send_one, range(untimed)))
        started, cpu = time.monotonic(), cpu_seconds()
        list(pool.map(send_one, range(untimed, len(messages))))
    postfix.wait_until_empty(600)
    seconds, cpu = time.monotonic() - started, cpu_seconds() - cpu
    print(f"  {len(messages)} sent in {seconds:.0f} s, {len(mailboxes.messages)} delivered")
    print(f"  CPU of all its processes: {1000 * cpu / (len(messages) - untimed):.2f} ms a message")
    copies = [[] for _ in messages]
    for arrived in mailboxes.messages:
        copies[int(arrived.rcpts[0].partition(b"<")[2].partition(b"@")[0])].append(arrived.data)
    return copies


def through_pyspamd(lessons, messages):
    """How many messages were lost, damaged or misread."""
    expected = through_postfix_alone([without_forgeries(each) for each in messages])
    with ExitStack() as held:
        mailboxes = held.enter_context(NextHop())
        postfix = held.enter_context(Postfix("milter", mailboxes, MAIN))
        folder = held.enter_context(tempfile.TemporaryDirectory())
        daemon = Daemon(folder, None, postfix.listener, workers=2)
        daemon.train(*([m for label, m in lessons if label == kind] for kind in ("ham", "spam")))
        with daemon:
            copies = send_all(
                postfix, mailboxes, messages, partial(descendants_cpu, daemon.process.pid)
            )
        pipeline = held.enter_context(Pipeline(load_settings(daemon.config)))
        known = Counter(map(identify, [*messages, *(message for _, message in lessons)]))
        faults = 0
        for number, arrived in enumerate(copies):
            # The store keeps one excerpt for twins, so only their identity can be compared.
            twin = known[identify(messages[number])] > 1
            if fault := fault_in(arrived, expected[number], pipeline, twin):
                faults += 1
                print(f"  FAULT, line {2 * number + 2} of the index: {fault}")
    print(f"  delivered once, intact and read alike: {len(copies) - faults}; faults: {faults}")
    return faults


def fault_in(arrived, expected, pipeline, twin):
    if len(arrived) != 1:
        return f"{len(arrived)} copies"
    [copy] = arrived
    if not copy.endswith(expected) or without_marks(copy) != without_marks(expected):
        return "differs from the copy that Postfix alone delivers"
    seen = pipeline.queries.recall(result(copy)["id"])
    identity, excerpt = read_message(copy)
    alike = seen.identity == identity and (twin or as_read(seen.excerpt) == as_read(excerpt))
    return "" if alike else "was read differently"


def as_read(excerpt):
    """Without the facts about its sender, which the daemon settles after reading."""
    return replace(excerpt, auth_headers=[], facts=None, inner=[])


class NoSuchName(socketserver.BaseRequestHandler):
    """A resolver that denies every name at once, so that rspamd neither waits nor calls out."""

    def handle(self):
        query, sock = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        sock.sendto(query[:2] + b"\x81\x83\0\1\0\0\0\0\0\0" + question, self.client_address)


@contextmanager
def rspamd(home, milter_port):
    """Gives the controller's port, and a way to read the CPU time of rspamd and its Redis."""
    scanner, controller, redis = free_port(), free_port(), free_port()
    with ExitStack() as held:
        resolver = held.enter_context(socketserver.UDPServer(("127.0.0.1", 0), NoSuchName))
        threading.Thread(target=resolver.serve_forever, daemon=True).start()
        held.callback(resolver.shutdown)
        dns = f'dns {{ nameserver = ["127.0.0.1:{resolver.server_address[1]}"]; }}'
        (home / "override.d").mkdir()
        for name, text in {
            "options.inc": dns,
            "redis.conf": f'servers = "127.0.0.1:{redis}";',
            "actions.conf": "reject = null; greylist = null;",
            "greylist.conf": "enabled = false;",
            "worker-normal.inc": f'bind_socket = "127.0.0.1:{scanner}"; enabled = false;',
            "worker-controller.inc": f'bind_socket = "127.0.0.1:{controller}";',
            "worker-proxy.inc": f'bind_socket = "127.0.0.1:{milter_port}"; count = 2;\n'
            'upstream "local" { default = yes; self_scan = yes; }',
        }.items():
            (home / "override.d" / name).write_text(text + "\n")
        private = [
            f"--var={name}={home}" for name in ("DBDIR", "RUNDIR", "LOGDIR", "LOCAL_CONFDIR")
        ]
        store = ["--bind", "127.0.0.1", "--port", str(redis), "--dir", str(home), "--save", ""]
        parents = []
        for command in ["redis-server", *store], ["rspamd", "--no-fork", "--insecure", *private]:
            process = held.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            held.callback(process.terminate)
            parents.append(str(process.pid))

        def cpu_seconds():
            ticks = 0
            for path in Path("/proc").glob("[0-9]*/stat"):
                with suppress(OSError):
                    stat = path.read_text().rpartition(")")[2].split()
                    if path.parent.name in parents or stat[1] in parents:
                        ticks += int(stat[11]) + int(stat[12])
            return ticks / os.sysconf("SC_CLK_TCK")

        def settled():  # it compiles its rules at first
            before = cpu_seconds()
            time.sleep(5)
            with socket.socket() as probe:
                return cpu_seconds() - before < 0.1 and not probe.connect_ex(
                    ("127.0.0.1", controller)
                )

        eventually(settled, 900)
        yield controller, cpu_seconds


def through_rspamd(lessons, messages):
    with (
        tempfile.TemporaryDirectory() as home,
        NextHop() as mailboxes,
        Postfix("milter", mailboxes, MAIN) as postfix,
        rspamd(Path(home), postfix.filter_port) as (controller, cpu_seconds),
    ):
        for label, message in lessons:
            with closing(http.client.HTTPConnection("127.0.0.1", controller, timeout=120)) as link:
                link.request("POST", f"/learn{label}", message)
                link.getresponse().read()
        send_all(postfix, mailboxes, messages, cpu_seconds)
        tagged = sum(b"\nX-Spam: Yes\r" in each.data for each in mailboxes.messages)
        print(f"  tagged: {tagged}")


def with_pdf(number):
    lines = (
        prose("invoice total amount due order item tax net paid", 99 * number + n, 12)
        for n in range(60)
    )
    logo = Image.frombytes("L", (440, 440), random.Random(number).randbytes(440 * 440))
    return files.carrying(("invoice.pdf", files.pdf("\n".join(lines), image=logo)), number=number)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", type=Path)
    parser.add_argument("--rspamd", action="store_true", help="measure rspamd too")
    parser.add_argument("--pdf", type=int, default=0, help="send so many 200 KB PDFs instead")
    arguments = parser.parse_args()
    corpus = list(read_corpus(arguments.index))
    lessons, messages = corpus[::2], [message for _, message in corpus[1::2]]
    messages = [with_pdf(number) for number in range(arguments.pdf)] or messages
    print("pyspamd")
    faults = through_pyspamd(lessons, messages)
    if arguments.rspamd:
        print("rspamd")
        through_rspamd(lessons, messages)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
