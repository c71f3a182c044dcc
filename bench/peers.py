"""Other filters, each started empty in a private folder and reached over loopback or a pipe."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from spamd.model.labels import Label
from testkit.waiting import eventually, free_port


class Peer(NamedTuple):
    judge: Callable[[bytes], tuple[float, bool]]  # the score, and whether the peer would tag
    learn: Callable[[bytes, Label], object]


@contextmanager
def _bogofilter(home: Path) -> Iterator[Peer]:
    def run(flag: str, message: bytes) -> bytes:
        return _output(["bogofilter", "-C", "-d", str(home), flag], message, fine=(0, 1, 2))

    def judge(message: bytes) -> tuple[float, bool]:
        score = float(run("-TT", message))
        return score, score >= 0.99  # its default spam_cutoff

    run("-n", b"Subject: -\n\n-\n")  # it will not score without a word list
    yield Peer(judge, lambda message, label: run("-s" if label is Label.SPAM else "-n", message))


@contextmanager
def _crm114(home: Path) -> Iterator[Peer]:
    """OSBF, which its authors train only on mail that is not yet well on the right side."""
    method, thickness, longest = "<osbf unique microgroom>", 20, 500_000

    def run(program: str, message: bytes) -> bytes:
        return _output(["crm", f"-{{ {program} }}"], message[:longest])

    def judge(message: bytes) -> tuple[float, bool]:
        classify = f"classify {method} ({home}/spam.css | {home}/ham.css) (:said:)"
        said = run(f"isolate (:said:); {{ {classify} }}; output /:*:said:/", message)
        score = _number(rb"pR:\s*(\S+)", said)
        return score, score > 0

    def learn(message: bytes, label: Label) -> None:
        if judge(message)[0] * (1 if label is Label.SPAM else -1) < thickness:
            run(f"learn {method} ({home}/{label}.css)", message)

    for label in Label:
        run(f"learn {method} ({home}/{label}.css)", b"start")
    yield Peer(judge, learn)


_RSPAMD_CONFIG = """
lua = "%(home)s/probability.lua";
logging { type = "file"; filename = "%(home)s/log"; level = "error"; }
options {
  filters = ""; pidfile = "%(home)s/pid"; tempdir = "%(home)s"; hs_cache_dir = "%(home)s";
  dns { nameserver = ["127.0.0.1:%(dns)d"]; }
  url_tld = "${SHAREDIR}/effective_tld_names.dat"; allow_raw_input = true; words_decay = 600;
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
}
actions { add_header = 6; reject = 15; }
redis { servers = "127.0.0.1:%(redis)d"; }
classifier "bayes" {
  backend = "redis"; new_schema = true; min_learns = 1; min_tokens = 11;
  tokenizer { name = "osb"; }
  cache { }
  statfile { symbol = "BAYES_SPAM"; spam = true; }
  statfile { symbol = "BAYES_HAM"; spam = false; }
}
worker "controller" { bind_socket = "127.0.0.1:%(port)d"; secure_ip = "127.0.0.1"; count = 1; }
"""
# Its own symbols are rounded, and absent near even odds: too coarse to rank by.
_RSPAMD_PROBABILITY = """
local function report(task)
  local probability = task:get_mempool():get_variable("bayes_prob", "double")
  task:insert_result("PROBABILITY", 0, ("%.17g"):format(probability or 0.5))
