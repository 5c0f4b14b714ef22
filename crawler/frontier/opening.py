"""Opens a crawl for a run or a reader, and starts it over if that is asked for."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from crawler.archive.files import PAGES
from crawler.archive.folder import ANY_TOKEN, DATABASE, Folder
from crawler.errors import ConfigError
from crawler.frontier import notes
from crawler.frontier.leases import Leases
from crawler.frontier.sqlite import DamagedError, Sqlite
from crawler.policy.pace import Pace
from crawler.settings.config import Settings


class Remains(NamedTuple):
    """What outlasts a crawl that is started over."""

    waits: dict[str, Pace]  # that its hosts are still owed
    last_run: int = 0


def open_leases(settings: Settings, folder: Folder | None) -> Leases:
    if settings.database:
        from crawler.cluster.leases import SharedLeases  # its driver is an optional extra
        from crawler.cluster.postgres import Postgres

        return SharedLeases(Postgres(settings.database, str(settings.name), create=True), settings)
    if folder is None:
        return Leases(Sqlite(None, create=True), settings)
    path = folder.path / DATABASE
    if folder.has_lines() and not path.exists():
        advice = "start over with --fresh" if folder.lines_look_ours() else "set another --out"
        raise ConfigError(f"{folder.path} holds a {PAGES} but no {DATABASE}; {advice}")
    return Leases(Sqlite(path, create=True, may_be_empty=not folder.has_lines()), settings)


def clear_folder(folder: Folder, settings: Settings) -> Remains:
    """Remove a crawl."""
    if settings.database:
        return Remains({})  # other workers may be using it, so `Setup.start_over` decides
    remains, token, has_items = Remains({}), ANY_TOKEN, False
    try:
        if not (folder.path / DATABASE).exists():
            raise DamagedError(folder.path, "no database")
        with contextlib.closing(Sqlite(folder.path / DATABASE)) as db:
            remains = Remains(Leases(db, settings).waits(), notes.RUN.read(db))
            token = notes.TOKEN.read(db) or "none"
            checkpoint = notes.checkpoint_of(token).read(db)
            has_items = checkpoint is not None and checkpoint.items_length is not None
    except DamagedError:
        if folder.looks_foreign():
            raise ConfigError(
                f"the files in {folder.path} are not a crawl of ours; set another --out"
            ) from None
    folder.clear(token, has_items=has_items)
    return remains
