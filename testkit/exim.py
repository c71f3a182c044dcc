"""A private Exim that runs the shipped ACL.

Debian's exim4-daemon-heavy conflicts with Postfix, so .ci/run unpacks it instead of installing it.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from testkit.foreground import Foreground
from testkit.postfix import SNIPPETS
from testkit.waiting import eventually, free_port

_PROGRAM = shutil.which("exim4", path="/opt/exim-heavy/usr/sbin")
AVAILABLE = os.geteuid() == 0 and bool(_PROGRAM)
LOGIN = "anna", "open-sesame"

_CONFIG = """\
primary_hostname = mx.example.org
qualify_domain = example.org
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
pid_file_path = {folder}/spool/pid
local_interfaces = 127.0.0.1.{port}
deliver_drop_privilege = true
keep_environment =
tls_advertise_hosts =
host_lookup =
acl_smtp_rcpt = accept
acl_smtp_data = check_data
spamd_address = 127.0.0.1 {filter_port}

begin acl
check_data:
.include {snippet}
  accept

begin routers
mailboxes:
  driver = manualroute
  route_list = * 127.0.0.1::{mailboxes}
  self = send
  transport = mailboxes

begin transports
mailboxes:
  driver = smtp
  hosts_try_fastopen =

begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_prompts = :
  server_condition = ${{if eq{{$auth2 $auth3}}{{{login}}}}}
  server_set_id = $auth2
"""


class Exim(Foreground):
    """Takes mail on `port`, asks the filter on `filter_port` and delivers all to `mailboxes`."""

    _LOG = "spool/mainlog"

    def __init__(self, filter_port, mailboxes):
        self.port = free_port()
        self._ports = {"port": self.port, "filter_port": filter_port, "mailboxes": mailboxes.port}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pyspamd-exim-"))
        self.folder.chmod(0o755)
        (self.folder / "spool").mkdir()
        shutil.chown(self.folder / "spool", "Debian-exim")
        snippet = shutil.copy(SNIPPETS / "exim-acl.conf", self.folder)
        config = self.folder / "exim.conf"
        config.write_text(
            _CONFIG.format(
                folder=self.folder, snippet=snippet, login=" ".join(LOGIN), **self._ports
            )
        )
        self.command = [_PROGRAM, "-C", config]
        self._process = subprocess.Popen([*self.command, "-bdf"])
        eventually(lambda: "daemon started" in self.log or self._process.poll() is not None)
        assert self._process.poll() is None, self.log
        return self
