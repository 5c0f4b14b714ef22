"""`StoredCrawl`: the Python form of the commands that read a crawl."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from crawler.blocking import run_blocking
from crawler.config import Settings
from crawler.models import Summary
from crawler.page import Page
from crawler.parse.extract import check as check_rules
from crawler.reports.explain import Explanation, explain
from crawler.reports.export import Export
from crawler.reports.links import LinkReport, check_links
from crawler.reports.report import render
from crawler.reports.source import Source
from crawler.reports.target import one_file

AnyPath = str | os.PathLike[str]


class StoredCrawl:
    """A crawl's folder, or a database URL with the crawl's `name`. It may still be running.

    The bodies of a shared crawl are in its workers' `folders`.
    """

    def __init__(
        self, crawl: AnyPath, name: str | None = None, folders: Iterable[AnyPath] = ()
    ) -> None:
        self._source = Source(os.fspath(crawl), name, map(Path, folders))

    def status(self) -> Summary:
        return self._source.summary()

    def pages(self, match: str | None = None) -> Iterator[Page]:
        """In crawl order, with their bodies if the archive has them."""
        for page in self._source.pages(match):
            content_type, body = self._source.body(page) or (None, b"")
            yield Page.of(page.record, {"content-type": content_type} if content_type else {}, body)

    def explain(self, url: str) -> Explanation:
        return explain(self._source, url)

    def links(self) -> LinkReport:
        return check_links(self._source)

    def export(
        self,
        format: str,
        to: AnyPath,
        *,
        match: str | None = None,
        fields: Iterable[str] = (),
        extract: dict[str, Any] | None = None,
    ) -> int:
        """Write `jsonl` or `csv` to a file, `markdown` or `mirror` to a folder.

        Returns the number of pages.
        """
        shape = Settings.of(fields=fields, extract=extract or {}).shape
        check_rules(shape.extract)
        return run_blocking(Export(self._source, match, shape).write(format, os.fspath(to)))

    def report(self, to: AnyPath) -> None:
        with one_file(to) as file:
            file.write(render(self._source))

    def close(self) -> None:
        self._source.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