end
rspamd_config:register_symbol({name = "PROBABILITY", type = "postfilter", callback = report})
"""


@contextmanager
def _rspamd(home: Path) -> Iterator[Peer]:
    """Its Bayes classifier alone, allowed to score from the first message."""
    port, redis = free_port(), free_port()

    def post(path: str, message: bytes) -> bytes:
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            link.request("POST", path, message)
            return link.getresponse().read()
        finally:
            link.close()

    def judge(message: bytes) -> tuple[float, bool]:
        symbols = json.loads(post("/checkv2", message).decode(errors="replace"))["symbols"]
        return float(symbols["PROBABILITY"]["options"][0]), "BAYES_SPAM" in symbols

    with ExitStack() as held:
        deaf_resolver = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        deaf_resolver.bind(("127.0.0.1", 0))
        places = {"home": home, "port": port, "redis": redis, "dns": deaf_resolver.getsockname()[1]}
        (home / "rspamd.conf").write_text(_RSPAMD_CONFIG % places)
        (home / "probability.lua").write_text(_RSPAMD_PROBABILITY)
        store = ["--bind", "127.0.0.1", "--port", str(redis), "--dir", str(home), "--save", ""]
        held.enter_context(_serving(["redis-server", *store], redis, home))
        private = [f"--var={name}={home}" for name in ("DBDIR", "RUNDIR", "LOGDIR")]
        command = ["rspamd", "--no-fork", "--insecure", "-c", f"{home}/rspamd.conf", *private]
        held.enter_context(_serving(command, port, home))
        yield Peer(judge, lambda message, label: post(f"/learn{label}", message))


_SPAMD = "/usr/sbin/spamd"
_SPAMASSASSIN_CONFIG = (
    "bayes_min_ham_num 1",
    "bayes_min_spam_num 1",
    "bayes_auto_learn 0",
    "bayes_auto_expire 0",
    "dns_available no",
)


@contextmanager
def _spamassassin(home: Path) -> Iterator[Peer]:
    """Its local rules and Bayes, with no network checks."""
    port = free_port()

    def spamc(message: bytes, *flags: str) -> bytes:
        place = ["-F", "/dev/null", "-d", "127.0.0.1", "-p", str(port), "-s", "50000000"]
        return _output(["spamc", *place, "--no-safe-fallback", *flags], message, fine=(0, 1))

    def judge(message: bytes) -> tuple[float, bool]:
        score = _number(rb"^(\S+)/5", spamc(message, "--check"))
        return score, score >= 5

    home.chmod(0o777)  # started by root, it works as nobody
    config = [f"--cf={line}" for line in (f"bayes_path {home}/bayes", *_SPAMASSASSIN_CONFIG)]
    command = [_SPAMD, "--local", "--allow-tell", "--nouser-config", "--syslog=stderr", *config]
    command += [f"--listen=127.0.0.1:{port}", "--max-children=1", "--max-conn-per-child=1000000"]
    command += ["--username=nobody"] if home.stat().st_uid == 0 else []
    with _serving(command, port, home):
        yield Peer(judge, lambda message, label: spamc(message, f"--learntype={label}"))


class Driver(NamedTuple):
    start: Callable[[Path], AbstractContextManager[Peer]]
    programs: tuple[str, ...]
    needs_headers: bool = False


DRIVERS = {
    "bogofilter": Driver(_bogofilter, ("bogofilter",)),
    "crm114": Driver(_crm114, ("crm",)),
    "rspamd": Driver(_rspamd, ("rspamd", "redis-server")),
    "spamassassin": Driver(_spamassassin, (_SPAMD, "spamc"), needs_headers=True),
}


def installed() -> list[str]:
    return [name for name, driver in DRIVERS.items() if all(map(shutil.which, driver.programs))]


@contextmanager
def started(name: str) -> Iterator[Peer]:
    with tempfile.TemporaryDirectory(prefix="peer-") as outer:
        Path(outer).chmod(0o711)
        home = Path(tempfile.mkdtemp(dir=outer))
        with DRIVERS[name].start(home) as peer:
            yield peer


def _output(command: list[str], message: bytes, fine: tuple[int, ...] = (0,)) -> bytes:
    """A peer that fails stops the run: a made-up score would flatter us."""
    done = subprocess.run(command, input=message, capture_output=True)
    if done.returncode not in fine:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr[-500:]!r}")
    return done.stdout


def _number(pattern: bytes, said: bytes) -> float:
    if found := re.search(pattern, said):
        return float(found[1])
    raise RuntimeError(f"no score in {said[:500]!r}")


@contextmanager
def _serving(command: list[str], port: int, home: Path) -> Iterator[None]:
    log = home / f"{Path(command[0]).name}.out"

    def listening() -> bool:
        if server.poll() is not None:
            raise RuntimeError(f"{command[0]} ended: {log.read_text(errors='replace')[-1000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            eventually(listening, 600, log.read_text)
            yield
        finally:
            server.terminate()
