"""Where the daemon takes spamc requests, noted in the user's cache between runs of `filter`.

Reading the settings takes several times as long as all the rest. A note holds for as long as the
files and variables that led to it are the same, and losing it costs only time.
"""

# pathlib is slow to import.
# ruff: noqa: PTH100, PTH111, PTH116, PTH123

import marshal
import os

from spamd.protocols.spamc_client import SocketAddress

TYPE_CHECKING = False  # importing typing would add a fifth to the run
if TYPE_CHECKING:
    from spamd.config import Settings

_VARIABLES = ("PYSPAMD_CONFIG", "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


def recall(config: str | None) -> list[SocketAddress]:
    try:
        with open(_place(), "rb") as note:
            if os.fstat(note.fileno()).st_uid != os.geteuid():
                return []  # another user must not choose where our mail is sent
            files, grounds, addresses = marshal.load(note)
        return list(addresses) if grounds == _grounds(config, files) else []
    except OSError, EOFError, TypeError, ValueError:
        return []


def look_up(config: str | None) -> tuple[Settings, list[SocketAddress]]:
    """Read the settings, and make a new note. Raises ConfigError."""
    from contextlib import suppress
    from pathlib import Path

    from spamd.config import load_settings, places
    from spamd.config.load import socket_address

    named = places.named_config(Path(config) if config else None)
    files = [str(path) for path in ([named] if named else places.usual_configs())]
    grounds = _grounds(config, files)  # first, so that an edit meanwhile outdates the note
    settings = load_settings(named)
    listeners = [one for one in settings.listeners if one.protocol == "spamc"]
    # The private socket is the last in the settings, and the first to try.
    addresses = [socket_address(one) for one in reversed(listeners) if not one.submission]
    with suppress(OSError):
        place = Path(_place())
        place.parent.parent.mkdir(mode=0o700, exist_ok=True)
        place.parent.mkdir(mode=0o700, exist_ok=True)
        draft = place.with_suffix(f".{os.getpid()}")
        try:
            draft.touch(0o600, exist_ok=False)
            draft.write_bytes(marshal.dumps((files, grounds, addresses)))
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)
    return settings, addresses


def _place() -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return f"{cache}/pyspamd/daemon"


def _grounds(config: str | None, files: list[str]) -> list[object]:
    name = config or os.environ.get("PYSPAMD_CONFIG")
    return [name and os.path.abspath(name), *map(os.environ.get, _VARIABLES), *map(_version, files)]


def _version(file: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns
