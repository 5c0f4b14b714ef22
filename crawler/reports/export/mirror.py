"""A folder in which the crawled pages can be browsed offline."""

from __future__ import annotations

import html
import logging
import mimetypes
import posixpath
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from crawler import urls
from crawler.models import Record, StoredPage
from crawler.parse import charsets
from crawler.policy import redirects
from crawler.reports.export.names import HTML_SUFFIXES, Names
from crawler.reports.export.selection import Selection
from crawler.reports.export.target import Target
from crawler.reports.plain import count
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

log = logging.getLogger(__name__)

FRONT_PAGE = "index.html"

_MOST_STARTS = 1000
_MOST_USUAL = 100


class Mirror:
    def suffix_of(self, record: Record) -> tuple[str, tuple[str, ...]]:
        """Offline, a browser has only the suffix to tell it the type."""
        if record.is_html:
            return ".html", HTML_SUFFIXES
        own = posixpath.splitext(urls.path_of(record.url))[1].lower()
        fitting = mimetypes.guess_all_extensions(record.content_type or "")
        if record.content_type == "application/octet-stream" or not fitting:
            return own if re.fullmatch(r"\.\w{1,8}", own) else "", ()
        is_text = record.content_type == "text/plain" and re.fullmatch(r"\.(?!html?$)\w{1,8}", own)
        return own if own in fitting or is_text else fitting[0], ()

    async def write(self, selection: Selection, names: Names, target: Target, pool: Pool) -> int:
        target.check(FRONT_PAGE)
        copier = _Copier(selection, names)
        written = 0
        async for (name, task), result in pool.map(copier.tasks()):
            if result and (mirrored := copier.also_mirrored(result.not_local)):
                task.local_paths = (task.local_paths or {}) | copier.paths_from(name, mirrored)
                result = await pool.submit(task)
            target.write(name, (result.copy if result else None) or task.document.body)
            written += 1
        target.write(FRONT_PAGE, _front_page(copier.starts))
        _say_what_stays_online(selection)
        return written


class _Copier:
    def __init__(self, selection: Selection, names: Names) -> None:
        self._selection, self._source, self._names = selection, selection.source, names
        self._usual: set[str] = set()  # named by pages though they are no links, as a search form's
        self.starts: dict[str, str] = {}  # titles by file
        selection.add_assets()

    def tasks(self) -> Iterator[tuple[tuple[str, Task], Task | None]]:
        for page in self._selection.pages():
            record = page.record
            is_start = record.referrer is None or (record.is_html and not self.starts)
            if is_start and len(self.starts) < _MOST_STARTS and (at := self._name_of(record.url)):
                self.starts[at] = record.title or record.url
            name = self._names.of(record.unique_url)
            if not (name and (task := self._task(page))):
                continue
            if record.is_html or record.content_type == "text/css":
                linked = record.url, *record.links, *page.link_info.assets, *self._usual
                task.local_paths = self.paths_from(name, linked)
            elif "javascript" in (record.content_type or ""):
                task.document.body = self._script_in_utf8(record, task)
            yield (name, task), None if task.local_paths is None else task

    def paths_from(self, name: str, linked: Iterable[str]) -> dict[str, str]:
        folder = posixpath.dirname(name)
        return {
            url: quote(posixpath.relpath(f"/{there}", f"/{folder}"))
            for url in linked
            if (there := self._name_of(url))
        }

    def also_mirrored(self, not_local: list[str]) -> list[str]:
        found = [url for url in not_local if self._name_of(url)]
        self._usual.update(found[: _MOST_USUAL - len(self._usual)])
        return found

    def _name_of(self, url: str) -> str | None:
        """After any redirects."""
        if not self._names.of(url):
            url = redirects.end_of(url, self._source.redirect_of)
        return self._names.of(url) if self._selection.has(url) else None

    def _task(self, page: StoredPage) -> Task | None:
        options = self._selection.stored_options
        # Such a page keeps its scripts, which may be its search.
        if page.rendering and page.rendering.adds_nothing and (stored := self._source.body(page)):
            task = task_for(page, *stored, options)
            task.document.is_rendered = False
            return task
        return self._selection.task(page, options)

    def _script_in_utf8(self, record: Record, task: Task) -> bytes:
        """One that names no charset has that of its page, and the copy of that is UTF-8."""
        content_type, body = task.document.content_type or "", task.document.body
        if body.isascii():
            return body
        holder = self._source.page_at(record.referrer) if record.referrer else None
        if "charset" not in content_type.lower() and holder and (page := self._source.body(holder)):
            content_type += f"; charset={charsets.declared_in_html(*page)}"
        text = charsets.decode(content_type, body, record.url)
        return body if text.encode() == body else BOM_UTF8 + text.encode()


def _front_page(starts: dict[str, str]) -> bytes:
    links = (f'<li><a href="{quote(at)}">{html.escape(text)}</a>' for at, text in starts.items())
    head = '<!doctype html><meta charset="utf-8"><title>Mirror</title><h1>Mirror</h1>'
    return f"{head}<ul>{''.join(links)}</ul>\n".encode()


def _say_what_stays_online(selection: Selection) -> None:
    if not selection.stored_options.assets:
        log.warning("the crawl was made without --assets, so images and styles stay online")
    summary = selection.source.summary()
    if unread := {kind: files for kind, files in summary.unread.items() if " " not in kind}:
        log.warning(
            "%s of types that were not read (%s) stay online; to get them, run the crawl's command"
            " again with --types '*'",
            count(sum(unread.values()), "file"),
            ", ".join(list(unread)[:5]),
        )
    if too_large := summary.errors.get("too-large"):
        log.warning("%s stay online; to get them, raise --max-size", count(too_large, "large file"))
