"""What was exported to a folder, and from which crawl: a hidden SQLite file in that folder."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crawler.errors import ConfigError, StorageError
from crawler.reports.source import Source

MANIFEST = ".mannerly-exports"

_SEEDS_COMPARED = 1000


@dataclass(frozen=True)
class Owner:
    """A crawl, exported in one format.

    `--fresh` gives a crawl a new name. It is still the same crawl if it is stored in the same
    place and has a seed in common with the earlier one.
    """

    name: str = ""
    place: bytes = b""
    seeds: tuple[str, ...] = ()
    is_complete: bool = False  # if not, a page that it lacks may still exist

    @classmethod
    def of(cls, source: Source, form: str) -> Owner:
        place = source.folder.resolve() if source.folder else f"database {source.name}"
        first = (page.record for page in islice(source.pages(), _SEEDS_COMPARED))
        return cls(
            name=f"{form} {source.token}",
            place=os.fsencode(f"{form} {place}"),
            seeds=tuple(record.url for record in first if record.referrer is None),
            is_complete=source.summary().outcome in ("finished", "limit"),
        )


class Manifest:
    """The file is made, or touched, only when there is something new to note."""

    def __init__(self, folder: Path, owner: Owner) -> None:
        self._path, self._owner = folder / MANIFEST, owner
        self._db: sqlite3.Connection | None = None

    def digests_of(self, name: str) -> list[bytes]:
        if not self._path.exists():
            return []
        with self._transaction() as db:
            rows = db.execute("SELECT digest FROM files WHERE name = ?", (name,))
            return [digest for (digest,) in rows]

    def add(self, name: str, digest: bytes) -> None:
        with self._transaction() as db:
            sql = """INSERT INTO files VALUES (?, ?, ?) ON CONFLICT (name, digest)
                DO UPDATE SET owner = excluded.owner WHERE owner <> excluded.owner"""
            db.execute(sql, (name, digest, self._owner.name))

    def own_files(self) -> Iterator[tuple[str, bytes]]:
        """Names and digests, also those from before the crawl was started over."""
        if not self._path.exists():
            return
        with self._transaction() as db:
            if self._owner.is_complete:
                self._take_over_earlier_files(db)
                db.commit()
            sql = "SELECT name, digest FROM files WHERE owner = ?"
            yield from db.execute(sql, (self._owner.name,))

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _take_over_earlier_files(self, db: sqlite3.Connection) -> None:
        name = self._owner.name
        earlier = db.execute(
            "SELECT DISTINCT theirs.owner FROM seeds ours JOIN seeds theirs USING (place, url)"
            " WHERE ours.owner = ? AND theirs.owner <> ours.owner",
            (name,),
        )
        for (other,) in earlier.fetchall():
            db.execute("UPDATE files SET owner = ? WHERE owner = ?", (name, other))
            db.execute("DELETE FROM seeds WHERE owner = ?", (other,))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db or self._open() as db:
                yield db
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            is_full = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
            kind = StorageError if is_full else ConfigError
            raise kind(f"cannot use {self._path}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        db = self._db = sqlite3.connect(self._path, check_same_thread=False)
        db.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
            "CREATE TABLE IF NOT EXISTS files (name, digest, owner, PRIMARY KEY (name, digest));"
            "CREATE TABLE IF NOT EXISTS seeds (place, url, owner, PRIMARY KEY (place, url, owner))"
        )
        owner = self._owner
        rows = {(owner.place, url, owner.name) for url in owner.seeds}
        if rows != set(db.execute("SELECT * FROM seeds WHERE owner = ?", (owner.name,))):
            with db:
                db.execute("DELETE FROM seeds WHERE owner = ?", (owner.name,))  # it may have moved
                db.executemany("INSERT INTO seeds VALUES (?, ?, ?)", rows)
        return db
