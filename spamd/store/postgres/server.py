"""A connection to PostgreSQL that is made when needed, never hangs, and fails in plain words."""

import math
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from spamd.config.server_urls import without_secrets
from spamd.errors import ConfigError, PyspamdError, StoreError, TryLaterError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError as missing:
    raise ConfigError(
        "a postgresql:// database needs psycopg: pip install 'pyspamd[postgresql]'"
    ) from missing

Row = tuple[Any, ...]

ROWS_AT_ONCE = 1000
PATIENCE_SECONDS = 15.0  # with a silent server; and the server's, with a silent holder of the lock
_DEFAULTS = {
    "application_name": "pyspamd",
    "connect_timeout": "3",
    "target_session_attrs": "read-write",  # of several servers in the URL, the primary
}
_LOCK = 0x70797370  # "pysp"
_LOCK_SECONDS = 10
# A standby, and a server that has lost patience with us.
_PASSING = psycopg.errors.ReadOnlySqlTransaction, psycopg.errors.IdleInTransactionSessionTimeout


class Server:
    def __init__(self, url: str) -> None:
        self.name = without_secrets(url)
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # its text may quote the password
            raise ConfigError(
                f"{self.name} is not a URL that PostgreSQL understands. Check the names after "
                "the ?, and write a % in a password as %25"
            ) from None
        self._connection: psycopg.Connection[Row] | None = None
        self._patience = PATIENCE_SECONDS
        self._deadline = math.inf

    @property
    def connected(self) -> bool:
        return self._connection is not None

    def connect(self) -> None:
        with self._plain_errors():
            self._connection = connection = psycopg.connect(
                **self._options, autocommit=True, client_encoding="UTF8", prepare_threshold=None
            )
        threading.Thread(target=self._watch, args=(connection,), daemon=True).start()
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            self.close()
            raise StoreError(
                f"{self.name} is in {encoding}, which cannot hold all mail. "
                "Make it with: createdb --encoding UTF8 --template template0"
            )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def run(self, statement: str, values: Sequence[object] | None = None) -> list[Row]:
        with self._asking() as connection:
            cursor = connection.execute(statement, values, binary=values is not None)
            return cursor.fetchall() if cursor.description else []

    def batches(self, query: str, values: Sequence[object]) -> Iterator[list[Row]]:
        """For more rows than memory holds."""
        assert self._connection
        rows = self._connection.cursor().stream(query, values, binary=True)
        while True:
            with self._asking():
                batch = list(islice(rows, ROWS_AT_ONCE))
            if not batch:
                return
            yield batch

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", PATIENCE_SECONDS):
            yield

    @contextmanager
    def turn(self, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
        """A transaction during which no other host writes."""
        begin = (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f" SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';"
            f" SET LOCAL idle_in_transaction_session_timeout = '{patience}s';"
            f" SELECT pg_advisory_xact_lock({_LOCK})"
        )
        with self._transaction(begin, patience):
            yield

    @contextmanager
    def _transaction(self, begin: str, patience: float) -> Iterator[None]:
        try:
            self.run(begin)
            self._patience = patience
            yield
            self.run("COMMIT")
        except BaseException:
            self.close()  # which rolls back, whatever state the connection is in
            raise
        finally:
            self._patience = PATIENCE_SECONDS

    @contextmanager
    def _asking(self) -> Iterator[psycopg.Connection[Row]]:
        assert self._connection
        self._deadline = time.monotonic() + self._patience
        try:
            with self._plain_errors():
                yield self._connection
        finally:
            self._deadline = math.inf

    def _watch(self, connection: psycopg.Connection[Row]) -> None:
        """libpq waits for ever on a server that is stuck but keeps the connection."""
        while self._connection is connection:
            if time.monotonic() > self._deadline:
                with (
                    suppress(OSError, psycopg.Error),
                    socket.socket(fileno=os.dup(connection.fileno())) as line,
                ):
                    line.shutdown(socket.SHUT_RDWR)
            time.sleep(0.5)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            self.close()
            raise self._describe(error) from error

    def _describe(self, error: psycopg.Error) -> PyspamdError:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        if time.monotonic() > self._deadline:
            cause = f"no answer in {self._patience:g} seconds"
        elif isinstance(error, psycopg.errors.LockNotAvailable):
            cause = "another host is still writing; try again"
        passing = isinstance(error, (psycopg.OperationalError, *_PASSING))
        return (TryLaterError if passing else StoreError)(f"{self.name}: {cause}")
