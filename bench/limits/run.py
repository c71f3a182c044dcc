"""Drive a worker up to its limits and past them, under a cap on memory and time.

    python -m bench.limits.run [content] [protocol] [scaling] [crowd]

The crowd needs root, for a private Postfix. Exits with 1 if any promise was broken.
"""

import argparse
import resource
import statistics
import sys
import threading
import time
import zlib
from contextlib import ExitStack
from itertools import pairwise

from spamd.protocols.admission import CONNECTION_LIMIT
from spamd.protocols.milter.frames import FRAME_LIMIT
from spamd.protocols.smtp.transaction import RECIPIENT_LIMIT
from testkit import milter
from testkit.letters import ham
from testkit.limits.content import CPU_CAP_SECONDS, content, running
from testkit.limits.shapes import SHAPES
from testkit.limits.site import PROTOCOLS
from testkit.next_hop import NextHop
from testkit.postfix import Postfix
from testkit.talk import RECIPIENT, SENDER

SIZES = (700, 7000, 70_000, 700_000, 7_000_000)
MOST_FOR_TEN_TIMES = 15  # a large input also falls out of the processor's caches
CROWD = 1000


def scaling():
    def cost(site, action, *arguments):
        with site.timing() as spent:
            action(*arguments)
        return spent[0]

    def to_many(count):
        with site.talk("smtp") as talk:
            answer = talk.send(ham(), recipients=[b"TO:<%d@example.org>" % n for n in range(count)])
        assert answer.startswith(b"250")

    def ladder(name, action, inputs):
        costs = [min(cost(site, action, each) for _ in range(3)) for each in inputs]
        worst = max(larger / smaller for smaller, larger in pairwise(costs))
        print(f"{name:<18}", *(f"{1000 * each:8.1f}" for each in costs), f"ms; {worst:.1f} times")
        if worst > MOST_FOR_TEN_TIMES:
            yield f"{name}: ten times the input cost {worst:.0f} times as much"

    with running() as site:
        for name, shape in SHAPES.items():
            yield from ladder(name, lambda each: site.verdict("smtp", each), map(shape, SIZES))
        yield from ladder("recipients", to_many, (5, 50, 500, RECIPIENT_LIMIT))


def protocol():
    def last_words(protocol, data):
        with site.connect(protocol) as sock:
            sock.sendall(data)
            return sock.makefile("rb").read().splitlines()

    def past_the_connections(protocol):
        with ExitStack() as crowd:
            for _ in range(CONNECTION_LIMIT):
                crowd.enter_context(site.connect(protocol))
            return last_words(protocol, b"")

    mail, rcpt = b"HELO a\r\nMAIL %s\r\n" % SENDER, b"RCPT %s\r\n" % RECIPIENT
    zipped = b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(bytes(257 << 20))
    cases = {
        "a 50 MB command": ("smtp", b"x" * 50_000_000 + b"\r\nQUIT\r\n", b"451 4.5.2"),
        "recipients": ("smtp", mail + rcpt * (RECIPIENT_LIMIT + 1) + b"QUIT\r\n", b"452 4.5.3"),
        "a milter's frame": ("milter", (FRAME_LIMIT + 1).to_bytes(4), None),
        "spamc's headers": ("spamc", b"CHECK SPAMC/1.5\r\n" + b"a: b\r\n" * 3000, b"over 16 KiB"),
        "a zip bomb": ("spamc", zipped, b"over 256 MiB"),
        "smtp connections": ("smtp", None, b"421 4.3.2"),
        "milter connections": ("milter", None, None),
        "spamc connections": ("spamc", None, b"Too many connections"),
    }
    with running() as site:
        for name, (kind, data, expected) in cases.items():
            with site.timing() as spent:
                lines = last_words(kind, data) if data else past_the_connections(kind)
            answer = next((line for line in lines if expected and expected in line), None)
            print(f"{name:<20}{1000 * spent[0]:5.0f} ms  {(answer or b'closed').decode()}")
            if (not answer if expected else lines) or spent[0] > CPU_CAP_SECONDS:
                yield f"{name}: {lines[-2:]}"
            time.sleep(0.5)  # for the connections to go
            if (verdict := site.verdict(kind, ham())) != "ham":
                yield f"after {name}, good mail got {verdict}"


def crowd():
    """Nearly as many say nothing as get as far as a message, and then send a byte a second."""
    envelope = b" a\r\nMAIL %s\r\nRCPT %s\r\nDATA\r\n" % (SENDER, RECIPIENT)
    openings = {
        "smtp": b"EHLO" + envelope,
        "lmtp": b"LHLO" + envelope,
        "milter": milter.offer() + milter.begin() + milter.frame(b"B", data=bytes(9999))[:9],
        "spamc": b"CHECK SPAMC/1.5\r\nContent-length: 9999\r\n\r\n",
    }

    def delay(kind):
        started = time.monotonic()
        assert (verdict := site.verdict(kind, ham())) in ("ham", "passed on"), verdict
        return 1000 * (time.monotonic() - started)

    def drip(slow, enough):
        while not enough.wait(1):
            for sock in slow:
                sock.sendall(b"a")

    with (
        NextHop() as mailboxes,
        Postfix(None, mailboxes) as postfix,  # which takes 100 connections at once
        running(f"smtp://127.0.0.1:{postfix.port}") as site,
    ):
        for kind in PROTOCOLS:
            alone = statistics.median(delay(kind) for _ in range(50))
            with ExitStack() as stack:
                sockets = [stack.enter_context(site.connect(kind)) for _ in range(2 * CROWD - 10)]
                for sock in (slow := sockets[:CROWD]):
                    sock.sendall(openings[kind])
                dripping = threading.Thread(target=drip, args=(slow, enough := threading.Event()))
                dripping.start()
                stack.callback(dripping.join)
                stack.callback(enough.set)
                first = delay(kind)
                time.sleep(3)
                among = statistics.median(delay(kind) for _ in range(50))
            print(
                f"{kind:<7} alone {alone:.1f} ms; as they come {first:.0f}; among them {among:.1f}"
            )
            if among > 3 * alone + 20:
                yield f"the crowd held up good mail on {kind}"


def main():
    parts = {each.__name__: each for each in (content, protocol, scaling, crowd)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    names = parser.parse_args().parts or parts
    if unknown := set(names) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    broken = [fault for name in names for fault in parts[name]()]
    for each in broken:
        print("FAULT:", each)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
