"""A crawl as it stood when one of its runs ended."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from msgspec import UNSET

from crawler.errors import ConfigError
from crawler.frontier import notes
from crawler.frontier.history import runs, versions
from crawler.models import ExtractOptions, StoredPage
from crawler.reports.source import Source

log = logging.getLogger(__name__)


def checked_run(source: Source, run: int, name: str) -> int:
    """Run 0 is the time before the crawl."""
    db = source.db
    first, last = notes.FIRST_RUN.read(db), notes.ENDED_RUN.read(db)
    if not isinstance(run, int) or isinstance(run, bool) or run < 0:
        raise ConfigError(f"{name}: {run!r} is not a run's number, which status gives")
    if 0 < run < first:
        raise ConfigError(
            f"{name}: the crawl was started over after run {first - 1}, so run {run} is gone;"
            " read all of it again"
        )
    if run > last:
        state = "has not ended" if run == notes.RUN.read(db) else "does not exist"
        ended = f"the last that has ended is {last}" if last else "none has ended yet"
        raise ConfigError(f"{name}: run {run} {state}; {ended}")
    if 0 < run < notes.MIGRATED_RUN.read(db):
        log.warning("an earlier release stored run %d, and kept only some of its versions", run)
    return run


class Past(Source):
    """It shares the database of the source that it is made from."""

    def __init__(self, present: Source, run: int) -> None:
        vars(self).update(vars(present))
        self._present, self._run = present, checked_run(present, run, "as_of")
        if not run:
            raise ConfigError("as_of: runs are numbered from 1")

    def options(self) -> ExtractOptions:
        options = runs.extract_options_as_of(self.db, self._run)
        if options is None and next(self.all_pages(), None):
            raise ConfigError(f"as_of: run {self._run} was stopped while it parsed its pages again")
        return options or ExtractOptions()

    def why_partial(self) -> str | None:
        return None

    def all_pages(self) -> Iterator[StoredPage]:
        yield from filter(None, map(self._as_it_stood, self._present.all_pages()))
        removed = versions.of_removed_lines(self.db, self._run)
        yield from (self._dated_back(page) for page in removed if page.run <= self._run)

    def page_of(self, row_id: int) -> StoredPage | None:
        page = self._present.page_of(row_id)
        return page and self._as_it_stood(page)

    def redirect_of(self, url: str) -> str | None:
        page = self.page_at(url)
        return page.record.redirect if page else None

    def _as_it_stood(self, page: StoredPage) -> StoredPage | None:
        found = versions.as_of(self.db, page, self._run)
        return found and self._dated_back(found)

    def _dated_back(self, page: StoredPage) -> StoredPage:
        page.record.change = UNSET  # which speaks of the latest refresh
        page.record.refuses = self.signals.refuses(page.record.url, self._run)
        return page
