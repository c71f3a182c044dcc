"""A private Dovecot that runs the files of config/dovecot, with only paths and a group changed."""

import shutil
import subprocess
from contextlib import contextmanager

from testkit.dovecot import Dovecot
from testkit.postfix import SNIPPETS

_GROUP = "mail"  # stands for pyspamd's own, which only a real installation has
_LOCAL_TRASH = "namespace inbox {\n  mailbox Papierkorb {\n    special_use = \\Trash\n"
_LOCAL_TRASH += "    auto = create\n  }\n}\n"


def tell_listener(site):
    address = f"unix:{site}/tell.sock"
    return {
        "protocol": "spamc",
        "address": address,
        "allow_tell": True,
        "socket_owner": f":{_GROUP}",
    }


@contextmanager
def dovecot_with_snippets(site, users, version="2.3", extra="", categories=False):
    folder = shutil.copytree(SNIPPETS / "dovecot", site / "dovecot")
    for path in folder.iterdir():
        text = path.read_text().replace("/etc/dovecot/pyspamd", str(folder))
        text = text.replace(
            "= ../pyspamd", f"= ../../{site.name}"
        )  # both are in the temporary folder
        text = text.replace("_groups pyspamd", f"_groups {_GROUP}")
        path.write_text(text.replace(" pyspamd = yes", f" {_GROUP} = yes"))
    name = "99-pyspamd-2.4.conf" if version == "2.4" else "99-pyspamd.conf"
    names = [name, *[name.replace("pyspamd", "pyspamd_categories")] * categories]
    extra += _LOCAL_TRASH + "".join(f"!include {folder}/{one}\n" for one in names)
    with Dovecot(users, extra=extra, version=version) as dovecot:
        subprocess.run([*dovecot.runner, "sievec", "-c", dovecot.config, folder], check=True)
        yield dovecot


def fill(dovecot, user, messages):
    with dovecot.client(user) as client:
        client.multiappend("INBOX", messages)


def saved_moves(daemon):
    return list(daemon.folder.glob("mail.db.moves/*.move"))
