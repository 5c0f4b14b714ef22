"""Opens a crawl's database for a run, and starts it over if that is asked for."""

from __future__ import annotations

import contextlib

from crawler.config import Settings
from crawler.errors import ConfigError
from crawler.frontier.database import TABLES, Database
from crawler.frontier.leases import HOST_COLUMNS
from crawler.frontier.ledger import read_note
from crawler.frontier.sqlite import DamagedError, Sqlite
from crawler.models import HostState
from crawler.outputs.files import PAGES, warc_files
from crawler.outputs.folder import ANY_TOKEN, DATABASE, Folder


def open_database(settings: Settings, name: str, folder: Folder | None) -> Database:
    if settings.database:
        from crawler.frontier.postgres import Postgres  # its driver is an optional extra

        return Postgres(settings.database, name, create=True)
    if folder is None:
        return Sqlite(None, create=True)
    path = folder.path / DATABASE
    if folder.has_lines() and not path.exists():
        advice = "start over with --fresh" if folder.lines_look_ours() else "set another --out"
        raise ConfigError(f"{folder.path} holds a {PAGES} but no {DATABASE}; {advice}")
    return Sqlite(path, create=True, may_be_empty=not folder.has_lines())


def clear_folder(folder: Folder) -> list[HostState]:
    """Remove a crawl. Returns the waits that its hosts are still owed."""
    waits, token = [], ANY_TOKEN
    try:
        if not (folder.path / DATABASE).exists():
            raise DamagedError(folder.path, "no database")
        with contextlib.closing(Sqlite(folder.path / DATABASE)) as db:
            waits, token = _waits(db), read_note(db, "token", str) or "none"
    except DamagedError:
        size = sum(path.stat().st_size for path in folder.path.glob(DATABASE))
        if not folder.lines_look_ours() and (
            folder.has_lines() or (size and not warc_files(folder.path, ANY_TOKEN))
        ):
            raise ConfigError(
                f"the files in {folder.path} are not a crawl of ours; set another --out"
            ) from None
    folder.clear(token)
    return waits


def clear_shared(db: Database) -> list[HostState]:
    """Inside a transaction, with no other worker running."""
    waits = _waits(db)
    for table in set(TABLES) - {"workers"}:
        db.rows(f"DELETE FROM {table}")
    return waits


def _waits(db: Database) -> list[HostState]:
    now = db.now()
    rows = db.rows(
        f"SELECT owner, {HOST_COLUMNS} FROM hosts WHERE owner IS NOT NULL OR paused_until > ?"
        " OR last_start + delay + crawl_delay > ?",
        *(now, now - 60),
    )
    waits = []
    for owner, *columns in rows:
        host = HostState(*columns)
        last = now if owner else host.last_start
        until = max(host.paused_until, last + host.crawl_delay)
        waits.append(HostState(host.name, last_start=last, paused_until=until))
    return waits
