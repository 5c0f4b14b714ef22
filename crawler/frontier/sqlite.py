"""A crawl in one file, for one process."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from crawler import limits
from crawler.errors import ConfigError, CrawlError, StorageError
from crawler.frontier.database import FORMAT_VERSION, SCHEMA, check_version

_APPLICATION_ID = int.from_bytes(b"Mnly")
_CHECKED_UP_TO = 32 * limits.MIB  # in a larger file, damage is found where it is read
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedError(ConfigError):
    def __init__(self, path: Path | None, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}); restore it, or start over with --fresh")


class Sqlite:
    shared = False
    skip_locked = ""

    def __init__(
        self, path: Path | None, *, create: bool = False, may_be_empty: bool = True
    ) -> None:
        """With no path, SQLite keeps a nameless file that not even a crash leaves behind."""
        self._path, self._worker = path, 0
        try:
            mode = "rwc" if create else "rw"
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={mode}" if path else "",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise ConfigError(f"cannot open {path}: {error}") from None
        try:
            is_empty = self._check()
            if is_empty and not (create and may_be_empty):
                raise DamagedError(path, "it is empty")
            if create:
                self._prepare(is_empty)
        except BaseException:
            self.close()
            raise

    def _check(self) -> bool:
        """Before anything is written. Says whether the file is still empty."""
        if not self.rows("SELECT 1 FROM sqlite_master LIMIT 1"):
            return True
        if self.rows("PRAGMA application_id")[0][0] != _APPLICATION_ID:
            raise ConfigError(f"{self._path} is another program's database; set another --out")
        check_version(self.rows("PRAGMA user_version")[0][0], self._path)
        return False

    def _prepare(self, is_empty: bool) -> None:
        if self._path and self._path.stat().st_size <= _CHECKED_UP_TO:
            verdict = self.rows("PRAGMA quick_check(1)")[0][0]
            if verdict != "ok":
                raise DamagedError(self._path, verdict.splitlines()[-1])
        self.rows("PRAGMA journal_mode = WAL")
        self.rows("PRAGMA synchronous = NORMAL")  # a power cut may undo commits, but tears none
        self.rows("PRAGMA cache_size = -32000")
        self.rows("PRAGMA wal_autocheckpoint = 8000")
        if is_empty:
            schema = SCHEMA.format(
                id="INTEGER PRIMARY KEY", bytes="BLOB", unique_url="UNIQUE (url)", then_id=""
            )
            with self.transaction():
                for statement in schema.split(";"):
                    self.rows(statement)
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

    def setting_up(
        self, while_waiting: Callable[[], None]
    ) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()  # the folder's lock keeps others out

    def join(self) -> int:
        self._worker = int(self.rows("SELECT coalesce(max(id), 0) + 1 FROM workers")[0][0])
        self.rows("INSERT INTO workers (id, expires) VALUES (?, 0)", self._worker)
        return self._worker

    def dead_workers(self) -> list[int]:
        return [row[0] for row in self.rows("SELECT id FROM workers WHERE id <> ?", self._worker)]

    def is_alone(self) -> bool:
        return True

    def has_lease(self) -> bool:
        return True

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        self._connection.close()

    def _explained(self, error: sqlite3.Error) -> CrawlError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _DAMAGE:
            return DamagedError(self._path, error)
        advice = "; free some space and run the same command" * (
            code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        )
        return StorageError(f"cannot use {self._path or 'a temporary file'}: {error}{advice}")
