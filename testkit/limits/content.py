"""Every straining shape of message, sent to a worker under a cap on its time."""

import tempfile
from contextlib import contextmanager

from testkit.daemon import peak_memory
from testkit.limits.shapes import SHAPES
from testkit.limits.site import Site

CPU_CAP_SECONDS = 5
PAST_THE_LIMITS = 12_000_000
SCORED = ("ham", "unsure", "spam")


@contextmanager
def running(next_hop=None):
    with tempfile.TemporaryDirectory() as folder:
        with Site(folder, next_hop or f"maildir:{folder}/maildir") as site:
            yield site
            print(f"the worker's peak memory: {peak_memory(site.worker) / 1e6:.0f} MB")
        assert "Traceback" not in site.daemon.log, site.daemon.log[-3000:]


def content(size=PAST_THE_LIMITS, protocols=("smtp", "milter", "spamc")):
    with running() as site:
        for name, shape in SHAPES.items():
            message, cells = shape(size), []
            for protocol in protocols:
                with site.timing() as spent:
                    verdict = site.verdict(protocol, message)
                cells.append(f"{protocol} {verdict} {1000 * spent[0]:.0f} ms")
                allowed = ("451 4.6.0",) if (name, protocol) == ("forgeries", "milter") else SCORED
                if verdict not in allowed or spent[0] > CPU_CAP_SECONDS:
                    yield f"{name}: {cells[-1]}"
            print(f"{name:<18}", *(f"{cell:<26}" for cell in cells))
