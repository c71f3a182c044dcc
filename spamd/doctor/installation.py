"""pyspamd's own settings, files and training."""

import os
import pwd
import shutil
import stat
from pathlib import Path
from shlex import quote

from spamd.compiled import build_trouble
from spamd.config import Listener, Settings, places
from spamd.config.endpoints import Maildir, Tcp, parse_address, parse_mode, parse_next_hop
from spamd.config.load import TRIAL_ADDRESS
from spamd.config.server_urls import without_secrets
from spamd.doctor.access import find_user, obstacle
from spamd.doctor.findings import Findings, ok, problem, warning
from spamd.errors import PyspamdError
from spamd.store.queries.status import Status
from spamd.store.queries.stored import Queries
from spamd.training.maintenance import catch_up

_LOW_SPACE = 200e6
_FEW_MESSAGES = 200
_LOPSIDED = 10


def check_settings(settings: Settings, config: Path | None) -> Findings:
    if config:
        yield ok(f"{config} is valid.")
        if config.stat().st_mode & stat.S_IWOTH:
            yield warning("Every user can change it.", f"chmod o-w {quote(str(config))}")
        if (
            without_secrets(settings.server) != settings.server
            and config.stat().st_mode & stat.S_IROTH
        ):
            yield warning(
                "Every user can read the database's password in it.",
                "Move it to a file of mode 0600, and end the URL with ?passfile=FILE",
            )
    else:
        yield warning("There is no file, so the defaults apply.", "pyspamd init")
    if settings.pass_through:
        yield warning("pass_through is set, so nothing is filtered.", "Remove it, and reload.")
    for listener in settings.listeners:
        yield from _check_listener(listener)


def check_build() -> Findings:
    if trouble := build_trouble():
        yield warning(*trouble)


def _check_listener(listener: Listener) -> Findings:
    name = listener.address
    if name == TRIAL_ADDRESS:
        yield warning(
            f"{name} is the trial listener, which no mail server uses.",
            "Add the listener that your snippet names.",
        )
    if listener.reject and listener.protocol == "spamc":
        yield warning(
            f"reject has no effect on {name}: a spamc client decides for itself.", "Remove it."
        )
    everyone = isinstance(parse_address(name), Tcp) or parse_mode(listener.socket_mode) & 0o002
    if listener.allow_tell and everyone:
        yield warning(
            f"Any user of a host that may connect to {name} can teach the filter.",
            "Keep allow_tell for a unix: socket with socket_mode 0660.",
        )


def check_permissions(settings: Settings, config: Path | None) -> Findings:
    database = settings.database
    if not (user := _daemon_user(database, config)):
        yield problem("The daemon's user does not exist.", "As root: pyspamd init")
        return
    beside = database.parent.iterdir() if database.parent.exists() else ()
    prefixes = f"{database.name}.", f"{database.name}-"  # the model file, the lock, SQLite's logs
    files = [database, *(one for one in beside if one.name.startswith(prefixes))]
    needs = [(database.parent, os.W_OK | os.X_OK), *((file, os.R_OK | os.W_OK) for file in files)]
    for listener in settings.listeners:
        if listener.next_hop and isinstance(hop := parse_next_hop(listener.next_hop), Maildir):
            needs.append((hop.path, os.W_OK | os.X_OK))
    closed = {
        found: path for path, mode in reversed(needs) if (found := obstacle(user, path, mode))
    }
    if config and (found := obstacle(user, config, os.R_OK)):
        closed[found] = config
    for found, wanted in closed.items():
        path = quote(str(found))
        fix = f"chown {user.pw_name}: {path} && chmod u+rwX {path}"
        if wanted == config or found != wanted.resolve():
            fix = f"chmod o+{'x' if found.is_dir() else 'r'} {path}"
        yield problem(f"{found} is closed to the daemon's user, {user.pw_name}.", fix)
    if not closed:
        yield ok(f"The daemon's user, {user.pw_name}, can use its files.")
    if os.access(database, os.F_OK) and all(
        step.stat().st_mode & bit
        for step, bit in ((database.parent, stat.S_IXOTH), (database, stat.S_IROTH))
    ):
        yield warning(
            "Every user can read the database, which holds text from people's mail.",
            f"chmod o= {quote(str(database))}*",
        )


def _daemon_user(database: Path, config: Path | None) -> pwd.struct_passwd | None:
    if config and places.is_system_config(config):
        return find_user(places.SYSTEM_USER)
    # Not whoever runs this: the fixes would hand them another user's files.
    owners = [path.stat().st_uid for path in (database, database.parent) if path.exists()]
    return find_user(next(filter(None, owners), 0 if database.exists() else os.geteuid()))


def check_database(settings: Settings, status: Status) -> Findings:
    if not status.exists:
        yield problem(f"{status.database} does not exist.", "pyspamd init")
        return
    trouble = status.server_trouble
    if status.server and not status.daemon_running:
        trouble = _try_server(settings)
    if trouble:
        yield problem(
            f"Nothing can be learned, and history is held back: {trouble}",
            "Mend that. Mail is scored meanwhile.",
        )
    elif status.server:
        yield ok(f"This host's copy follows {status.server}.")
    if not (damage := Queries(settings).find_damage()):
        yield ok(f"{status.database} is sound ({status.size / 1e6:,.1f} MB).")
    else:
        yield problem(
            f"{status.database} is damaged: {damage}",
            "Stop the daemon. Restore a backup, or move the file away and train again.",
        )
    if (free := shutil.disk_usage(settings.database).free) < max(_LOW_SPACE, status.size):
        yield warning(
            f"Its disk has only {free / 1e6:,.0f} MB free. On a full disk nothing is learned.",
            "Make room, or lower the values under retention.",
        )


def _try_server(settings: Settings) -> str:
    try:
        catch_up(settings)
    except PyspamdError as error:
        return str(error)
    return ""


def check_training(settings: Settings, status: Status) -> Findings:
    (fewest, scarce), (most, _) = sorted([(status.ham, "ham"), (status.spam, "spam")])
    learned = f"It has learned {status.ham:,} ham and {status.spam:,} spam"
    both = "pyspamd train --spam PATH... --ham PATH..."
    more = f"pyspamd train --{scarce} PATH..."
    if status.tagging:
        yield problem(f"Nothing is tagged yet. {status.tagging}", both)
    elif settings.starter:
        yield ok(f"{learned}, on top of the starter model. {status.advice}".rstrip())
    elif most > _LOPSIDED * fewest:
        yield warning(f"{learned}, so it knows little of {scarce}.", more)
    elif fewest < _FEW_MESSAGES:
        fix = both if most < _FEW_MESSAGES else more
        yield warning(f"{learned}. Expect mistakes below {_FEW_MESSAGES} of each.", fix)
    else:
        yield ok(f"{learned}.")
    if status.refusing and any(listener.reject for listener in settings.listeners):
        yield warning(
            f"reject is set, but spam is only tagged for now. {status.refusing}",
            "Train it on good mail with `pyspamd train --ham`.",
        )
