"""A private Postfix that runs one of the shipped snippets, with only its ports changed."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from testkit.daemon import runs
from testkit.waiting import eventually, free_port

SNIPPETS = Path(__file__).parents[1] / "config"
OUTSIDE = "127.0.0.2"  # on loopback, but not one of the addresses that Postfix calls its own
_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"
AVAILABLE = os.geteuid() == 0 and bool(shutil.which("postfix", path=_PATH))
_MASTER = "/usr/lib/postfix/sbin/master"
_PRIVATE = "active bounce corrupt defer deferred flush hold incoming private saved trace"
_QUEUES = dict.fromkeys(_PRIVATE.split(), 0o700) | {"maildrop": 0o730, "public": 0o710}

_MAIN = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mx.example.org
mydestination =
mynetworks = 127.0.0.1/32
alias_maps =
alias_database =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
smtpd_peername_lookup = no
smtpd_error_sleep_time = 0
in_flow_delay = 0
notify_classes =
virtual_mailbox_domains = example.org
virtual_transport = {transport}
default_transport = {transport}
relay_transport = error:
local_transport = error:
"""
# "mailboxes" stands for the final delivery. It changes nothing, so what differs is the snippet's.
_SERVICES = """\
pickup    unix  n - n 60 1 pickup
cleanup   unix  n - n - 0 cleanup
qmgr      unix  n - n 300 1 qmgr
rewrite   unix  - - n - - trivial-rewrite
bounce    unix  - - n - 0 bounce
defer     unix  - - n - 0 bounce
trace     unix  - - n - 0 bounce
proxymap  unix  - - n - - proxymap
showq     unix  n - n - - showq
error     unix  - - n - - error
retry     unix  - - n - - error
lmtp      unix  - - n - - lmtp
anvil     unix  - - n - 1 anvil
scache    unix  - - n - 1 scache
flush     unix  n - n 1000? 0 flush
postlog   unix-dgram n - n - 1 postlogd
mailboxes unix  - - n - - smtp -o smtp_line_length_limit=0 -o disable_mime_output_conversion=yes
"""
# The snippets that go in main.cf, and the listener that each asks for.
_FOR_MAIN = {
    "milter": {"protocol": "milter"},
    "shadow": {"protocol": "milter", "shadow": True},
    "lmtp": {"protocol": "lmtp"},
}


class Postfix:
    """Takes mail for example.org on `port`. All that leaves, bounces too, goes to `mailboxes`.

    The filter belongs on `filter_port`, and hands mail back to `return_url`. With None for the
    snippet there is no filter. `main` and `master` add to those files.
    """

    def __init__(self, snippet, mailboxes, main="", master=""):
        self.port, self.filter_port, self.return_port = free_port(), free_port(), free_port()
        self.return_url = f"smtp://127.0.0.1:{self.return_port}"
        self.listener = {"address": f"127.0.0.1:{self.filter_port}"}
        self._snippet, self._main_snippet = "smtp inet n - n - - smtpd\n", ""
        if snippet in _FOR_MAIN:
            self.listener |= _FOR_MAIN[snippet]
            self._main_snippet = (SNIPPETS / f"postfix-{snippet}.cf").read_text()
        elif snippet:
            self._snippet = (SNIPPETS / f"postfix-{snippet}.cf").read_text()
        self._snippet += master
        self._transport = f"mailboxes:[127.0.0.1]:{mailboxes.port}"
        self._main = main

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pyspamd-postfix-"))
        self.folder.chmod(0o755)  # pytest's own folders are closed to the user postfix
        for name in ("etc", "queue", "data"):
            (self.folder / name).mkdir()
        shutil.chown(self.folder / "data", "postfix")
        self._make_queues()
        snippet = self._with_own_ports(self._snippet)
        snippet = re.sub(r"(?m)^smtp(?= +inet)", f"127.0.0.1:{self.port}", snippet)
        main = _MAIN.format(folder=self.folder, transport=self._transport)
        main += self._with_own_ports(self._main_snippet) + self._main
        # The last line of a name counts, and Postfix would warn of the others.
        main = re.sub(r"(?m)^(\w+) =.*\n(?=(?:.*\n)*?\1 =)", "", main)
        for name, text in (("main.cf", main), ("master.cf", _SERVICES + snippet)):
            (self.folder / "etc" / name).write_text(text)
            os.utime(self.folder / "etc" / name, (0, 0))  # Postfix waits for a new file to settle
        self.run(_MASTER, "-w")
        return self

    def _make_queues(self):
        """As `postfix start` would, which takes seconds over its checks."""
        (self.folder / "queue/pid").mkdir()
        for name, mode in _QUEUES.items():
            (queue := self.folder / "queue" / name).mkdir()
            queue.chmod(mode)
            shutil.chown(queue, "postfix", "postdrop" if mode & 0o070 else None)

    def _with_own_ports(self, snippet):
        snippet = re.sub(r"\b1002[578]\b", str(self.filter_port), snippet)
        return re.sub(r"\b10026\b", str(self.return_port), snippet)

    def __exit__(self, *_):
        master = int((self.folder / "queue/pid/master.pid").read_text())
        os.kill(master, signal.SIGTERM)
        eventually(lambda: not runs(master))
        shutil.rmtree(self.folder, ignore_errors=True)

    def pick_up(self, message, sender, *recipients):
        """As cron sends mail."""
        command = [shutil.which("sendmail", path=_PATH), "-C", self.folder / "etc", "-i"]
        subprocess.run([*command, "-f", sender, *recipients], input=message, check=True)

    def run(self, program, *arguments):
        command = [shutil.which(program, path=_PATH), "-c", self.folder / "etc", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + self.log[-3000:]
        return done.stdout + done.stderr

    @property
    def log(self):
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def queued(self, *queues):
        queues = queues or ("incoming", "active", "deferred")
        return sum(len(files) for q in queues for *_, files in os.walk(self.folder / "queue" / q))

    def wait_until_empty(self, seconds=30):
        # Twice, as a message may move to a queue that has just been counted.
        eventually(
            lambda: not self.queued() and not self.queued(), seconds, lambda: self.log[-3000:]
        )

    def retry_deferred(self):
        self.run("postqueue", "-f")
