"""The read interface that every report is written on: a crawl's database, and its archive."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from crawler import urls
from crawler.archive import damage, warc
from crawler.archive.folder import DATABASE, is_in_use
from crawler.errors import ConfigError, DisconnectedError
from crawler.frontier import notes, timings
from crawler.frontier.history.signals import SignalHistory
from crawler.frontier.reader import Reader
from crawler.frontier.sqlite import Sqlite
from crawler.frontier.summary import summarize
from crawler.models import ExtractOptions, Kind, Location, StoredPage, Summary
from crawler.reports.plain import printable
from crawler.settings.config import check_pattern
from crawler.settings.paths import user_path

T = TypeVar("T")


def folder_of(crawl: str) -> Path:
    """A crawl may also be named by a file in its folder."""
    path = user_path(crawl)
    return path.parent if path.is_file() else path


class Source(Reader):
    def __init__(self, crawl: str, name: str | None, folders: Iterable[Path]) -> None:
        self.folder: Path | None = None
        self._folders = list(folders)
        if "://" in crawl:
            from crawler.cluster.postgres import Postgres  # its driver is an optional extra

            if not name:
                raise ConfigError("a crawl in a database needs its --name")
            try:
                super().__init__(Postgres(crawl, name))
            except DisconnectedError as error:
                raise ConfigError(str(error)) from None
            self.name = name
        else:
            self.folder = folder_of(crawl)
            if not (self.folder / DATABASE).is_file():
                shown = urls.without_passwords(crawl)
                raise ConfigError(f"{shown} is not a crawl's folder: it has no {DATABASE}")
            super().__init__(Sqlite(self.folder / DATABASE))
            self.name = printable(self.folder.resolve().name)
            self._folders.append(self.folder)
        self.read_notes()
        self.read_signals()
        self.token = notes.TOKEN.read(self.db)
        self.seed_file_id = notes.SEED_FILE.read(self.db)
        self.limits_since = notes.LIMITS_SINCE.read(self.db)
        self.settings = notes.SETTINGS.read(self.db)

    def read_signals(self) -> None:
        """Again before each reading that gives lines, since a run may have come between."""
        self.signals = SignalHistory(self.db)

    def timings(self) -> Iterator[timings.Timing]:
        """Every request of the latest run that sent any. 0.1.0 stored none."""
        return timings.read(self.db)

    def is_seed(self, url: str) -> bool:
        row = self.row(url)
        return row is not None and row.kind is Kind.SEED

    def close(self) -> None:
        self.db.close()

    def summary(self) -> Summary:
        is_running = is_in_use(self.folder) if self.folder else self.has_live_workers()
        ended = notes.OUTCOME.read(self.db)
        return summarize(self, "running" if is_running else ended, self.folder)

    def why_partial(self) -> str | None:
        summary = self.summary()
        if summary.outcome in ("running", "interrupted"):
            return f"the crawl is {summary.outcome}"
        return "the crawl still has URLs waiting" if summary.waiting else None

    def options(self) -> ExtractOptions:
        options = notes.EXTRACT_OPTIONS.read(self.db)
        if options is None and self.counts().get("pages"):
            raise ConfigError("the crawl is being recomputed; let its command finish first")
        return options or ExtractOptions()

    def pages(self, match: str | None = None) -> Iterator[StoredPage]:
        pattern = check_pattern(match) if match else re.compile("")
        return (page for page in self.all_pages() if pattern.search(page.record.url))

    def body(self, page: StoredPage) -> tuple[str | None, bytes] | None:
        """With its Content-Type header."""
        return self._read(warc.read, page.location, page.record.url)

    def rendered(self, page: StoredPage) -> tuple[str, bytes] | None:
        location = page.rendering.location if page.rendering else None
        return self._read(warc.read_rendered, location, page.record.url)

    def document(self, page: StoredPage) -> tuple[str | None, bytes] | None:
        """What the page's line was made from."""
        return self.rendered(page) if page.has_rendered_copy else self.body(page)

    def _pages(self, condition: str, *values: Any) -> list[tuple[int, StoredPage]]:
        found = super()._pages(condition, *values)
        for _, page in found:
            page.record.refuses = self.signals.refuses(page.record.url)
        return found

    def _read(
        self, read: Callable[[Path, Location, str], T | None], location: Location | None, url: str
    ) -> T | None:
        if not location:
            return None
        for folder in self._folders:
            if found := read(folder, location, url):
                return found
            if (folder / location.file).exists():
                damage.note_damage(folder / location.file)
        return None

    def has_bodies(self) -> bool:
        try:
            self.require_bodies()
        except ConfigError:
            return False
        return True

    def require_bodies(self) -> None:
        if self.counts().get("unarchived"):
            raise ConfigError(
                "this export needs the pages' bodies, but the crawl was made without the archive;"
                " crawl again with --archive --fresh"
            )
        if self.folder:
            return
        for file in self.warc_files():
            if not any((folder / file).is_file() for folder in self._folders):
                raise ConfigError(
                    f"this export needs the archive, but {file} is missing;"
                    " name each worker's folder with --folder"
                )
