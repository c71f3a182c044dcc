"""Listening sockets. The supervisor holds them, so connections wait while workers come and go."""

import errno
import os
import shutil
import socket
from collections.abc import Iterable
from pathlib import Path

from spamd.config import Listener
from spamd.config.endpoints import Address, parse_address, parse_mode, parse_owner
from spamd.daemon.log import log
from spamd.errors import ConfigError

BACKLOG = 4096

_FIXES = {
    errno.EADDRINUSE: "stop what is listening there, or choose another address",
    errno.EACCES: "choose a port above 1023, or a folder that this user may write to",
    errno.ENOENT: "create its folder first",
}


class Sockets(dict[Address, socket.socket]):
    def listen_on(self, listeners: Iterable[Listener]) -> None:
        """Hold exactly these, keeping those already held. On ConfigError nothing has changed."""
        before = set(self)
        wanted = {parse_address(listener.address): listener for listener in listeners}
        try:
            for address in wanted:
                if address not in self:
                    self[address] = _bind(address)
            for address, listener in wanted.items():
                if isinstance(address, Path):
                    _give_access(address, listener)
        except (OSError, ConfigError) as error:
            self._release(set(self) - before)
            if isinstance(error, ConfigError):
                raise
            fix = _FIXES.get(error.errno or 0, "choose another address")
            cause = os.strerror(error.errno) if error.errno else error
            raise ConfigError(f"cannot listen on {address}: {cause}; {fix}") from None
        self._release(before.difference(wanted))

    def _release(self, addresses: Iterable[Address]) -> None:
        for address in addresses:
            self.pop(address).close()
            if isinstance(address, Path):
                address.unlink(missing_ok=True)


def _bind(address: Address) -> socket.socket:
    if not isinstance(address, Path):
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            return socket.create_server(
                (address.host, address.port), family=family, backlog=BACKLOG
            )
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise
        log.warning(
            "%s is not an address of this host; it is listened on once it becomes one", address
        )
        early = socket.socket(family)
        early.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        early.setsockopt(socket.IPPROTO_IP, socket.IP_FREEBIND, 1)
        early.bind((address.host, address.port))
        early.listen(BACKLOG)
        return early
    if address.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(address)) == errno.ECONNREFUSED:
                address.unlink()  # left behind by a daemon that was killed
    umask = os.umask(0o177)  # whoever can connect can relay, so closed until it has its owner
    try:
        return socket.create_server(str(address), family=socket.AF_UNIX, backlog=BACKLOG)
    finally:
        os.umask(umask)


def _give_access(path: Path, listener: Listener) -> None:
    user, group = parse_owner(listener.socket_owner)
    try:
        if user or group:  # otherwise a set-group-ID folder may choose the group
            shutil.chown(path, user or -1, group or -1)
    except LookupError as error:
        raise ConfigError(f"socket_owner of {path}: {error}") from None
    except PermissionError:
        raise ConfigError(
            f"cannot give {path} to {listener.socket_owner}: only root may name another user, or "
            "a group that it is not in. Write socket_owner as :GROUP, and add this user to it"
        ) from None
    path.chmod(parse_mode(listener.socket_mode))
