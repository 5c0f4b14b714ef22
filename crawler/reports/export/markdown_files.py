"""A folder with a Markdown file for each page that is worth one."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from crawler.models import PDF_TYPE, ExtractOptions, Record, StoredPage
from crawler.parse import sniff
from crawler.reports.export import variants
from crawler.reports.export.corpus import UNREADABLE, Corpus
from crawler.reports.export.names import HTML_SUFFIXES, Names
from crawler.reports.export.selection import Selection, has_content
from crawler.reports.export.target import Target
from crawler.reports.source import Source
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

log = logging.getLogger(__name__)

_TIME_OF_FETCH = re.compile(rb"^fetched_at: .*", re.MULTILINE)
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class LeftOut(NamedTuple):
    url: str
    reason: str
    detail: str | None  # the page that stands for it, or what went wrong


class MarkdownFiles(NamedTuple):
    options: ExtractOptions
    keeps_all: bool
    on_left_out: Callable[[LeftOut], object]
    is_quiet: bool = False

    @staticmethod
    def suffix_of(record: Record) -> tuple[str, tuple[str, ...]] | None:
        if sniff.is_markdown(record.content_type, record.url):
            return ".md", (".markdown", ".mdx", ".txt", *HTML_SUFFIXES)
        return (".md", HTML_SUFFIXES) if record.is_html or record.content_type == PDF_TYPE else None

    async def write(self, selection: Selection, names: Names, target: Target, pool: Pool) -> int:
        with contextlib.closing(Corpus(selection.source)) as corpus:
            await self.choose(corpus, selection, pool)
            for url, _, _ in corpus.left_out():
                names.take_back(url)  # so that its file of an earlier export goes
            written = 0
            async for record in self._kept(corpus, selection, pool):
                front_matter = _front_matter(record, corpus.date_of(record.unique_url))
                content = f"{front_matter}\n{record.markdown or ''}\n".encode()
                target.write(names.of(record.unique_url) or "", content, _TIME_OF_FETCH)
                written += 1
            return written

    async def choose(self, corpus: Corpus, selection: Selection, pool: Pool) -> None:
        """Pages are compared with their links, even if they are written without."""
        options = replace(self.options, keeps_urls=True)
        pages = (page for page in selection.pages() if has_markdown(selection.source, page))
        async for page, record in selection.records(options, pool, pages):
            if _is_unreadable(record):
                if not self.is_quiet:
                    log.warning("%s is left out: %s", record.url, record.detail)
                self.on_left_out(LeftOut(record.url, UNREADABLE, record.detail))
            else:
                corpus.add(page, record)
        if not self.keeps_all:
            for page in selection.source.all_pages():
                corpus.survey(page)
            await self._read_possible_copies(corpus, selection, pool)
            corpus.thin_out()
        for left_out in map(LeftOut._make, corpus.left_out()):
            self.on_left_out(left_out)

    async def _read_possible_copies(self, corpus: Corpus, selection: Selection, pool: Pool) -> None:
        options = variants.options_for(self.options)

        def tasks() -> Iterator[tuple[str, Task]]:
            for page in selection.pages():
                url = page.record.unique_url
                is_wanted = page.record.is_html and corpus.may_be_copy(url)
                if is_wanted and (stored := selection.source.document(page)):
                    yield url, replace(task_for(page, *stored, options), compared="lines")

        corpus.find_possible_copies()
        async for url, result in pool.map(tasks()):
            if result and result.parsed.lines is not None:
                corpus.note_all_it_says(url, variants.what_it_says(result.parsed.lines))

    async def _kept(
        self, corpus: Corpus, selection: Selection, pool: Pool
    ) -> AsyncIterator[Record]:
        if self.options.keeps_urls:
            for page in selection.pages():
                if (markdown := corpus.markdown_of(page.record.unique_url)) is not None:
                    yield replace(page.record, markdown=markdown)
        else:
            pages = (page for page in selection.pages() if corpus.has(page.record.unique_url))
            async for _, record in selection.records(self.options, pool, pages):
                yield record


def has_markdown(source: Source, page: StoredPage) -> bool:
    return MarkdownFiles.suffix_of(page.record) is not None and has_content(source, page)


def _is_unreadable(record: Record) -> bool:
    is_empty_shell = record.rendered is not None and record.detail and not record.markdown
    return bool(is_empty_shell or (record.error and record.markdown is None))


def _front_matter(record: Record, date: str | None) -> str:
    """A JSON string is a YAML string, so a title stays one."""
    facts = {
        "url": record.url,
        "title": record.title or "",
        "description": record.description,
        "language": record.language,
        "date": date,
        "fetched_at": record.fetched_at,
    }
    lines = [
        f"{name}: {_NOT_YAML.sub(' ', json.dumps(value, ensure_ascii=False))}"
        for name, value in facts.items()
        if value is not None
    ]
    return "\n".join(["---", *lines, "---", ""])
