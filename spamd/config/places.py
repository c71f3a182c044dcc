"""Where the configuration and the database live when nobody says."""

import os
from pathlib import Path

lazy import platformdirs

SYSTEM_USER = "pyspamd"
SYSTEM_CONFIG = Path("/etc/pyspamd/pyspamd.yaml")
SYSTEM_DATABASE = Path("/var/lib/pyspamd/pyspamd.db")


def user_config() -> Path:
    return platformdirs.user_config_path("pyspamd") / "pyspamd.yaml"


def usual_configs() -> tuple[Path, Path]:
    return user_config(), SYSTEM_CONFIG


def named_config(named: Path | None) -> Path | None:
    """The file that --config or PYSPAMD_CONFIG names, whether or not it exists."""
    name = named or os.environ.get("PYSPAMD_CONFIG")
    return absolute(name, Path()) if name else None


def find_config(named: Path | None) -> Path | None:
    """The file to read. A broken link counts, so that it is an error and not a silent default."""
    return named_config(named) or next(filter(_may_exist, usual_configs()), None)


def is_system_config(config: Path) -> bool:
    return config.resolve().parent == SYSTEM_CONFIG.resolve().parent


def default_database(config: Path | None) -> Path:
    # The daemon and root share the system's file, so it must mean one database to both.
    if config and is_system_config(config):
        return SYSTEM_DATABASE
    return platformdirs.user_data_path("pyspamd") / "pyspamd.db"


def default_copy(config: Path) -> Path:
    """Never the default database, which a site that moves to a server still needs."""
    usual = is_system_config(config) or config == user_config()
    return (default_database(config) if usual else config).with_name(f"{config.stem}-copy.db")


def absolute(path: str | Path, folder: Path) -> Path:
    # Unlike Path.expanduser, this leaves a name such as "~old" alone if there is no such user.
    return (folder / os.path.expanduser(path)).absolute()  # noqa: PTH111


def _may_exist(path: Path) -> bool:
    try:
        path.lstat()
    except PermissionError:
        # A closed /etc/pyspamd holds a file; a closed home is someone else's, as after `su`.
        return path == SYSTEM_CONFIG
    except OSError:
        return False
    return True
