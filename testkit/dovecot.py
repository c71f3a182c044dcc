"""A private Dovecot that takes mail over LMTP and serves it over IMAP."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from imapclient import IMAPClient

from testkit.foreground import Foreground
from testkit.waiting import eventually, free_port

_PROGRAM = shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
AVAILABLE = os.geteuid() == 0 and bool(_PROGRAM)
# Debian 13's packages, which run with their own /usr in a mount namespace.
_ROOT_2_4 = Path("/opt/dovecot-2.4")
AS_2_4 = ("unshare", "-m", "sh", "-c", f'mount --bind {_ROOT_2_4}/usr /usr && exec "$@"', "-")
AVAILABLE_2_4 = AVAILABLE and _ROOT_2_4.exists()
PASSWORD = "open-sesame"
MASTER, MASTER_PASSWORD = "trainer", "master-key"

_SETTINGS_2_3 = """\
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
mail_location = maildir:{folder}/mail/%u
passdb {{
  driver = passwd-file
  args = {folder}/masters
  master = yes
  result_success = continue
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
  default_fields = uid=nobody gid=nogroup home={folder}/home/%u
}}
"""
_SETTINGS_2_4 = """\
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = {folder}/certificate.pem
ssl_server_key_file = {folder}/key.pem
mail_driver = maildir
mail_path = {folder}/mail/%{{user}}
mail_home = {folder}/home/%{{user}}
mail_uid = nobody
mail_gid = nogroup
passdb masters {{
  driver = passwd-file
  passwd_file_path = {folder}/masters
  master = yes
  result_success = continue
}}
passdb passwd-file {{
  passwd_file_path = {folder}/users
}}
userdb passwd-file {{
  passwd_file_path = {folder}/users
}}
"""
_CONFIG = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap lmtp
listen = 127.0.0.1
auth_failure_delay = 0
auth_master_user_separator = *
mail_save_crlf = yes
mail_fsync = never
mail_max_userip_connections = 100
namespace inbox {{
  inbox = yes
{mailboxes}}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {port}
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {imap_port}
  }}
  inet_listener imaps {{
    port = {imaps_port}
  }}
}}
"""
_MAILBOX = "  mailbox {0} {{\n    special_use = \\{0}\n    auto = subscribe\n  }}\n"
_SIEVE_CONFIG = """\
protocol lmtp {{
  mail_plugins = $mail_plugins sieve
}}
plugin {{
  sieve_before = {folder}/sieve/junk.sieve
}}
"""
_SIEVE = """\
require ["fileinto", "mailbox"];
if header :is "X-Spam-Flag" "YES" { fileinto :create "Junk"; stop; }
"""


class Dovecot(Foreground):
    """Every user has PASSWORD, unless `users` maps each name to its own.

    `special_use` gives each Junk, Trash, Sent, Drafts and Archive. `sieve` files mail with
    X-Spam-Flag in Junk. `extra` is more configuration, in which {folder} stands for the server's.
    `certificate` is good for 127.0.0.1 and no other name; `imap_port` offers STARTTLS.
    """

    def __init__(self, users, *, sieve=False, special_use=True, extra="", version="2.3"):
        self.version, self.runner = version, AS_2_4 if version == "2.4" else ()
        self._users = users if isinstance(users, dict) else dict.fromkeys(users, PASSWORD)
        self._extra = (_SIEVE_CONFIG.format(folder="{folder}") if sieve else "") + extra
        self._special = ("Junk", "Trash", "Sent", "Drafts", "Archive") if special_use else ()
        self.port, self.imap_port, self.imaps_port = free_port(), free_port(), free_port()
        self.lmtp_url = f"lmtp://127.0.0.1:{self.port}"

    def __enter__(self):
        self.folder = folder = Path(tempfile.mkdtemp(prefix="pyspamd-dovecot-"))
        folder.chmod(0o755)
        for name in ("mail", "home", "sieve"):
            (folder / name).mkdir()
            shutil.chown(folder / name, "nobody")
        (folder / "sieve/junk.sieve").write_text(_SIEVE)
        (folder / "users").write_text(
            "".join(f"{user}:{{PLAIN}}{password}::::::\n" for user, password in self._users.items())
        )
        (folder / "masters").write_text(f"{MASTER}:{{PLAIN}}{MASTER_PASSWORD}\n")
        self.certificate = folder / "certificate.pem"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            " -subj /CN=dovecot -addext subjectAltName=IP:127.0.0.1"
            " -keyout key.pem -out certificate.pem"
        )
        subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
        self.config = folder / "dovecot.conf"
        self.config.write_text(
            ((_SETTINGS_2_4 if self.runner else _SETTINGS_2_3) + _CONFIG).format(
                folder=folder,
                port=self.port,
                imap_port=self.imap_port,
                imaps_port=self.imaps_port,
                mailboxes="".join(map(_MAILBOX.format, self._special)),
            )
            + self._extra.replace("{folder}", str(folder))
        )
        self._process = subprocess.Popen(
            [
                *self.runner,
                "/usr/sbin/dovecot" if self.runner else _PROGRAM,
                "-F",
                "-c",
                self.config,
            ]
        )
        eventually(lambda: "starting up" in self.log or self._process.poll() is not None)
        assert self._process.poll() is None, self.log
        return self

    def inbox(self, user):
        """The messages that no IMAP client has looked at yet."""
        return [path.read_bytes() for path in (self.folder / "mail" / user / "new").iterdir()]

    def url(self, user, scheme="imap"):
        port = self.imaps_port if scheme == "imaps" else self.imap_port
        return f"{scheme}://{user}@127.0.0.1:{port}"

    def client(self, user):
        """Logged in, as the user's own mail program would be."""
        client = IMAPClient("127.0.0.1", self.imap_port, ssl=False, timeout=30)
        client.plain_login(user, self._users[user])
        return client

    def messages(self, user, folder="INBOX"):
        with self.client(user) as client:
            client.select_folder(folder, readonly=True)
            fetched = client.fetch(client.search(), ["BODY.PEEK[]"])
        return [parts[b"BODY[]"] for parts in fetched.values()]

    def doveadm(self, *arguments):
        command = [*self.runner, "doveadm", "-c", self.config, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout
