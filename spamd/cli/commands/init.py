"""pyspamd init"""

import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import wrap

import click

from spamd.cli.options import config_option_value
from spamd.cli.shipped import TEMPLATE, UNIT, shipped_folder
from spamd.cli.terminal import say
from spamd.config import Settings, load_settings, places
from spamd.config.load import private_listener
from spamd.config.server_urls import without_secrets
from spamd.doctor.senders import PROPOSAL
from spamd.errors import PyspamdError
from spamd.pipeline import Pipeline
from spamd.training.maintenance import catch_up


@click.command("init")
def command() -> None:
    """Write a commented configuration file and create the database. Nothing is overwritten.

    As root, this sets up /etc/pyspamd, /var/lib/pyspamd and the user pyspamd. For anyone else it
    uses their own folders. With --config FILE it writes that file, with the database beside it.
    """
    named = places.named_config(config_option_value())
    root = os.geteuid() == 0
    config = named or (places.SYSTEM_CONFIG if root else places.user_config())
    system = places.is_system_config(config)
    beside = named and not system and named != places.user_config()
    database = Path("pyspamd.db") if beside else places.default_database(config)

    _write_config(config, database, public=system)
    settings = load_settings(config)
    if system and root:
        _make_state_folder(settings.database.parent, _system_user())
    existed = settings.database.exists()
    with Pipeline(settings) as pipeline:
        pipeline.trainer.create_database()  # one that exists is only checked
    say(f"{'Kept' if existed else 'Created'} the database {settings.database}")
    if settings.server:
        catch_up(settings)
        say(f"It is this host's copy of {without_secrets(settings.server)}")
    _say_next_steps(config, settings, system)


def _write_config(config: Path, database: Path, public: bool) -> None:
    if os.path.lexists(config):
        say(f"Kept the configuration {config}")
        return
    template = (shipped_folder() / TEMPLATE).read_text(encoding="utf-8")
    line = f"database: {json.dumps(str(database), ensure_ascii=False)}"
    text = re.sub(r"(?m)^database: .*$", lambda _: line, template)
    new_folder = not config.parent.exists()
    config.parent.mkdir(parents=True, exist_ok=True)
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    if public:  # the daemon's user must be able to read it, whatever root's umask is
        config.chmod(0o644)
        if new_folder:
            config.parent.chmod(0o755)
    say(f"Wrote the configuration {config}")


def _system_user() -> pwd.struct_passwd:
    name = places.SYSTEM_USER
    try:
        return pwd.getpwnam(name)
    except KeyError:
        pass
    useradd = shutil.which("useradd") or "/usr/sbin/useradd"  # plain `su` leaves sbin out of PATH
    home = ["--home-dir", str(places.SYSTEM_DATABASE.parent), "--no-create-home"]
    arguments = [useradd, "--system", "--user-group", *home, "--shell", "/usr/sbin/nologin", name]
    try:
        subprocess.run(arguments, check=True)
    except OSError, subprocess.CalledProcessError:
        raise PyspamdError(
            f"useradd could not add the user {name}. Add that user and group, then run init again"
        ) from None
    say(f"Added the user {name}")
    return pwd.getpwnam(name)


def _make_state_folder(folder: Path, user: pwd.struct_passwd) -> None:
    """The store gives new files to the folder's owner, so root's commands suit the daemon."""
    if folder.exists() and folder != places.SYSTEM_DATABASE.parent:
        return  # the administrator's own choice, perhaps shared with other programs
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.chown(folder, user.pw_uid, user.pw_gid)


def _say_next_steps(config: Path, settings: Settings, system: bool) -> None:
    shipped = shipped_folder()
    found = not os.environ.get("PYSPAMD_CONFIG") and places.find_config(None) == config
    program = "pyspamd" if found else f"pyspamd --config {shlex.quote(str(config))}"
    say()
    say("1. It tags spam from the first message. To do better, train it on a Maildir of your own:")
    say(f"     {program} train --account PATH")
    say("2. Start the daemon:")
    if system:
        if not Path("/lib/systemd/system/pyspamd.service").exists():  # the Debian package's
            say(f"     cp {shlex.quote(str(shipped / UNIT))} /etc/systemd/system/")
        executable = Path(sys.executable).with_name("pyspamd")
        if f"ExecStart={executable} " not in (shipped / UNIT).read_text(encoding="utf-8"):
            say(f"     # in that copy, make ExecStart begin with {executable}")
        say("     systemctl enable --now pyspamd")
    else:
        say(f"     {program} serve")
    for listener in settings.listeners:
        if listener.next_hop:
            say(f"   It takes mail on {listener.address} and passes it to {listener.next_hop}.")
        elif listener != private_listener(settings.database):
            say(f"   It speaks {listener.protocol} on {listener.address}.")
    say(f"3. Connect your mail server, with a snippet from {shipped / 'config'}")
    say("   Its first lines show the listener that it needs in the configuration.")
    say("4. Check the whole set-up:")
    say(f"     {program} doctor")
    if not settings.senders.authenticates:
        step = f"5. Let it tell who really sent a message. {PROPOSAL}"
        for line in wrap(step, 90, subsequent_indent="   "):
            say(line)
