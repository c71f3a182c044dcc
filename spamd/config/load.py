"""From the file, or the lack of one, to settings that are complete and make sense together."""

import os
from pathlib import Path

from msgspec.structs import replace

from spamd.config import places
from spamd.config.endpoints import parse_address
from spamd.config.listeners import Listener
from spamd.config.server_urls import is_postgresql
from spamd.config.settings import Settings

TRIAL_ADDRESS = "127.0.0.1:10587"  # no snippet uses it, so no MTA's mail ends in the trial Maildir


def load_settings(named: Path | None = None) -> Settings:
    """The named file, else PYSPAMD_CONFIG, the usual places or the defaults. Raises ConfigError."""
    path = places.find_config(named)
    settings = _read(path) if path else Settings(database=places.default_database(None))
    maildir = settings.database.parent / "Maildir"
    trial = Listener(address=TRIAL_ADDRESS, next_hop=f"maildir:{maildir}")
    listeners = settings.listeners or (trial,)
    private = private_listener(settings.database)
    if all(one.address != private.address for one in listeners) and _can_listen(private):
        listeners += (private,)
    return replace(settings, listeners=listeners)


def private_listener(database: Path) -> Listener:
    """How `pyspamd filter` finds the daemon with no set-up. It is as closed as the database."""
    return Listener("spamc", f"unix:{database}.spamc", socket_mode="0600", allow_tell=True)


def socket_address(listener: Listener) -> str | tuple[str, int]:
    """What a client on this host connects to, as the socket module takes it."""
    address = parse_address(listener.address)
    if isinstance(address, Path):
        return str(address)
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address.host, address.host), address.port


def _can_listen(private: Listener) -> bool:
    """Nobody asked for this socket, so it must not be what keeps the daemon from starting."""
    try:
        path = Path(str(parse_address(private.address)))
        if os.path.lexists(path) and not (path.is_socket() and os.access(path, os.W_OK)):
            return False
        return path.parent.is_dir() and os.access(path.parent, os.W_OK | os.X_OK)
    except OSError, ValueError:  # the path is too long for a socket, or out of reach
        return False


def _read(path: Path) -> Settings:
    from spamd.config.checks import check_settings  # YAML is slow to import
    from spamd.config.document import Document

    document = Document(path)
    fields = document.read(Settings)
    database = fields.pop("database", None) or places.default_database(path)
    copy = fields.pop("local_copy", None)
    if isinstance(database, str):
        if not is_postgresql(database):
            document.refuse("database", "name a file, or a server as postgresql://USER@HOST/NAME")
        fields["server"], database = database, copy or places.default_copy(path)
    settings = Settings(database=places.absolute(database, path.parent), **fields)
    if settings.imap.accounts:
        settings = replace(settings, folder=path.parent)
    return check_settings(settings, document)
