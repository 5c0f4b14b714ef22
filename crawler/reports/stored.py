"""`StoredCrawl`: the Python form of the commands that read a crawl."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import msgspec

from crawler.archive.folder import DATABASE
from crawler.blocking import run_blocking
from crawler.errors import ConfigError, CrawlError
from crawler.frontier import notes
from crawler.frontier.sqlite import DamagedError
from crawler.models import ExtractOptions, Summary
from crawler.page import Page
from crawler.parse.extract_rules import check_selectors
from crawler.policy.signals import USES
from crawler.reports.changes.diff import Difference, differences
from crawler.reports.changes.past import Past, checked_run
from crawler.reports.explain import Explanation, explain
from crawler.reports.export import export
from crawler.reports.export.chunks.chunks import LEAST_SIZE, USUAL_SIZE, Chunks
from crawler.reports.export.items import items_of
from crawler.reports.export.markdown_files import LeftOut, MarkdownFiles
from crawler.reports.export.mirror import Mirror
from crawler.reports.export.selection import Selection
from crawler.reports.export.target import one_file
from crawler.reports.html.report import render
from crawler.reports.integrity import find_damage
from crawler.reports.links.links import LinkReport, check_links
from crawler.reports.source import Source, folder_of
from crawler.settings.config import Settings
from crawler.settings.paths import user_path

log = logging.getLogger(__name__)

AnyPath = str | os.PathLike[str]


class StoredCrawl:
    """A crawl's folder, or a database URL with the crawl's `name`. It may still be running.

    The bodies of a shared crawl are in its workers' `folders`.
    """

    def __init__(
        self, crawl: AnyPath, name: str | None = None, folders: Iterable[AnyPath] = ()
    ) -> None:
        self._crawl = os.fspath(crawl)
        self._callback_error: Exception | None = None
        with self._reading():
            self._source = Source(self._crawl, name, map(user_path, folders))

    def status(self) -> Summary:
        with self._reading():
            return self._source.summary()

    def pages(self, match: str | None = None, *, as_of: int | None = None) -> Iterator[Page]:
        """In crawl order, with their bodies if the archive has them."""
        with self._reading():
            options = notes.EXTRACT_OPTIONS.read(self._source.db) or ExtractOptions()
            for page in self._source_as_of(as_of).pages(match):
                stored = self._source.body(page)
                if stored is None and page.location and self._source.folder:
                    log.warning("the body of %s is damaged or missing", page.record.url)
                whole = Page.from_archive(page.record, stored, self._source.rendered(page))
                whole.set_items(page.items)
                whole.attach(options)
                yield whole

    def items(self, match: str | None = None, *, as_of: int | None = None) -> Iterator[Any]:
        """What the handlers yielded, for the pages whose URL matches."""
        with self._reading():
            yield from items_of(Selection(self._source_as_of(as_of), match))

    def explain(self, url: str) -> Explanation:
        with self._reading():
            return explain(self._source, url)

    def links(self) -> LinkReport:
        with self._reading():
            return check_links(self._source)

    def export(
        self,
        format: str,
        to: AnyPath,
        *,
        match: str | None = None,
        exclude: Iterable[str] | str = (),
        fields: Iterable[str] = (),
        extract: dict[str, Any] | None = None,
        main: str | None = None,
        strip: Iterable[str] | str = (),
        items: bool = False,
        all: bool = False,
        urls: bool = True,
        use: Iterable[str] | str | None = None,
        chunk_size: int | None = None,
        since: int | None = None,
        as_of: int | None = None,
        on_left_out: Callable[[LeftOut], object] = lambda page: None,
    ) -> int:
        """Write `jsonl`, `csv` or `chunks` to a file, `markdown` or `mirror` to a folder.

        With `items`, the handlers' items are written in place of the pages. Returns their number.
        Unless `all` is set, `markdown` and `chunks` leave out copies and noindex pages. `use`
        leaves out those whose site has opted out of it. `since` and `as_of` take the number of a
        run, and give what has changed since then, or what stood then.
        """
        if since is not None and as_of is not None:
            raise ConfigError("since and as_of exclude each other")
        if format not in export.FORMATS:
            raise ConfigError(f"format: {format!r} is not one of {', '.join(export.FORMATS)}")
        size = _checked_chunk_size(chunk_size, format)
        uses = [use] if isinstance(use, str) else list(use or ())
        if unknown := [each for each in uses if each not in USES]:
            raise ConfigError(f"use: {unknown[0]!r} is not one of {', '.join(USES)}")
        wanted = Settings.of(
            exclude=exclude, fields=fields, extract=extract or {}, main=main, strip=strip
        )
        check_selectors(wanted.extract_options)
        with self._reading():
            if since is not None:
                checked_run(self._source, since, "since")
            selection = Selection(self._source_as_of(as_of), match, wanted.exclude, since, uses)
            note_left_out = partial(self._call_back, on_left_out)
            for page in export.refused(selection, format, is_of_items=items):
                note_left_out(page)
            path = os.fspath(to)
            options = selection.stored_options.with_changes(wanted.extract_options)
            options = msgspec.structs.replace(options, keeps_urls=urls, keeps_digest=False)
            if items:
                return export.write_items(selection, format, path)
            if format == "mirror":
                return run_blocking(export.write_folder(selection, Mirror(), path))
            if format in ("jsonl", "csv"):
                return run_blocking(export.write_table(selection, options, format, path))
            options = msgspec.structs.replace(options, fields=("markdown",), extract={})
            files = MarkdownFiles(options, all, note_left_out)
            if format == "chunks":
                return run_blocking(export.write_chunks(selection, Chunks(files, size), path))
            return run_blocking(export.write_folder(selection, files, path))

    def diff(
        self, url: str | None = None, *, since: int | None = None, match: str | None = None
    ) -> Iterator[Difference]:
        """The pages that are new, changed or gone since a run, or else in the last refresh.

        Sitemaps and feeds are among them only if `url` or `match` asks for them.
        """
        with self._reading():
            yield from differences(self._source, url, since, match)

    def report(self, to: AnyPath) -> None:
        with self._reading(), one_file(to) as file:
            file.write(render(self._source))

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _source_as_of(self, run: int | None) -> Source:
        self._source.read_signals()
        return self._source if run is None else Past(self._source, run)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """An error is put down to damage only if the database proves to have some."""
        try:
            yield
        except (CrawlError, OSError):
            raise
        except Exception as error:
            if "://" in self._crawl or error is self._callback_error:
                raise
            path = folder_of(self._crawl) / DATABASE
            if path.is_file() and (damage := find_damage(path)):
                raise DamagedError(path, damage) from error
            raise

    def _call_back(self, callback: Callable[[LeftOut], object], page: LeftOut) -> None:
        try:
            callback(page)
        except Exception as error:
            self._callback_error = error
            raise


def _checked_chunk_size(size: int | None, format: str) -> int:
    if size is None:
        return USUAL_SIZE
    if format != "chunks":
        raise ConfigError("chunk_size: it is only for --format chunks")
    if not isinstance(size, int) or size < LEAST_SIZE:
        raise ConfigError(f"chunk_size: {size!r} is not a whole number of at least {LEAST_SIZE}")
    return size
