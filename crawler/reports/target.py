"""Writes exports, and overwrites nothing but an earlier export that no one has changed.

A hidden SQLite file in the target folder remembers what was written there.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import sqlite3
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from crawler.errors import ConfigError, StorageError

MANIFEST = ".mannerly-exports"


class Target:
    def __init__(self, folder: Path, owner: str = "") -> None:
        self._folder, self._owner = folder.resolve(), owner
        self._shown = folder
        self._manifest: sqlite3.Connection | None = None

    def check(self, name: str) -> None:
        """Raise if something that is not ours is in the way."""
        path = self._folder / name
        if path.resolve() != path:
            raise ConfigError(f"{self._shown / name} leads through a symbolic link")
        if path.exists():
            known = []
            if self._manifest or (self._folder / MANIFEST).exists():
                sql = "SELECT digest FROM files WHERE name = ?"
                known = self._open().execute(sql, (name,)).fetchall()
            if not path.is_file() or (_digest(path),) not in known:
                cause = "has changed since it was exported" if known else "exists and is no export"
                raise ConfigError(f"{self._shown / name} {cause}; move it, or pick another --to")

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """The file appears whole, or not at all."""
        self.check(name)
        path = self._folder / name
        draft = path.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = draft.open("xb")
        except OSError as error:
            raise ConfigError(f"cannot write {self._shown / name}: {error.strerror}") from None
        try:
            with file:
                yield file
            with self._open() as manifest:
                manifest.execute(
                    "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                    (name, _digest(draft), self._owner),
                )
            draft.replace(path)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise StorageError(f"cannot write {self._shown / name}: {cause}") from error
        finally:
            draft.unlink(missing_ok=True)

    def prune(self, is_current: Callable[[str], bool]) -> None:
        """Remove this owner's earlier files that are no longer wanted, unless they were changed."""
        if self._manifest:
            sql = "SELECT name, digest FROM files WHERE owner = ?"
            for name, digest in self._manifest.execute(sql, (self._owner,)):
                path = self._folder / name
                is_ours = path.is_relative_to(self._folder) and path.resolve() == path
                if not is_current(name) and is_ours and path.is_file() and _digest(path) == digest:
                    path.unlink()

    def close(self) -> None:
        if self._manifest:
            self._manifest.close()

    def _open(self) -> sqlite3.Connection:
        if not self._manifest:
            try:
                self._manifest = sqlite3.connect(self._folder / MANIFEST, check_same_thread=False)
                self._manifest.executescript(
                    "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
                    "CREATE TABLE IF NOT EXISTS files"
                    " (name, digest, owner, PRIMARY KEY (name, digest))"
                )
            except sqlite3.Error as error:
                raise ConfigError(f"cannot use {self._shown / MANIFEST}: {error}") from None
        return self._manifest


@contextlib.contextmanager
def one_file(to: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """`-` is standard output."""
    if to == "-":
        yield sys.stdout.buffer
        return
    path = Path(to).expanduser()
    if path.is_dir():
        raise ConfigError(f"{path} is a folder; name a file with --to")
    with contextlib.closing(Target(path.parent)) as target, target.writing(path.name) as file:
        yield file


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
