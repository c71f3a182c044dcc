"""One worker with a listener of each kind, under a cap on memory."""

import re
import resource
import socket
import time
from contextlib import contextmanager
from pathlib import Path

from spamd.protocols.spamc_client import ask
from testkit import milter
from testkit.daemon import Daemon
from testkit.letters import ham, result, spam, unmarked
from testkit.talk import Talk
from testkit.waiting import free_port

MEMORY_CAP = 150 << 20  # of data, above what the worker starts with
PROTOCOLS = ("smtp", "lmtp", "milter", "spamc")


class Site:
    def __init__(self, folder, next_hop):
        self.ports = {protocol: free_port() for protocol in PROTOCOLS}
        listeners = [
            {"protocol": protocol, "address": f"127.0.0.1:{port}"}
            | ({"next_hop": next_hop} if protocol in ("smtp", "lmtp") else {})
            for protocol, port in self.ports.items()
        ]
        self.daemon = Daemon(folder, None, listeners=listeners)
        self.maildir = Path(folder) / "maildir"

    def __enter__(self):
        self.daemon.train(map(ham, range(1000, 1100)), map(spam, range(1000, 1100)))
        self.daemon.start()
        [self.worker] = self.daemon.pids("worker")
        self.verdict("spamc", ham())  # starts the history's thread, whose stack counts as data
        status = Path(f"/proc/{self.worker}/status").read_text()
        cap = 1024 * int(re.search(r"VmData:\s*(\d+)", status)[1]) + MEMORY_CAP
        resource.prlimit(self.worker, resource.RLIMIT_DATA, (cap, cap))
        return self

    def __exit__(self, *_):
        self.daemon.stop()

    def connect(self, protocol):
        return socket.create_connection(("127.0.0.1", self.ports[protocol]), 60)

    def talk(self, protocol):
        talk = Talk(self.ports[protocol], hello=protocol == "smtp")
        if protocol == "lmtp":
            talk.say(b"LHLO client.example")
        return talk

    def verdict(self, protocol, message):
        """Or what went wrong instead."""
        if protocol == "milter":
            with milter.Mta(self.ports[protocol]) as mta:
                outcome = mta.send(message)
            if outcome[-1] != b"c":
                return outcome[-1][1:10].decode() or "hung up"
            return result(milter.inserted(outcome))["verdict"]
        if protocol == "spamc":
            copy = ask(("127.0.0.1", self.ports[protocol]), "PROCESS", message)
        else:
            with self.talk(protocol) as talk:
                if not (answer := talk.send(message)).startswith(b"250"):
                    return answer.decode() or "hung up"
            if not self.maildir.exists():
                return "passed on"
            [path] = (self.maildir / "new").iterdir()
            copy = path.read_bytes()
            path.unlink()
        intact = unmarked(copy) == message.replace(b"X-Spam-Flag: NO\r\n", b"")
        return result(copy)["verdict"] if intact else "damaged"

    @contextmanager
    def timing(self):
        """Gives a list, which then holds the worker's seconds of CPU."""
        spent, before = [], self._cpu()
        yield spent
        time.sleep(0.005)  # the kernel adds up a process's time when it stops running
        spent.append(self._cpu() - before)

    def _cpu(self):
        return int(Path(f"/proc/{self.worker}/schedstat").read_text().split()[0]) / 1e9
