"""A line for each chunk of the pages that a Markdown export keeps."""

from __future__ import annotations

import contextlib
import hashlib
import logging
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import NamedTuple
from urllib.parse import quote

from crawler import urls
from crawler.frontier.history import versions
from crawler.models import Record, StoredPage
from crawler.parse.parsed import Place
from crawler.reports.changes.past import Past
from crawler.reports.export import updates
from crawler.reports.export.chunks import sections
from crawler.reports.export.corpus import Corpus
from crawler.reports.export.markdown_files import MarkdownFiles, has_markdown
from crawler.reports.export.selection import Selection
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task

log = logging.getLogger(__name__)

USUAL_SIZE, LEAST_SIZE = 2000, 50

_SAFE_IN_FRAGMENT = "!$&'()*+,;=:@/?"

Line = dict[str, object]


class Chunks(NamedTuple):
    files: MarkdownFiles  # which chooses the pages
    size: int

    async def lines(self, selection: Selection, pool: Pool) -> AsyncGenerator[Line]:
        source, since = selection.source, selection.since
        whole = selection.whole(source)  # whether a page is kept depends on all the others
        with contextlib.closing(Corpus(source)) as now, contextlib.ExitStack() as stack:
            await self.files.choose(now, whole, pool)
            pages = (page for page in whole.pages() if _has(now, page))
            if since is not None:
                then = stack.enter_context(contextlib.closing(await self._then(selection, pool)))
                pages = (p for p in pages if _is_news(selection, p, since) or not _has(then, p))
                for record in _gone(selection, then, now):
                    yield updates.gone(record)
            async for record, markdown, places in self._parsed(pages, now, whole, pool):
                for line in self._of_page(record, markdown, places):
                    yield line
        selection.lost = whole.lost

    async def _then(self, selection: Selection, pool: Pool) -> Corpus:
        """What this export had when the run `since` ended."""
        if not selection.since:
            return Corpus(selection.source)
        past = Past(selection.source, selection.since)
        corpus = Corpus(past)
        quiet = self.files._replace(on_left_out=lambda page: None, is_quiet=True)
        await quiet.choose(corpus, selection.whole(past), pool)
        return corpus

    async def _parsed(
        self, pages: Iterator[StoredPage], corpus: Corpus, selection: Selection, pool: Pool
    ) -> AsyncIterator[tuple[Record, str, dict[int, Place]]]:
        """The Markdown of a line has no anchors, so each page is parsed again."""
        has_bodies = selection.source.has_bodies()
        if not has_bodies:
            log.warning("the pages' bodies are not at hand, so the chunks' URLs have no anchors")

        def tasks() -> Iterator[tuple[Record, Task | None]]:
            for page in pages:
                if not has_bodies:
                    yield page.record, None
                elif task := selection.task(page, self.files.options):
                    task.document.wants_places, task.only_fields = True, page.record.is_html
                    yield page.record, task

        async for record, result in pool.map(tasks()):
            if result and result.parsed.markdown:
                yield record, result.parsed.markdown, result.parsed.places
            else:
                yield record, corpus.markdown_of(record.unique_url) or "", {}

    def _of_page(self, record: Record, markdown: str, places: dict[int, Place]) -> Iterator[Line]:
        seen: Counter[str] = Counter()
        for headings, anchor, text in sections.cut(markdown, places, self.size):
            seen[text] += 1
            name = f"{record.unique_url}\n{seen[text]}\n{text}"
            line: Line = {
                "id": hashlib.sha256(name.encode()).hexdigest()[:32],
                "url": _with_anchor(record.url, anchor),
                "page": record.url,
                "title": record.title or "",
                "headings": headings,
                "text": text,
            }
            yield line | ({"request": record.request} if record.request else {})


def _is_news(selection: Selection, page: StoredPage, since: int) -> bool:
    return updates.is_news(selection, page) or page.link_info.anchors_changed_in > since


def _has(corpus: Corpus, page: StoredPage) -> bool:
    """A page that says nothing has no chunks."""
    return bool((corpus.markdown_of(page.record.unique_url) or "").strip())


def _gone(selection: Selection, then: Corpus, now: Corpus) -> Iterator[Record]:
    for page in selection.source.all_pages():
        if not selection.has(page.record.url) or _has(now, page):
            continue
        if _has(then, page) or _was_exported_meanwhile(selection, page):
            yield page.record
    yield from updates.removed_lines(selection, lambda page: has_markdown(selection.source, page))


def _was_exported_meanwhile(selection: Selection, page: StoredPage) -> bool:
    """Or may have been, by a reader that exported while a later run was under way."""
    source, since = selection.source, selection.since
    assert since is not None
    was_allowed = any(map(selection.allows, selection.earlier_refuses(page)))
    if not selection.allows(page.record.refuses):
        return was_allowed and page.run > since and has_markdown(source, page)
    earlier = versions.since(source.db, page.row_id, since) if page.run > since else ()
    return any(version.run > since and has_markdown(source, version) for version in earlier)


def _with_anchor(url: str, anchor: str | None) -> str:
    """A route has taken the fragment for itself."""
    return f"{url}#{quote(anchor, _SAFE_IN_FRAGMENT)}" if anchor and not urls.is_route(url) else url
