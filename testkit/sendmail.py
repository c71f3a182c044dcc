"""A private Sendmail that runs the shipped snippet, with only its port changed.

Debian's sendmail-bin conflicts with Postfix, so .ci/run unpacks it instead of installing it.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from testkit.foreground import Foreground
from testkit.postfix import SNIPPETS
from testkit.waiting import eventually, free_port

_PROGRAM = Path("/opt/sendmail/usr/libexec/sendmail/sendmail")
_MACROS = Path("/opt/sendmail/usr/share/sendmail/cf")
AVAILABLE = os.geteuid() == 0 and _PROGRAM.exists() and bool(shutil.which("m4"))

_CONFIG = """\
include(`{macros}/m4/cf.m4')
OSTYPE(`linux')
define(`confDOMAIN_NAME', `mx.example.org')
define(`QUEUE_DIR', `{folder}/queue')
define(`confPID_FILE', `{folder}/pid')
define(`confSERVICE_SWITCH_FILE', `{folder}/switch')
define(`confDONT_PROBE_INTERFACES', `True')
define(`confDEF_USER_ID', `nobody')
define(`confTO_IDENT', `0')
define(`confREFUSE_LA', `1000')
define(`confQUEUE_LA', `1000')
undefine(`ALIAS_FILE')
undefine(`STATUS_FILE')
define(`SMART_HOST', `relay:[127.0.0.1]')
define(`RELAY_MAILER_ARGS', `TCP $h {mailboxes}')
FEATURE(`nocanonify')
FEATURE(`accept_unresolvable_domains')
FEATURE(`no_default_msa')
DAEMON_OPTIONS(`Addr=127.0.0.1, Port={port}')
{snippet}
MAILER(`smtp')
"""
# Sendmail asks DNS about a host name that it does not know, and sleeps a minute if it has no dot.
_WITH_OWN_HOST_NAME = ["unshare", "--uts", "sh", "-c", 'hostname 127.0.0.1 && exec "$@"', "sh"]


class Sendmail(Foreground):
    """Takes mail on `port`, asks the milter on `filter_port` and delivers all to `mailboxes`."""

    def __init__(self, filter_port, mailboxes):
        self.port = free_port()
        snippet = (SNIPPETS / "sendmail-milter.mc").read_text().replace("10027", str(filter_port))
        self._facts = {"port": self.port, "mailboxes": mailboxes.port, "snippet": snippet}

    def __enter__(self):
        self.folder = folder = Path(tempfile.mkdtemp(prefix="pyspamd-sendmail-"))
        (folder / "queue").mkdir(0o700)
        (folder / "switch").write_text("hosts files\naliases files\n")
        source = _CONFIG.format(folder=folder, macros=_MACROS, **self._facts)
        with (folder / "sendmail.cf").open("w") as config:
            command = ["m4", f"-D_CF_DIR_={_MACROS}/"]
            subprocess.run(command, input=source, stdout=config, text=True, check=True)
        command = [*_WITH_OWN_HOST_NAME, _PROGRAM, "-C", folder / "sendmail.cf", "-bD"]
        self._process = subprocess.Popen(command)
        eventually(lambda: (folder / "pid").exists() or self._process.poll() is not None)
        assert self._process.poll() is None
        eventually(lambda: f"0100007F:{self.port:04X}" in Path("/proc/net/tcp").read_text())
        return self
