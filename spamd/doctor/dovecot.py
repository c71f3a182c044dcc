"""Whether Dovecot's moves can reach a listener that learns from them."""

import re
from pathlib import Path
from shlex import quote

from spamd.config import Settings
from spamd.config.endpoints import parse_address
from spamd.doctor.addresses import same_place
from spamd.doctor.findings import Findings, ok, problem, warning
from spamd.doctor.programs import assignments, output
from spamd.errors import PyspamdError

_SOCKET = "tell.sock"  # as the scripts of config/dovecot name it
_FILES = "99-pyspamd.conf for Dovecot 2.3, or 99-pyspamd-2.4.conf for 2.4"
_LIST = re.compile(r"(?m)^(mail_plugins|mail_access_groups) \{([^}]*)\}")  # as 2.4 prints one
_SCRIPT = re.compile(r"= (?:file:)?(/.*moved-(?:in|out)\.sieve)\n")


def check_dovecot(settings: Settings, file: Path | None) -> Findings:
    """Says nothing of a Dovecot that does not run our scripts, unless it was named."""
    command = "doveconf", *(("-c", str(file)) if file else ()), "-x", "-f", "protocol=imap"
    try:
        # The whole has other protocols' values too, so IMAP's own come last.
        text = output(*command) + output(*command, "mail_plugins", "mail_access_groups")
    except PyspamdError as error:
        if "99-pyspamd" not in str(error):
            raise
        yield problem(f"Dovecot cannot start: {error}", f"Keep only one file: {_FILES}.")
        return
    imap = {"mail_plugins": "", "mail_access_groups": ""} | assignments(text)
    imap |= {
        name: " ".join(re.findall(r"(\S+) = yes", items)) for name, items in _LIST.findall(text)
    }
    scripts = list(map(Path, dict.fromkeys(_SCRIPT.findall(text))))
    if not scripts:
        if file:
            yield warning("Moves to and from Junk teach nothing.", f"Add {_FILES}.")
        return
    faults = [*_check_socket(settings, imap), *_check_scripts(scripts)]
    if "imap_sieve" not in imap["mail_plugins"].split():
        fix = "Add imap_sieve to mail_plugins, for protocol imap."
        faults.append(problem("A later setting turns the scripts off.", fix))
    yield from faults or [ok("Moves to and from Junk teach the filter.")]


def _check_socket(settings: Settings, imap: dict[str, str]) -> Findings:
    socket = Path(f"{imap['base_dir']}/{imap.get('sieve_pipe_socket_dir', '')}/{_SOCKET}").resolve()
    if not any(
        one.allow_tell and same_place(parse_address(one.address), socket)
        for one in settings.listeners
    ):
        yield problem(
            f"Dovecot sends moved mail to {socket}, where no listener allows TELL.",
            "Add the listener from 99-pyspamd.conf, or correct sieve_pipe_socket_dir.",
        )
    elif socket.exists() and not socket.stat().st_mode & 0o002:
        groups = f"{imap['mail_access_groups']} {imap['mail_gid']}".replace(",", " ").split()
        if not {socket.group(), str(socket.stat().st_gid)} & set(groups):
            yield warning(
                f"{socket} is open to the group {socket.group()}, which Dovecot does not join.",
                f"Add {socket.group()} to mail_access_groups, for protocol imap.",
            )


def _check_scripts(scripts: list[Path]) -> Findings:
    for script in scripts:
        binary = script.with_suffix(".svbin")
        if not script.exists():
            yield problem(f"{script} is missing.", "Copy it from the snippets' dovecot folder.")
        elif not binary.exists() or binary.stat().st_mtime < script.stat().st_mtime:
            yield warning(
                f"{script} is not compiled, which slows every move.", f"sievec {quote(str(script))}"
            )
