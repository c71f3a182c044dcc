"""What a message costs each filter, by each way in. Costs are in ms."""

import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from bench import peers
from spamd.model.labels import Label
from spamd.protocols.spamc_client import ask
from testkit import milter
from testkit.daemon import Daemon
from testkit.next_hop import NextHop
from testkit.talk import Talk
from testkit.waiting import free_port

CLIENTS = 8
_SLOWEST_PEERS_SHARE = 10  # SpamAssassin gets every tenth message


def descendants_cpu(parent=None):
    """Seconds spent so far by the running processes that this one, or `parent`, started."""
    parents, seconds = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields, pid = stat.read_text().rpartition(")")[2].split(), int(stat.parent.name)
            parents[pid] = int(fields[1])
            seconds[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    family = {parent or os.getpid()}
    for _ in range(3):
        family |= {pid for pid, parent in parents.items() if parent in family}
    return sum(seconds[pid] for pid in family - {os.getpid()})


def served(send, items, clients=CLIENTS, warm_up=()):
    """A daemon starts its helpers and fills its caches once, so that is left out for all."""
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, warm_up))
        time.sleep(0.5)
        before = descendants_cpu()
        count = len(list(pool.map(send, items)))
    time.sleep(0.5)  # for what is written behind
    return 1000 * (descendants_cpu() - before) / count


def run(command, count, given=b"", fine=(0,)):
    """The CPU and the wall time a message of a whole command, its start included."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run(command, input=given, capture_output=True)
    assert done.returncode in fine, done.stderr
    wall, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (sum(after[:2]) - sum(before[:2])) / count, 1000 * wall / count


def by_spamc(port, message):
    ask(("127.0.0.1", port), "SYMBOLS", message, "bob@example.org")


def by_milter(port, message):
    with milter.Mta(port) as mta:
        mta.sock.sendall(milter.client())
        assert b"Pyspamd" in milter.inserted(mta.send(message))


def by_mail(hello, port, message):
    with Talk(port, hello=False) as talk:
        talk.say(hello + b" client.example")
        assert talk.send(message).startswith(b"250")


def files(folder, name, messages):
    (folder := folder / name).mkdir(exist_ok=True)
    for number, message in enumerate(messages):
        (folder / f"{number:06}.eml").write_bytes(message.replace(b"\r\n", b"\n"))
    return folder


def _folders(sample, folder):
    lessons = [
        files(folder, label, [one for given, one in sample.lessons if given is label])
        for label in Label
    ]
    return *lessons, files(folder, "new", sample.messages)


def ours(sample, folder):
    ham, spam, new = _folders(sample, folder)
    with ExitStack() as held:
        hops = {kind: held.enter_context(NextHop(kind)) for kind in ("smtp", "lmtp")}
        ways = {
            "spamc": by_spamc,
            "milter": by_milter,
            "smtp": partial(by_mail, b"EHLO"),
            "lmtp": partial(by_mail, b"LHLO"),
        }
        ports = {kind: free_port() for kind in ways}
        listeners = [
            {"protocol": kind, "address": f"127.0.0.1:{port}"}
            | ({"next_hop": hops[kind].url} if kind in hops else {})
            for kind, port in ports.items()
        ]
        daemon = Daemon(folder, None, listeners=listeners, workers=2)
        command = [sys.executable, "-m", "spamd", "--config", daemon.config]
        train, _ = run([*command, "train", "--ham", ham, "--spam", spam], len(sample.lessons))
        check, wall = run([*command, "check", new], len(sample.messages))
        costs = {"`train`": train, "`check`": check, "`check`, wall time": wall}
        with daemon:
            for number, (kind, send) in enumerate(ways.items()):
                # New to the history on each way in.
                fresh = [
                    one.replace(b"\r\n\r\nn", b"\r\n\r\n%d" % number, 1) for one in sample.messages
                ]
                costs[kind] = served(partial(send, ports[kind]), fresh, warm_up=sample.warm_up)
            assert "unscored" not in daemon.log
    return costs


def bogofilter(sample, folder):
    ham, spam, new = _folders(sample, folder)
    (home := folder / "bogofilter").mkdir()

    def bulk(flag, mail, count):
        names = "\n".join(map(str, sorted(mail.iterdir()))).encode()
        return run(["bogofilter", "-C", "-d", home, "-b", flag], count, names, (0, 1, 2))

    learn = sum(
        bulk(flag, mail, len(sample.lessons))[0] for flag, mail in (("-n", ham), ("-s", spam))
    )
    check, wall = bulk("-T", new, len(sample.messages))
    return {"bogofilter learns": learn, "bogofilter": check, "bogofilter, wall time": wall}


def _server(name, share, clients, sample, _):
    share = share if len(sample.lessons) > 100 else 1
    with peers.started(name) as peer:
        time.sleep(2)
        learn = served(lambda lesson: peer.learn(*lesson[::-1]), sample.lessons[::share], 1)
        score = served(peer.judge, sample.messages[::share], clients, sample.warm_up[::share])
        return {f"{name} learns": learn, name: score}


PEERS = {
    "rspamd": partial(_server, "rspamd", 1, CLIENTS),
    "bogofilter": bogofilter,
    "spamassassin": partial(_server, "spamassassin", _SLOWEST_PEERS_SHARE, 1),
}
