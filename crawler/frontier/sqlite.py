"""A crawl in one file, for one process."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from crawler import limits
from crawler.errors import ConfigError, CrawlError, StorageError
from crawler.frontier import schema
from crawler.frontier.database import Dialect, Query
from crawler.frontier.rerun import migrate
from crawler.frontier.schema import FORMAT_VERSION
from crawler.models import request_key

_APPLICATION_ID = int.from_bytes(b"Mnly")
_CHECKED_UP_TO = 32 * limits.MIB  # in a larger file, damage is found where it is read
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_CANNOT_WRITE = (
    sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL,
)  # fmt: skip


class DamagedError(ConfigError):
    def __init__(self, path: Path | None, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}); restore it, or start over with --fresh")


class Sqlite:
    shared = False
    dialect = Dialect(
        id="INTEGER PRIMARY KEY",
        bytes="BLOB",
        key="TEXT",
        then_id="",
        text_of="CAST({} AS TEXT)",
        position="instr",
        key_of_url="request_key(url)",
        skip_locked="",
    )

    def __init__(
        self, path: Path | None, *, create: bool = False, may_be_empty: bool = True
    ) -> None:
        """With no path, SQLite keeps a nameless file that not even a crash leaves behind."""
        self._path = path
        self._clock_offset = time.time() - time.monotonic()  # setting the clock cuts no delay short
        try:
            if path and not create:
                self._connection = _connect_to_read(path)
            else:
                self._connection = _connect(path, "mode=rwc")
        except sqlite3.Error as error:
            raise ConfigError(f"cannot open {path}: {error}") from None
        self._connection.create_function("request_key", 1, request_key)
        try:
            version = self._version()
            if not version and not (create and may_be_empty):
                raise DamagedError(path, "it is empty")
            if create:
                self._prepare(version)
            elif version < FORMAT_VERSION:
                self.rows("BEGIN")  # which needs no right to write
                migrate.into_temporary_tables(self, version, "main")
                self.rows("COMMIT")
        except BaseException:
            self.close()
            raise

    def _version(self) -> int:
        """Before anything is written. 0 if the file is still empty."""
        if not self.rows("SELECT 1 FROM sqlite_master LIMIT 1"):
            return 0
        if self.rows("PRAGMA application_id")[0][0] != _APPLICATION_ID:
            raise ConfigError(f"{self._path} is another program's database; set another --out")
        version: int = self.rows("PRAGMA user_version")[0][0]
        schema.check_version(version, self._path)
        return version

    def _prepare(self, version: int) -> None:
        if self._path and self._path.stat().st_size <= _CHECKED_UP_TO:
            verdict = self.rows("PRAGMA quick_check(1)")[0][0]
            if verdict != "ok":
                raise DamagedError(self._path, verdict.splitlines()[-1])
        self.rows("PRAGMA journal_mode = WAL")
        self.rows("PRAGMA synchronous = NORMAL")  # a power cut may undo commits, but tears none
        self.rows("PRAGMA cache_size = -32000")
        self.rows("PRAGMA wal_autocheckpoint = 8000")
        if version < FORMAT_VERSION:
            with self.transaction():
                if version:
                    migrate.in_place(self, version)
                else:
                    schema.create(self)
                self.rows(f"PRAGMA application_id = {_APPLICATION_ID}")
                self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def rows(self, sql: str, *values: Any) -> list[Any]:
        if "(?*)" in sql:
            sql = sql.replace("(?*)", "(SELECT value FROM json_each(?))")
            values = tuple(json.dumps(v) if isinstance(v, list) else v for v in values)
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    def together(self, queries: Sequence[Query]) -> list[list[Any]]:
        return [self.rows(sql, *values) for sql, values in queries]

    def now(self) -> float:
        return time.monotonic() + self._clock_offset

    def close(self) -> None:
        self._connection.close()

    def _explained(self, error: sqlite3.Error) -> CrawlError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _DAMAGE:
            return DamagedError(self._path, error)
        message = f"cannot use {self._path or 'a temporary file'}: {error}"
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            message += "; free some space and run the same command"
        return StorageError(message)


def _connect(path: Path | None, options: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{options}" if path else ""
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def _connect_to_read(path: Path) -> sqlite3.Connection:
    """Even a reader writes an index beside the file, which a full or read-only disk refuses."""
    connection = _connect(path, "mode=rw")
    try:
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in _CANNOT_WRITE:
            return connection  # the first query explains it
        connection.close()
        # No crawl can be running on such a disk, so it is safe to read without locks.
        if not Path(f"{path}-wal").exists():
            return _connect(path, "immutable=1")
        connection = _connect(path, "mode=ro&vfs=unix-none")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps that index in memory
    return connection
