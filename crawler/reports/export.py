"""A stored crawl in other forms, streamed in crawl order."""

from __future__ import annotations

import contextlib
import html
import json
import logging
import mimetypes
import posixpath
import re
from collections.abc import AsyncIterator, Iterator
from urllib.parse import quote

import msgspec

from crawler import urls
from crawler.errors import ConfigError, StorageError
from crawler.models import ExtractOptions, Record, Shell, StoredPage, Summary
from crawler.paths import user_path
from crawler.policy import redirects
from crawler.reports import items, tables
from crawler.reports.manifest import Owner
from crawler.reports.names import Names
from crawler.reports.plain import count
from crawler.reports.source import Source
from crawler.reports.target import Target, one_file
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

log = logging.getLogger(__name__)

FORMATS = ("jsonl", "csv", "markdown", "mirror")

_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_FRONT_PAGE = "index.html"
_LOST_PAGES_NAMED = 100
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class Export:
    def __init__(self, source: Source, match: str | None, wanted: ExtractOptions) -> None:
        """What `wanted` leaves empty is taken as it is stored."""
        self._source, self._match, self._pool = source, match, Pool()
        self._stored = stored = source.options()
        self._options = msgspec.structs.replace(
            stored, fields=wanted.fields or stored.fields, extract=wanted.extract or stored.extract
        )
        self._lost = 0
        source.pages(match)  # a wrong pattern fails before anything is written

    async def write(self, form: str, to: str) -> int:
        """Returns the number of pages. Raises at the end if the archive has lost some."""
        written = await self._write(form, to)
        if self._lost:
            raise StorageError(
                f"wrote {count(written, 'page')}, and left out {self._lost:,} that the archive "
                "has lost; run the crawl's command again to fetch what is missing"
            )
        return written

    def write_items(self, form: str, to: str) -> int:
        if form not in ("jsonl", "csv"):
            raise ConfigError("format: items are written as jsonl or csv")
        if not self._source.settings.get("handlers"):
            raise ConfigError("this crawl had no handlers, so it has no items")
        self._summary()
        write = items.write_csv if form == "csv" else items.write_jsonl
        with one_file(to) as file:
            return write(file, self._source, self._match)

    def _summary(self) -> Summary:
        """Warns if the crawl is not whole."""
        summary = self._source.summary()
        if summary.outcome in ("running", "interrupted"):
            log.warning("the crawl is %s, so this export is partial", summary.outcome)
        elif summary.waiting:
            log.warning("the crawl still has URLs waiting, so this export is partial")
        return summary

    async def _write(self, form: str, to: str) -> int:
        if form not in FORMATS:
            raise ConfigError(f"format: {form!r} is not one of {', '.join(FORMATS)}")
        if form == "markdown":
            self._options = ExtractOptions(("markdown",))
        if form == "mirror" or self._must_parse:
            self._source.require_bodies()
        summary = self._summary()
        try:
            if form in ("markdown", "mirror"):
                return await self._write_folder(form, to)
            with one_file(to) as file:
                if form == "jsonl":
                    return await tables.write_jsonl(file, self._records())
                has_changes = bool(summary.changes)
                return await tables.write_csv(
                    file, self._records(), self._options, has_changes=has_changes
                )
        finally:
            await self._pool.close()

    @property
    def _must_parse(self) -> bool:
        options, stored = self._options, self._stored
        return not set(options.fields) <= set(stored.fields) or options.extract not in (
            {},
            stored.extract,
        )

    async def _records(self) -> AsyncIterator[Record]:
        def tasks() -> Iterator[tuple[Record, Task | None]]:
            for page in self._source.pages(self._match):
                is_text = page.record.is_html or str(page.record.content_type).startswith("text/")
                if not (self._must_parse and _has_body(page.record) and is_text):
                    yield page.record, None
                elif task := self._task(page):
                    yield page.record, task

        async for record, result in self._pool.map(tasks()):
            if result:
                result.parsed.fill_content(record, self._options)
                if result.parsed.error or record.rendered is None:
                    record.error, record.detail = result.parsed.error, result.parsed.detail
            elif self._must_parse:
                self._options.blank(record)
            else:
                for unwanted in set(self._stored.fields) - set(self._options.fields):
                    setattr(record, unwanted, msgspec.UNSET)
            yield record

    def _task(self, page: StoredPage) -> Task | None:
        """None if the page's body is damaged or gone."""
        if stored := self._source.document(page):
            return task_for(page, *stored, self._options)
        self._lost += 1
        if self._lost <= _LOST_PAGES_NAMED:
            log.warning("%s is left out: its body is damaged or missing", page.record.url)
        return None

    async def _write_folder(self, form: str, to: str) -> int:
        if to == "-":
            raise ConfigError(f"--format {form} writes a folder; name one with --to")
        with (
            contextlib.closing(Names()) as names,
            contextlib.closing(Target(user_path(to), Owner.of(self._source, form))) as target,
        ):
            # Names do not depend on `match`, so that a page keeps its file from export to export.
            for page in self._source.pages():
                if self._is_mere_redirect(page):
                    continue
                if form == "mirror" and _has_body(page.record):
                    names.give(page.record.unique_url, *_mirror_suffix(page.record))
                elif form == "markdown" and _has_body(page.record) and page.record.is_html:
                    names.give(page.record.unique_url, ".md", _HTML_SUFFIXES)
            for page in self._source.pages(self._match):
                if name := names.of(page.record.unique_url):
                    target.check(name)
            write = self._write_mirror if form == "mirror" else self._write_markdown
            written = await write(names, target)
            target.prune(lambda name: name == _FRONT_PAGE or names.is_given(name))
            return written

    def _is_mere_redirect(self, page: StoredPage) -> bool:
        """A page that a script has left may show content that its target never gave us."""
        if not (page.rendering and page.record.redirect):
            return False
        target = self._source.page_at(redirects.end_of(page.record.url, self._source.redirect_of))
        return page.rendering.shell is Shell.EMPTY or (target is not None and target.record.ok)

    async def _write_markdown(self, names: Names, target: Target) -> int:
        written = 0
        async for record in self._records():
            if not (name := names.of(record.unique_url)):
                continue
            is_empty_shell = record.rendered is not None and record.detail and not record.markdown
            if is_empty_shell or (record.error and record.markdown is None):
                log.warning("%s is left out: %s", record.url, record.detail)
                continue
            with target.writing(name) as file:
                file.write(_markdown_file(record))
            written += 1
        return written

    async def _write_mirror(self, names: Names, target: Target) -> int:
        target.check(_FRONT_PAGE)
        if not self._stored.assets:
            log.warning("the crawl was made without --assets, so images and styles stay online")
        wanted = re.compile(self._match or "")

        def name_of(url: str) -> str | None:
            """After any redirects."""
            if not names.of(url):
                url = redirects.end_of(url, self._source.redirect_of)
            return names.of(url) if wanted.search(url) else None

        def tasks() -> Iterator[tuple[tuple[str, bytes], Task | None]]:
            for page in self._source.pages(self._match):
                record = page.record
                is_start = record.referrer is None or not starts
                if is_start and len(starts) < 1000 and (at := name_of(record.url)):
                    starts[at] = record.title or record.url
                if not (name := names.of(record.unique_url)) or not (task := self._task(page)):
                    continue
                folder = posixpath.dirname(name)
                if record.is_html or record.content_type == "text/css":
                    task.local_paths = {
                        url: quote(posixpath.relpath(f"/{there}", f"/{folder}"))
                        for url in (record.url, *record.links, *page.link_info.assets)
                        if (there := name_of(url))
                    }
                yield (name, task.document.body), None if task.local_paths is None else task

        starts: dict[str, str] = {}
        written = 0
        async for (name, body), result in self._pool.map(tasks()):
            with target.writing(name) as file:
                file.write((result.copy if result else None) or body)
            written += 1
        links = (
            f'<li><a href="{quote(at)}">{html.escape(text)}</a>' for at, text in starts.items()
        )
        with target.writing(_FRONT_PAGE) as file:
            head = '<!doctype html><meta charset="utf-8"><title>Mirror</title><h1>Mirror</h1>'
            file.write(f"{head}<ul>{''.join(links)}</ul>\n".encode())
        return written


def _has_body(record: Record) -> bool:
    return record.digest is not None and record.status is not None and 200 <= record.status < 300


def _mirror_suffix(record: Record) -> tuple[str, tuple[str, ...]]:
    """Offline, a browser has only the suffix to tell it the type."""
    if record.is_html:
        return ".html", _HTML_SUFFIXES
    own = posixpath.splitext(urls.path_of(record.url))[1].lower()
    fitting = mimetypes.guess_all_extensions(record.content_type or "")
    if record.content_type == "application/octet-stream" or not fitting:
        return own if re.fullmatch(r"\.\w{1,8}", own) else "", ()
    is_text = record.content_type == "text/plain" and re.fullmatch(r"\.(?!html?$)\w{1,8}", own)
    return own if own in fitting or is_text else fitting[0], ()


def _markdown_file(record: Record) -> bytes:
    """With YAML front matter. A JSON string is a YAML string, so a title stays one."""
    facts = {"url": record.url, "title": record.title or "", "description": record.description}
    lines = [
        f"{name}: {_NOT_YAML.sub(' ', json.dumps(value, ensure_ascii=False))}"
        for name, value in facts.items()
        if value is not None
    ]
    return "\n".join(["---", *lines, "---", "", record.markdown or "", ""]).encode()
