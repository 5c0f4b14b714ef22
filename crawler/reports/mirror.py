"""A folder in which the crawled pages can be browsed offline."""

from __future__ import annotations

import html
import logging
import mimetypes
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote

from crawler import urls
from crawler.models import Record
from crawler.policy import redirects
from crawler.reports.names import HTML_SUFFIXES, Names
from crawler.reports.selection import Selection
from crawler.reports.target import Target
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task

log = logging.getLogger(__name__)

FRONT_PAGE = "index.html"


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
        options = selection.stored_options
        target.check(FRONT_PAGE)
        if not options.assets:
            log.warning("the crawl was made without --assets, so images and styles stay online")

        def name_of(url: str) -> str | None:
            """After any redirects."""
            if not names.of(url):
                url = redirects.end_of(url, selection.source.redirect_of)
            return names.of(url) if selection.has(url) else None

        def tasks() -> Iterator[tuple[tuple[str, bytes], Task | None]]:
            for page in selection.pages():
                record = page.record
                is_start = record.referrer is None or not starts
                if is_start and len(starts) < 1000 and (at := name_of(record.url)):
                    starts[at] = record.title or record.url
                if not (name := names.of(record.unique_url)) or not (
                    task := selection.task(page, options)
                ):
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
        async for (name, body), result in pool.map(tasks()):
            with target.writing(name) as file:
                file.write((result.copy if result else None) or body)
            written += 1
        links = (
            f'<li><a href="{quote(at)}">{html.escape(text)}</a>' for at, text in starts.items()
        )
        with target.writing(FRONT_PAGE) as file:
            head = '<!doctype html><meta charset="utf-8"><title>Mirror</title><h1>Mirror</h1>'
            file.write(f"{head}<ul>{''.join(links)}</ul>\n".encode())
        return written
