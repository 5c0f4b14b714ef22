"""The pages that an export is of, parsed again where it asks for more than their lines have."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Iterable, Iterator

import msgspec

from crawler.models import PDF_TYPE, ExtractOptions, Record, Shell, StoredPage
from crawler.policy import redirects
from crawler.reports.source import Source
from crawler.settings.config import check_pattern
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

log = logging.getLogger(__name__)

_LOST_PAGES_NAMED = 100


class Selection:
    def __init__(
        self,
        source: Source,
        match: str | None,
        exclude: Iterable[str] = (),
        since: int | None = None,
        uses: Iterable[str] = (),
    ) -> None:
        self.uses = frozenset(uses)
        self.source, self.stored_options, self.since = source, source.options(), since
        self._match = check_pattern(match or "")
        self._exclude = [check_pattern(pattern) for pattern in exclude]
        self._assets: set[str] = set()
        self.lost = 0  # pages whose body is damaged or gone

    def has(self, url: str) -> bool:
        is_wanted = url in self._assets or self._match.search(url)
        return bool(is_wanted) and not any(pattern.search(url) for pattern in self._exclude)

    def add_assets(self) -> None:
        """Those of the pages that match, and those of these assets in turn."""
        for page in self.pages() if self._match.pattern else ():
            pending = list(page.link_info.assets)
            while pending:
                if (url := pending.pop()) not in self._assets:
                    self._assets.add(url)
                    if asset := self.source.page_at(url):
                        pending += filter(None, [asset.record.redirect, *asset.link_info.assets])

    def whole(self, source: Source) -> Selection:
        """The same choice of pages from that source, whenever they were stored."""
        exclude = (pattern.pattern for pattern in self._exclude)
        return Selection(source, self._match.pattern, exclude, uses=self.uses)

    def pages(self) -> Iterator[StoredPage]:
        return (page for page in self._candidates() if self.allows(page.record.refuses))

    def refused_pages(self) -> Iterator[StoredPage]:
        """Those that are left out because their site has opted out of a use."""
        if not self.uses or self.source.signals.last_run is None:
            return iter(())
        return (page for page in self._candidates() if not self.allows(page.record.refuses))

    def allows(self, refuses: list[str]) -> bool:
        return self.uses.isdisjoint(refuses)

    def earlier_refuses(self, page: StoredPage) -> list[list[str]]:
        """Those that a reader may have been given, at the end of the run `since` or later."""
        assert self.since is not None
        return self.source.signals.earlier(page, self.since)

    def _candidates(self) -> Iterator[StoredPage]:
        source, since = self.source, self.since
        if since is None:
            pages = source.all_pages()
        elif (source.signals.last_run or 0) <= since:
            pages = source.pages_since(since)
        else:
            pages = (p for p in source.all_pages() if p.run > since or self._has_new_refuses(p))
        return (page for page in pages if self.has(page.record.url))

    def _has_new_refuses(self, page: StoredPage) -> bool:
        return any(earlier != page.record.refuses for earlier in self.earlier_refuses(page))

    def must_parse(self, options: ExtractOptions) -> bool:
        stored = self.stored_options
        if not set(options.fields) <= set(stored.fields) or options.extract not in (
            {},
            stored.extract,
        ):
            return True
        if not options.wants_content:
            return False
        if not options.keeps_urls:
            return True
        is_outdated = options.rules != stored.rules and self.source.has_bodies()
        return is_outdated or (options.main, options.strip) != (stored.main, stored.strip)

    async def records(
        self, options: ExtractOptions, pool: Pool, pages: Iterable[StoredPage] | None = None
    ) -> AsyncIterator[tuple[StoredPage, Record]]:
        """Each page, and its line as the options want it."""
        must_parse = self.must_parse(options)

        def tasks() -> Iterator[tuple[StoredPage, Task | None]]:
            for page in self.pages() if pages is None else pages:
                if not (must_parse and _has_text(page.record)):
                    yield page, None
                elif task := self.task(page, options):
                    yield page, task

        async for page, result in pool.map(tasks()):
            record = page.record
            if result:
                result.parsed.fill_content(record, options)
                if result.parsed.error or record.rendered is None:
                    record.error, record.detail = result.parsed.error, result.parsed.detail
            elif must_parse:
                options.blank(record)
            else:
                for unwanted in set(self.stored_options.fields) - set(options.fields):
                    setattr(record, unwanted, msgspec.UNSET)
            yield page, record

    def task(self, page: StoredPage, options: ExtractOptions) -> Task | None:
        """None if the page's body is damaged or gone."""
        if stored := self.source.document(page):
            return task_for(page, *stored, options)
        self.lost += 1
        if self.lost <= _LOST_PAGES_NAMED:
            log.warning("%s is left out: its body is damaged or missing", page.record.url)
        return None


def has_content(source: Source, page: StoredPage) -> bool:
    """A page that a script has left may show content that its target never gave us."""
    if not (page.record.has_body and page.rendering and page.record.redirect):
        return page.record.has_body
    target = source.page_at(redirects.end_of(page.record.url, source.redirect_of))
    return page.rendering.shell is not Shell.EMPTY and not (target and target.record.ok)


def _has_text(record: Record) -> bool:
    kind = record.content_type or ""
    return record.has_body and (record.is_html or kind == PDF_TYPE or kind.startswith("text/"))
